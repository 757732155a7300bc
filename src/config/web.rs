//! Prometheus's web configuration file. A key that is not supported is refused, because ignoring it
//! could leave the port more open than the file says.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::credentials::read_pem;
use super::yaml::read_yaml;

/// With the content of the files that it names, so that comparing two shows any change.
#[derive(Default, PartialEq)]
pub struct WebConfig {
    pub tls: Option<ServerTls>,
    /// bcrypt hashes, by user.
    pub users: BTreeMap<String, String>,
}

#[derive(PartialEq)]
pub struct ServerTls {
    pub certificate: String,
    pub key: String,
    pub client_ca: Option<String>,
    pub requires_client_certificate: bool,
    pub versions: (TlsVersion, TlsVersion),
}

#[derive(Clone, Copy, Deserialize, PartialEq, PartialOrd)]
pub enum TlsVersion {
    #[serde(rename = "TLS12")]
    V12,
    #[serde(rename = "TLS13")]
    V13,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "keys such as tls_server_config")]
struct File {
    tls_server_config: Option<TlsSection>,
    http_server_config: Option<HttpSection>,
    basic_auth_users: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "keys such as cert_file")]
struct TlsSection {
    cert_file: PathBuf,
    key_file: PathBuf,
    client_auth_type: Option<ClientAuth>,
    client_ca_file: Option<PathBuf>,
    min_version: Option<TlsVersion>,
    max_version: Option<TlsVersion>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
enum ClientAuth {
    NoClientCert,
    VerifyClientCertIfGiven,
    RequireAndVerifyClientCert,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "http2: false")]
struct HttpSection {
    #[serde(default)]
    http2: bool,
}

impl WebConfig {
    pub fn read(file: &Path) -> Result<Self, String> {
        let shown = file.display();
        let text = read_yaml(file)
            .map_err(|error| format!("cannot read {shown}: {error}; check --web.config.file"))?;
        Self::parse(&text, file.parent().unwrap_or(Path::new("")))
            .map_err(|why| format!("{shown}: {why}"))
    }

    pub fn parse(text: &str, base: &Path) -> Result<Self, String> {
        let file: Option<File> = serde_yaml::from_str(text).map_err(|error| describe(&error))?;
        let File { tls_server_config, http_server_config, basic_auth_users } =
            file.unwrap_or_default();
        if http_server_config.is_some_and(|http| http.http2) {
            return Err("swarmscope serves only HTTP/1.1; remove `http2: true`".into());
        }
        let users = basic_auth_users.unwrap_or_default();
        let is_hash = |text: &str| text.parse::<bcrypt::HashParts>().is_ok();
        if let Some((user, _)) = users.iter().find(|(_, hash)| !is_hash(hash)) {
            let user = crate::metrics::clip(user.split(':').next().unwrap_or(user));
            return Err(format!(
                "the password of {user} is not a bcrypt hash; make one with `htpasswd -nBC 10 {user}`"
            ));
        }
        Ok(Self { tls: tls_server_config.map(|tls| tls.load(base)).transpose()?, users })
    }

    /// Whether there is TLS, a need for a client certificate, and a need for a password.
    pub fn protections(&self) -> [bool; 3] {
        let requires_certificate =
            self.tls.as_ref().is_some_and(|tls| tls.requires_client_certificate);
        [self.tls.is_some(), requires_certificate, !self.users.is_empty()]
    }
}

impl TlsSection {
    fn load(self, base: &Path) -> Result<ServerTls, String> {
        let client_auth = self.client_auth_type.unwrap_or(ClientAuth::NoClientCert);
        if (client_auth != ClientAuth::NoClientCert) != self.client_ca_file.is_some() {
            return Err(
                "client certificates need both client_ca_file and a client_auth_type such as \
                        RequireAndVerifyClientCert; give both or neither"
                    .into(),
            );
        }
        let versions = (
            self.min_version.unwrap_or(TlsVersion::V12),
            self.max_version.unwrap_or(TlsVersion::V13),
        );
        if versions.0 > versions.1 {
            return Err("min_version is above max_version; swap them".into());
        }
        let read = |file: &Path, kind| read_pem(&base.join(file), kind);
        Ok(ServerTls {
            certificate: read(&self.cert_file, "CERTIFICATE")?,
            key: read(&self.key_file, "PRIVATE KEY")?,
            client_ca: self.client_ca_file.map(|file| read(&file, "CERTIFICATE")).transpose()?,
            requires_client_certificate: client_auth == ClientAuth::RequireAndVerifyClientCert,
            versions,
        })
    }
}

/// The parser quotes text that it did not expect, which here may be a password or a key.
fn describe(error: &serde_yaml::Error) -> String {
    let message = error.to_string();
    let quoted = message.find(" \"").zip(message.rfind('"')).filter(|(from, to)| from + 1 < *to);
    let message = match quoted {
        Some((from, to)) => [&message[..from], &message[to + 1..]].concat(),
        None => message,
    };
    let remedy = match message.contains("unknown ") {
        true => "swarmscope does not support that, so correct or remove it",
        false => "docs/security.md shows the format",
    };
    format!("{message}; {remedy}")
}
