//! `swarmscope health`, for container images that have no curl.

use std::process::ExitCode;
use std::time::Duration;

use hyper::{Method, StatusCode};
use tokio::time::timeout;

use crate::app::Failure;
use crate::config::{Config, Endpoint, TokenSource};
use crate::io::http_client::{HttpClient, Service};

/// Shorter than the image's own limit for a health check.
const DEADLINE: Duration = Duration::from_secs(5);
const EXPORTER: Service = Service {
    serves: "swarmscope's pages",
    if_unreachable: "check that swarmscope runs",
    if_other: "check --web.listen-address",
};

pub fn run(config: &Config) -> Result<ExitCode, Failure> {
    // The exporter answers this path without TLS or a login.
    let endpoint = Endpoint {
        address: config.listen.as_seen_locally(),
        path: String::new(),
        tls: None,
        user: None,
        token: TokenSource::None,
    };
    let client = HttpClient::new(endpoint, &EXPORTER).map_err(Failure::Settings)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(ask(&client)).map(|()| ExitCode::SUCCESS).map_err(Failure::Runtime)
}

async fn ask(client: &HttpClient) -> Result<(), String> {
    let reply = timeout(DEADLINE, client.send(Method::GET, "/-/healthy", None)).await;
    match reply.map_err(|_| client.late())??.status() {
        StatusCode::OK => Ok(()),
        status => Err(format!("{} answered {status}; check its log", client.endpoint.address)),
    }
}
