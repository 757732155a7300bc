//! Calls to the manager, each with a timeout.

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::time::timeout;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Request, Response, Status, Streaming};

use super::wire::cluster_management_client::ClusterManagementClient;
use super::wire::swarm_management_client::SwarmManagementClient;
use super::wire::user_management_client::UserManagementClient;
use crate::config::{ClientTls, MantaConfig};
use crate::text::root_cause;

const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
const REPLY_DEADLINE: Duration = Duration::from_secs(10);
/// Above the 14.4 MiB pieces that the manager stores, so that one large result ends no stream.
const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// The HTTP/2 flow-control window, which bounds what one stream can buffer.
const STREAM_WINDOW_BYTES: u32 = 1 << 20;
/// h2 drops a connection whose unread small frames exceed a share of this window, and every row is
/// a small frame.
const CONNECTION_WINDOW_BYTES: u32 = 1 << 30;
/// The shortest and longest pause while reading a long list. Waking for each row costs more than
/// decoding it, so the reader sleeps for about as long as [`GATHER_ROWS`] rows take to arrive.
const GATHER_PAUSES: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(150)];
const GATHER_ROWS: u32 = 1_000;
const GATHER_AFTER_ROWS: usize = 256;

/// Limits on a streamed list: the time between rows, the total time, and the number of rows.
pub struct Bounds {
    silence: Duration,
    total: Duration,
    rows: usize,
}

pub const SHORT_LIST: Bounds =
    Bounds { silence: REPLY_DEADLINE, total: Duration::from_secs(120), rows: 100_000 };
pub const HISTORY: Bounds =
    Bounds { silence: Duration::from_secs(45), total: Duration::from_secs(1800), rows: 20_000_000 };

/// The token that calls carry. It is replaced in place when refreshed.
#[derive(Clone, Default)]
pub struct Authorization(pub Arc<Mutex<Option<AsciiMetadataValue>>>);

impl Interceptor for Authorization {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(token) = self.0.lock().clone() {
            // Manta takes the bare token, without `Bearer`.
            request.metadata_mut().insert("authorization", token);
        }
        Ok(request)
    }
}

type Authorized = InterceptedService<Channel, Authorization>;

/// A connection to a Manta manager that sends the user's token with each call.
#[derive(Clone)]
pub struct MantaClient(Authorized);

impl MantaClient {
    /// Certificates are read at each connection, so renewed ones need no restart.
    pub async fn connect(
        config: &MantaConfig,
        authorization: Authorization,
    ) -> Result<Self, String> {
        let endpoint = endpoint(config)?;
        let address = &config.address;
        let unreachable =
            |cause| format!("cannot connect to {address}: {cause}; {}", remedy(config));
        let connected = timeout(REPLY_DEADLINE, endpoint.connect()).await;
        let connected = connected.map_err(|_| unreachable("no answer in time".to_owned()))?;
        let channel = connected.map_err(|error| unreachable(root_cause(&error)))?;
        Ok(Self(InterceptedService::new(channel, authorization)))
    }

    pub fn swarms(&self) -> SwarmManagementClient<Authorized> {
        SwarmManagementClient::new(self.0.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn clusters(&self) -> ClusterManagementClient<Authorized> {
        ClusterManagementClient::new(self.0.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn users(&self) -> UserManagementClient<Authorized> {
        UserManagementClient::new(self.0.clone())
    }
}

pub fn remedy(config: &MantaConfig) -> &'static str {
    match config.tls {
        Some(_) => {
            "check --manta.address and --manta.ca-file, --manta.cert-file and --manta.key-file"
        }
        None => "check that the manager runs at --manta.address, with https:// if it uses TLS",
    }
}

pub fn endpoint(config: &MantaConfig) -> Result<Endpoint, String> {
    let scheme = if config.tls.is_some() { "https" } else { "http" };
    let endpoint = Endpoint::from_shared(format!("{scheme}://{}", config.address))
        .map_err(|error| format!("{}; check --manta.address", root_cause(&error)))?
        .connect_timeout(CONNECT_DEADLINE)
        .http2_keep_alive_interval(Duration::from_secs(30))
        .keep_alive_timeout(Duration::from_secs(20))
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES);
    let Some(tls) = &config.tls else { return Ok(endpoint) };
    let unusable = |error| format!("cannot set up TLS: {}; {}", root_cause(&error), remedy(config));
    endpoint.tls_config(tls_config(tls)?.domain_name(&config.address.host)).map_err(unusable)
}

fn tls_config(tls: &ClientTls) -> Result<ClientTlsConfig, String> {
    let config = match tls.read_ca()? {
        Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
        None => ClientTlsConfig::new().with_native_roots(),
    };
    Ok(match tls.read_identity()? {
        Some((certificate, key)) => config.identity(Identity::from_pem(certificate, key)),
        None => config,
    })
}

fn late() -> Status {
    Status::deadline_exceeded("no answer in time")
}

pub async fn reply<T>(
    call: impl Future<Output = Result<Response<T>, Status>>,
) -> Result<T, Status> {
    Ok(timeout(REPLY_DEADLINE, call).await.map_err(|_| late())??.into_inner())
}

/// Calls `take` with each row of a finite stream.
pub async fn list<T>(
    call: impl Future<Output = Result<Response<Streaming<T>>, Status>>,
    bounds: &Bounds,
    mut take: impl FnMut(T),
) -> Result<(), Status> {
    let started = Instant::now();
    let mut stream = timeout(bounds.silence, call).await.map_err(|_| late())??.into_inner();
    for count in 0..=bounds.rows {
        let mut next = pin!(stream.message());
        let row = match std::future::poll_fn(|task| Poll::Ready(next.as_mut().poll(task))).await {
            Poll::Ready(row) => row,
            Poll::Pending if started.elapsed() > bounds.total => break,
            Poll::Pending => {
                if count >= GATHER_AFTER_ROWS {
                    let gathering = started.elapsed() * GATHER_ROWS / count as u32;
                    let pause = gathering
                        .min(started.elapsed() / 10)
                        .clamp(GATHER_PAUSES[0], GATHER_PAUSES[1]);
                    // Blocks on purpose: the thread is this source's own, and an async sleep
                    // would still wake for every packet.
                    std::thread::sleep(pause);
                }
                timeout(bounds.silence, next).await.map_err(|_| late())?
            }
        };
        match row? {
            Some(row) => take(row),
            None => return Ok(()),
        }
    }
    let (rows, seconds) = (bounds.rows, bounds.total.as_secs());
    Err(Status::out_of_range(format!("a list did not end within {rows} rows or {seconds} s")))
}

/// Whether the user may not read the resource, the resource is gone, or the manager is too old for
/// the call.
pub fn is_off_limits(status: &Status) -> bool {
    matches!(status.code(), Code::PermissionDenied | Code::NotFound | Code::Unimplemented)
}

/// Whether the connection is broken, so that further calls on it would fail too.
pub fn is_connection_fault(status: &Status) -> bool {
    let from_transport = std::error::Error::source(status).is_some();
    from_transport || matches!(status.code(), Code::Unavailable | Code::DeadlineExceeded)
}
