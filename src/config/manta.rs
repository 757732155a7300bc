//! Manta's settings, completed from the user's SDK profile.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::address::{Address, HostPort};
use super::credentials::{ClientTls, TokenSource};
use crate::text::read_small_file;

const TLS_PORT: u16 = 443;
const PROFILE_PORT: u16 = 50052;

/// Manta's settings as they were given.
#[derive(Clone, Debug, Default)]
pub struct MantaSettings {
    pub address: Option<Address>,
    pub token_file: Option<PathBuf>,
    pub profile: Option<String>,
    pub tags: Vec<String>,
    pub finished_swarms: usize,
    pub tls: ClientTls,
}

/// All that is needed to follow a Manta manager.
#[derive(Clone, Debug)]
pub struct MantaConfig {
    pub address: HostPort,
    pub tls: Option<ClientTls>,
    pub token: TokenSource,
    pub tags: Vec<String>,
    pub finished_swarms: usize,
}

impl MantaSettings {
    /// `None` if Manta is not asked for.
    pub fn resolve(&self) -> Result<Option<MantaConfig>, String> {
        let named = self.profile.as_deref().map(MantaProfile::named).transpose()?;
        let address = match (&self.address, &named) {
            (Some(address), _) => address.clone(),
            (None, Some(profile)) => profile.address()?,
            (None, None) => return Ok(None),
        };
        if self.tags.is_empty() {
            return Err("manta.tags is empty; name a tag, such as metrics".into());
        }
        let port =
            address.port.or((address.tls == Some(true)).then_some(TLS_PORT)).ok_or_else(|| {
                format!(
                    "manta.address `{}` has no port; add the manager's, usually 50051 or 50052",
                    address.host
                )
            })?;
        // Unless a profile is named, its token goes only to the host that it was issued for.
        let profile =
            named.or_else(|| MantaProfile::active().filter(|active| active.is_for(&address.host)));

        let mut files = self.tls.clone();
        if files == ClientTls::default() && address.tls != Some(false) {
            files = profile.as_ref().map(MantaProfile::certificates).unwrap_or_default();
        }
        let has_files = files != ClientTls::default();
        if has_files && address.tls == Some(false) {
            return Err(
                "manta.address says http:// but certificates are given; use https://".into()
            );
        }
        let token = TokenSource::file_or_variable(self.token_file.as_deref(), "MANTA_TOKEN");
        Ok(Some(MantaConfig {
            tls: address.tls.unwrap_or(has_files || port == TLS_PORT).then_some(files),
            token: token
                .or(profile.map(|p| TokenSource::MantaProfile(p.file)))
                .unwrap_or(TokenSource::None),
            ..self.for_plain(HostPort { host: address.host, port })
        }))
    }

    /// A manager that takes no token and no TLS.
    pub fn for_plain(&self, address: HostPort) -> MantaConfig {
        let (tags, finished_swarms) = (self.tags.clone(), self.finished_swarms);
        MantaConfig { address, tls: None, token: TokenSource::None, tags, finished_swarms }
    }
}

/// `~/.manta/sdk/NAME.toml`, which swarmscope never writes.
#[derive(Deserialize)]
pub struct MantaProfile {
    #[serde(skip)]
    file: PathBuf,
    #[serde(default)]
    pub token: String,
    host: Option<String>,
    port: Option<u16>,
    cert_folder: Option<PathBuf>,
}

impl MantaProfile {
    fn folder() -> PathBuf {
        std::env::home_dir().unwrap_or_default().join(".manta/sdk")
    }

    fn named(name: &str) -> Result<Self, String> {
        Self::read(&Self::folder().join(format!("{name}.toml")))
    }

    fn active() -> Option<Self> {
        let name = read_small_file(&Self::folder().join("active")).unwrap_or_default();
        Self::named(Some(name.trim()).filter(|name| !name.is_empty()).unwrap_or("default")).ok()
    }

    pub fn read(file: &Path) -> Result<Self, String> {
        let shown = file.display();
        let text = read_small_file(file).map_err(|error| {
            format!("cannot read the Manta profile {shown}: {error}; check --manta.profile")
        })?;
        // The parser's own message would quote the line, which may be the token's.
        let profile: Self = toml::from_str(&text).map_err(|error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            let line = before.filter(|&byte| byte == b'\n').count() + 1;
            format!("{shown}, line {line}: not a valid Manta profile; correct it, or sign in again")
        })?;
        // Such a folder would not be found, which would turn TLS off.
        let folder = profile.cert_folder.as_deref().unwrap_or(Path::new("")).to_string_lossy();
        if folder.contains(char::REPLACEMENT_CHARACTER) {
            return Err(format!("{shown}: cert_folder is not UTF-8; save the file as UTF-8"));
        }
        Ok(Self { file: file.to_owned(), ..profile })
    }

    fn address(&self) -> Result<Address, String> {
        let address = Address::parse(self.host.as_deref().unwrap_or("localhost"));
        let address = address.map_err(|why| format!("{}: host: {why}", self.file.display()))?;
        Ok(Address { port: address.port.or(self.port).or(Some(PROFILE_PORT)), ..address })
    }

    fn is_for(&self, host: &str) -> bool {
        let is_loopback = |host: &str| ["localhost", "127.0.0.1", "::1"].contains(&host);
        let same =
            |own: &str| own.eq_ignore_ascii_case(host) || (is_loopback(own) && is_loopback(host));
        self.address().is_ok_and(|own| same(&own.host))
    }

    fn certificates(&self) -> ClientTls {
        let existing =
            |name| Some(self.cert_folder.as_ref()?.join(name)).filter(|file| file.is_file());
        let [ca_file, cert_file, key_file] = ["ca.crt", "client.crt", "client.key"].map(existing);
        ClientTls { ca_file, cert_file, key_file }
    }
}
