//! A service that is reached over HTTP.

use std::path::PathBuf;

use super::address::{Address, HostPort};
use super::credentials::{ClientTls, TokenSource};

const HTTPS_PORT: u16 = 443;

/// A service's settings as they were given.
#[derive(Clone, Debug, Default)]
pub struct EndpointSettings {
    pub address: Option<Address>,
    pub user: Option<String>,
    pub token_file: Option<PathBuf>,
    pub tls: ClientTls,
}

/// All that is needed to reach a service over HTTP.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub address: HostPort,
    /// Where a proxy has put the service.
    pub path: String,
    pub tls: Option<ClientTls>,
    /// With a user, the token is a password for basic auth.
    pub user: Option<String>,
    pub token: TokenSource,
}

impl EndpointSettings {
    /// `None` if no address is given.
    pub fn resolve(
        &self,
        token_variable: Option<&'static str>,
        default_port: u16,
    ) -> Result<Option<Endpoint>, String> {
        let Some(Address { tls, host, port, path }) = self.address.clone() else { return Ok(None) };
        let has_files = self.tls != ClientTls::default();
        if has_files && tls == Some(false) {
            return Err(format!(
                "the address of {host} says http:// but certificates are given; use https://"
            ));
        }
        let port = port.unwrap_or(if tls == Some(true) { HTTPS_PORT } else { default_port });
        let token = token_variable
            .and_then(|name| TokenSource::file_or_variable(self.token_file.as_deref(), name));
        Ok(Some(Endpoint {
            address: HostPort { host, port },
            path,
            tls: tls.unwrap_or(has_files || port == HTTPS_PORT).then(|| self.tls.clone()),
            user: self.user.clone(),
            token: token.unwrap_or(TokenSource::None),
        }))
    }
}
