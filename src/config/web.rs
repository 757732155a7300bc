//! Prometheus's web configuration file. A key that is not supported is refused, because ignoring it
//! could leave the port more open than the file says.

use std::collections::BTreeMap;
use std::path::Path;

use super::credentials::read_pem;
use super::value::SettingValue;
use super::yaml::{self, YamlError, YamlKey, YamlNode, YamlValue};
use crate::text::read_small_file;

const SEE_FORMAT: &str = "docs/security.md shows the format";
const VERSIONS: [(&str, TlsVersion); 2] = [("TLS12", TlsVersion::V12), ("TLS13", TlsVersion::V13)];
const CLIENT_AUTH: [(&str, ClientAuth); 3] = [
    ("NoClientCert", ClientAuth::None),
    ("VerifyClientCertIfGiven", ClientAuth::IfGiven),
    ("RequireAndVerifyClientCert", ClientAuth::Required),
];

/// How the port is protected. It holds the content of the files that it names, so that comparing
/// two shows any change.
#[derive(Default, PartialEq)]
pub struct WebConfig {
    pub tls: Option<ServerTls>,
    /// bcrypt hashes, by user.
    pub users: BTreeMap<String, String>,
}

/// The listener's certificate and key as PEM text, and what it asks of clients.
#[derive(PartialEq)]
pub struct ServerTls {
    pub certificate: String,
    pub key: String,
    pub client_ca: Option<String>,
    pub requires_client_certificate: bool,
    pub versions: (TlsVersion, TlsVersion),
}

/// A version of TLS that the listener can speak.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum TlsVersion {
    V12,
    V13,
}

#[derive(Clone, Copy, PartialEq)]
enum ClientAuth {
    None,
    IfGiven,
    Required,
}

impl WebConfig {
    pub fn read(file: &Path) -> Result<Self, String> {
        let shown = file.display();
        let text = read_small_file(file)
            .map_err(|error| format!("cannot read {shown}: {error}; check --web.config.file"))?;
        Self::parse(&text, file.parent().unwrap_or(Path::new("")))
            .map_err(|why| format!("{shown}, {why}"))
    }

    pub fn parse(text: &str, base: &Path) -> Result<Self, String> {
        yaml::read(text, |root| {
            let [tls, http, users] =
                fields(root, ["tls_server_config", "http_server_config", "basic_auth_users"])?;
            if let Some([Some(http2)]) = http.map(|http| fields(http, ["http2"])).transpose()?
                && !plain(http2)?.eq_ignore_ascii_case("false")
            {
                return Err(http2.fault("swarmscope serves only HTTP/1.1; remove `http2`"));
            }
            Ok(Self {
                users: users.map(read_users).transpose()?.unwrap_or_default(),
                tls: tls.map(|tls| read_tls(tls, base)).transpose()?,
            })
        })
    }

    /// Whether there is TLS, a need for a client certificate, and a need for a password.
    pub fn protections(&self) -> [bool; 3] {
        let requires_certificate =
            self.tls.as_ref().is_some_and(|tls| tls.requires_client_certificate);
        [self.tls.is_some(), requires_certificate, !self.users.is_empty()]
    }
}

fn read_users(section: &YamlNode) -> Result<BTreeMap<String, String>, YamlError> {
    let mut users = BTreeMap::new();
    for (key, hash) in entries(section, "a user's name")? {
        let user = key.shown();
        let Some(hash) = hash.text().filter(|text| text.parse::<bcrypt::HashParts>().is_ok())
        else {
            return Err(key.fault(format_args!(
                "the password of {user} is not a bcrypt hash; make one with `htpasswd -nBC 10 {user}`"
            )));
        };
        users.insert(key.name.clone(), hash.to_owned());
    }
    Ok(users)
}

fn read_tls(section: &YamlNode, base: &Path) -> Result<ServerTls, YamlError> {
    let names = [
        "cert_file",
        "key_file",
        "client_auth_type",
        "client_ca_file",
        "min_version",
        "max_version",
    ];
    let [certificate, key, client_auth, client_ca, least, most] = fields(section, names)?;
    let Some((certificate, key)) = certificate.zip(key) else {
        return Err(section.fault("TLS needs cert_file and key_file; give both"));
    };
    let client_auth = choice(client_auth, &CLIENT_AUTH)?.unwrap_or(ClientAuth::None);
    if (client_auth != ClientAuth::None) != client_ca.is_some() {
        return Err(section.fault(
            "client certificates need both client_ca_file and a client_auth_type such as \
             RequireAndVerifyClientCert; give both or neither",
        ));
    }
    let versions = (
        choice(least, &VERSIONS)?.unwrap_or(TlsVersion::V12),
        choice(most, &VERSIONS)?.unwrap_or(TlsVersion::V13),
    );
    if versions.0 > versions.1 {
        return Err(section.fault("min_version is above max_version; swap them"));
    }
    let read = |file: &YamlNode, kind| match plain(file)? {
        // The message for a missing file would quote the key.
        text if text.contains("-----BEGIN") => {
            Err(file.fault("this is PEM text; put it in a file, and give that file's path"))
        }
        path => read_pem(&base.join(path), kind).map_err(|why| file.fault(why)),
    };
    Ok(ServerTls {
        certificate: read(certificate, "CERTIFICATE")?,
        key: read(key, "PRIVATE KEY")?,
        client_ca: client_ca.map(|file| read(file, "CERTIFICATE")).transpose()?,
        requires_client_certificate: client_auth == ClientAuth::Required,
        versions,
    })
}

/// A section's entries. The error does not quote the offending value, which may be a password.
fn entries<'a>(
    section: &'a YamlNode,
    example: &str,
) -> Result<&'a [(YamlKey, YamlNode)], YamlError> {
    match &section.content {
        YamlValue::Nothing => Ok(&[]),
        YamlValue::Map(entries) => Ok(entries),
        _ => Err(section.fault(format_args!(
            "expected `key: value` lines here, with keys such as {example}; {SEE_FORMAT}"
        ))),
    }
}

/// The value of each of these keys, which are the only ones allowed.
fn fields<'a, const N: usize>(
    section: &'a YamlNode,
    names: [&str; N],
) -> Result<[Option<&'a YamlNode>; N], YamlError> {
    let mut values = [None; N];
    for (key, value) in entries(section, names[0])? {
        let shown = key.shown();
        let Some(index) = names.iter().position(|name| *name == key.name) else {
            let known = names.join(", ");
            return Err(key.fault(format_args!(
                "swarmscope does not support `{shown}`; remove it, or use one of {known}"
            )));
        };
        if values[index].replace(value).is_some() {
            return Err(key.fault(format_args!("`{shown}` is set twice; remove one")));
        }
    }
    Ok(values.map(|value| value.filter(|value| !matches!(value.content, YamlValue::Nothing))))
}

fn plain(node: &YamlNode) -> Result<&str, YamlError> {
    node.text().ok_or_else(|| node.fault(format_args!("expected one value here; {SEE_FORMAT}")))
}

fn choice<T: Copy>(node: Option<&YamlNode>, choices: &[(&str, T)]) -> Result<Option<T>, YamlError> {
    let Some(node) = node else { return Ok(None) };
    let value = SettingValue { items: &[plain(node)?.to_owned()], base: Path::new("") };
    value.choice(choices).map(Some).map_err(|why| node.fault(why))
}
