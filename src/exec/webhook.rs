//! Posts JSON to a URL that is itself a secret, without ever making the job wait.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use hyper::{Method, Uri};
use parking_lot::Mutex;

use super::say;
use crate::config::{ClientTls, Endpoint, HostPort, TokenSource};
use crate::io::http_client::{HttpClient, Service};

pub const URL_VARIABLE: &str = "SWARMSCOPE_NOTIFY_URL";
const RECEIVER: Service = Service { serves: "", if_unreachable: "", if_other: "" };
/// A post waits up to this long for the previous one, so that they arrive in order.
const ORDER_TIMEOUT: Duration = Duration::from_millis(500);
/// How long to wait for pending posts after the command has ended.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

/// An HTTP client for the notify URL.
pub struct Webhook {
    client: HttpClient,
    path: String,
    /// Closes when the latest post has been answered.
    latest: Mutex<Option<Receiver<()>>>,
    /// Each post holds a copy of the sender, so the receiver closes once all are answered.
    open: Mutex<(Option<Sender<()>>, Receiver<()>)>,
}

impl Webhook {
    /// Returns `None` if no URL is set. Errors never contain any part of the URL.
    pub fn new(source: &TokenSource) -> Result<Option<Self>, String> {
        let Some(url) = source.read()? else { return Ok(None) };
        let refused = || {
            format!(
                "{source} does not hold a usable URL; put the webhook's http:// or https:// URL there, without a user name"
            )
        };
        let url: Uri = url.expose().parse().map_err(|_| refused())?;
        let (has_tls, port) = match url.scheme_str() {
            Some("https") => (true, 443),
            Some("http") => (false, 80),
            _ => return Err(refused()),
        };
        let authority =
            url.authority().filter(|own| !own.as_str().contains('@')).ok_or_else(refused)?;
        let host = authority.host().trim_matches(['[', ']']).to_owned();
        let endpoint = Endpoint {
            address: HostPort { host, port: authority.port_u16().unwrap_or(port) },
            path: String::new(),
            tls: has_tls.then(ClientTls::default),
            user: None,
            token: TokenSource::None,
        };
        let (sender, receiver) = mpsc::channel();
        Ok(Some(Self {
            client: HttpClient::new(endpoint, &RECEIVER)?,
            path: url.path_and_query().map_or("/", |own| own.as_str()).to_owned(),
            latest: Mutex::default(),
            open: Mutex::new((Some(sender), receiver)),
        }))
    }

    /// Posts in the background. `event` names the post in the error message if it fails.
    pub fn post(&self, event: &'static str, body: &serde_json::Value) {
        let (client, path, body) = (self.client.clone(), self.path.clone(), body.to_string());
        let (answered, latest) = mpsc::channel::<()>();
        let (previous, open) = (self.latest.lock().replace(latest), self.open.lock().0.clone());
        let work = move || {
            let _held = (answered, open);
            previous.map(|own| own.recv_timeout(ORDER_TIMEOUT));
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok();
            let send = client.send(Method::POST, &path, Some(("application/json", body.into())));
            let problem = match runtime.and_then(|runtime| runtime.block_on(send).ok()) {
                Some(reply) if reply.status().is_success() => return,
                Some(reply) => format!("answered {}", reply.status()),
                None => "cannot be reached, or does not answer".to_owned(),
            };
            say(&format!(
                "the `{event}` event was not posted: the notify URL {problem}; check {URL_VARIABLE} or --notify.url-file"
            ));
        };
        std::thread::Builder::new().spawn(work).ok();
    }

    pub fn finish(&self) {
        let (started, (sender, all_answered)) = (Instant::now(), &mut *self.open.lock());
        *sender = None;
        all_answered.recv_timeout(FLUSH_TIMEOUT).ok();
        if started.elapsed() >= FLUSH_TIMEOUT {
            say("the notify URL has not answered in time, so the last posts may be lost");
        }
    }
}
