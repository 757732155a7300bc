//! The client by which commands query a running exporter that has the same settings.

use std::collections::HashMap;
use std::io::{self, Write};
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{Method, Response, StatusCode};
use serde::Serialize;
use tokio::runtime::Runtime;
use tokio::time::timeout;

use super::terminal;
use crate::app::Failure;
use crate::config::{Config, Endpoint, TokenSource};
use crate::http::{TROUBLE_HEADER, WhyRequest};
use crate::io::http_client::{HttpClient, Service};
use crate::views::printout::PrintoutRequest;

const EXPORTER: Service = Service {
    serves: "swarmscope's pages",
    if_unreachable: "check that swarmscope runs",
    if_other: "check --web.listen-address",
};
const RETRY_AFTER: Duration = Duration::from_millis(200);
const READ_TIMEOUT: Duration = Duration::from_secs(60);

/// A client for the exporter at `--web.listen-address`, without TLS or a login.
pub struct Exporter {
    pub client: HttpClient,
    pub runtime: Runtime,
}

/// Why the exporter gave no printout.
pub enum PrintoutError {
    /// No exporter answers, or it cannot give this kind of printout.
    Unavailable(String),
    BadRequest(String),
}

/// A printout whose text is still to be read.
pub struct PrintoutReply {
    pub error: Option<String>,
    pub warning: Option<String>,
    body: Incoming,
}

impl Exporter {
    pub fn new(config: &Config) -> Result<Self, Failure> {
        let endpoint = Endpoint {
            address: config.listen.as_seen_locally(),
            path: String::new(),
            tls: None,
            user: None,
            token: TokenSource::None,
        };
        let client = HttpClient::new(endpoint, &EXPORTER).map_err(Failure::Settings)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { client, runtime })
    }

    /// Requests a printout, and retries while the exporter is still reading its sources for the first time.
    pub fn ask(&self, request: &PrintoutRequest) -> Result<PrintoutReply, PrintoutError> {
        self.ask_at("printout", request)
    }

    /// Requests what `why` prints.
    pub fn ask_why(&self, request: &WhyRequest) -> Result<PrintoutReply, PrintoutError> {
        self.ask_at("printout/why", request)
    }

    fn ask_at(
        &self,
        route: &str,
        request: &impl Serialize,
    ) -> Result<PrintoutReply, PrintoutError> {
        let query = serde_urlencoded::to_string(request).expect("it holds only plain values");
        let path = format!("/api/v1/{route}?{query}");
        let address = &self.client.endpoint.address;
        loop {
            let reply = self.runtime.block_on(self.client.send(Method::GET, &path, None));
            let reply = reply.map_err(|_| {
                PrintoutError::Unavailable(format!("no exporter answers at {address}"))
            })?;
            let status = reply.status();
            if let Some(trouble) = reply.headers().get(TROUBLE_HEADER) {
                let mut trouble: HashMap<String, String> =
                    serde_urlencoded::from_bytes(trouble.as_bytes()).unwrap_or_default();
                let (error, warning) = (trouble.remove("error"), trouble.remove("warning"));
                terminal::show_progress("");
                return Ok(PrintoutReply { error, warning, body: reply.into_body() });
            }
            let why = match (status, self.reason(reply)) {
                (StatusCode::SERVICE_UNAVAILABLE, Some(_)) => {
                    terminal::show_progress("Waiting for the exporter to read its sources");
                    std::thread::sleep(RETRY_AFTER);
                    continue;
                }
                (StatusCode::NOT_FOUND, Some(why)) => return Err(PrintoutError::BadRequest(why)),
                (StatusCode::CONFLICT, Some(_)) => "has no source for this command",
                (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                    "requires a login, which this command cannot send"
                }
                _ => "requires TLS, or is an older version or another program",
            };
            return Err(PrintoutError::Unavailable(format!("the exporter at {address} {why}")));
        }
    }

    fn reason(&self, reply: Response<Incoming>) -> Option<String> {
        let body = self.runtime.block_on(self.client.whole_body(reply)).ok()?;
        serde_json::from_slice::<HashMap<String, String>>(&body).ok()?.remove("error")
    }

    /// Copies the reply's body to `out`. The outer error is from the exporter, the inner one from `out`.
    pub fn copy(
        &self,
        mut reply: PrintoutReply,
        out: &mut dyn Write,
    ) -> Result<io::Result<()>, String> {
        loop {
            let frame =
                self.runtime.block_on(async { timeout(READ_TIMEOUT, reply.body.frame()).await });
            let Some(frame) = frame.map_err(|_| self.client.timed_out())? else {
                return Ok(Ok(()));
            };
            let frame = frame.map_err(|error| self.client.unreachable(&error))?;
            let mut text = frame.into_data().unwrap_or_default().to_vec();
            // Strip control characters, since any user's program could be listening on the port.
            text.retain(|byte| !byte.is_ascii_control() || *byte == b'\n');
            if let Err(error) = out.write_all(&text) {
                return Ok(Err(error));
            }
        }
    }
}
