//! `swarmscope health`, for container images that have no curl.

use std::process::ExitCode;
use std::time::Duration;

use hyper::{Method, StatusCode};
use tokio::time::timeout;

use super::exporter::Exporter;
use crate::app::Failure;
use crate::config::Config;
use crate::io::http_client::HttpClient;

/// Shorter than the timeout of the image's `HEALTHCHECK`.
const DEADLINE: Duration = Duration::from_secs(5);

pub fn run(config: &Config) -> Result<ExitCode, Failure> {
    // The exporter answers this path without TLS or a login.
    let Exporter { client, runtime } = Exporter::new(config)?;
    runtime.block_on(ask(&client)).map(|()| ExitCode::SUCCESS).map_err(Failure::Runtime)
}

async fn ask(client: &HttpClient) -> Result<(), String> {
    let reply = timeout(DEADLINE, client.send(Method::GET, "/-/healthy", None)).await;
    match reply.map_err(|_| client.timed_out())??.status() {
        StatusCode::OK => Ok(()),
        status => Err(format!("{} answered {status}; check its log", client.endpoint.address)),
    }
}
