//! Accepting connections, and taking their requests through the gate to the routes.

use std::convert::Infallible;
use std::io::Write;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody, to_bytes};
use axum::response::Response;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use super::connections::{ConnectionHandle, ConnectionStage, Connections};
use super::gate::{Gate, HttpPeer};

/// For the TLS handshake and a first request that is admitted.
const FIRST_REQUEST_DEADLINE: Duration = Duration::from_secs(10);
/// Also how long a connection may idle, so it is above the usual scrape intervals.
const HEADER_DEADLINE: Duration = Duration::from_secs(75);
const MAX_HEADER_BYTES: usize = 32 << 10;
/// A smaller reply fits the kernel's buffer, whether or not the client reads it.
const LARGE_REPLY_BYTES: u64 = 16 << 10;
const TLS_HANDSHAKE: u8 = 0x16;
const BUSY: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\n\r\n\
    swarmscope has too many requests at once; try again\n";

struct Server {
    routes: TowerToHyperService<Router>,
    gate: Gate,
}

/// Runs until dropped.
pub async fn serve(listener: TcpListener, router: Router, gate: Gate) {
    let server = Arc::new(Server { routes: TowerToHyperService::new(router), gate });
    let connections = Connections::default();
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            // Out of descriptors, most likely: retrying at once would spin.
            sleep(Duration::from_millis(if connections.close_one() { 1 } else { 100 })).await;
            continue;
        };
        if connections.is_full() {
            if !connections.close_one() {
                stream.into_std().and_then(|mut stream| stream.write_all(BUSY)).ok();
                continue;
            }
            // Lets the closed connection give back its descriptor.
            tokio::task::yield_now().await;
        }
        let (server, address) = (server.clone(), peer.ip().to_canonical());
        let is_own = stream.local_addr().is_ok_and(|own| own.ip() == peer.ip());
        let client = HttpPeer {
            address,
            is_on_this_machine: is_own || address.is_loopback(),
            uses_tls: false,
        };
        connections.spawn(async move |place| {
            let mut served = pin!(server.open(stream, client, &place));
            if timeout(FIRST_REQUEST_DEADLINE, &mut served).await.is_err() && !place.is_unproven() {
                served.await;
            }
        });
    }
}

impl Server {
    async fn open(&self, stream: TcpStream, client: HttpPeer, place: &ConnectionHandle) {
        stream.set_nodelay(true).ok();
        let mut first = [0];
        match self.gate.policy.tls() {
            // Plain HTTP is served too, so that it can be told what is wrong.
            Some(tls) if stream.peek(&mut first).await.is_ok() && first == [TLS_HANDSHAKE] => {
                // Boxed, or every plain connection would carry room for the TLS state.
                Box::pin(async {
                    match tls.accept(stream).await {
                        Ok(stream) => {
                            self.talk(stream, HttpPeer { uses_tls: true, ..client }, place).await
                        }
                        Err(error) => {
                            tracing::debug!("web: no TLS with {}: {error}", client.address)
                        }
                    }
                })
                .await;
            }
            _ => self.talk(stream, client, place).await,
        }
    }

    async fn talk(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        client: HttpPeer,
        place: &ConnectionHandle,
    ) {
        let answer = service_fn(|request| self.answer(request, client, place));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(HEADER_DEADLINE)
            .max_buf_size(MAX_HEADER_BYTES);
        // A client that hangs up is not worth a line in the log.
        http.serve_connection(TokioIo::new(stream), answer).await.ok();
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
        client: HttpPeer,
        place: &ConnectionHandle,
    ) -> Result<Response, Infallible> {
        let (head, _) = request.into_parts();
        if let Some(refusal) = self.gate.refusal(&head, client).await {
            return Ok(refusal);
        }
        place.enter(ConnectionStage::Working);
        let (head, mut body) =
            self.routes.call(Request::from_parts(head, Body::empty())).await?.into_parts();
        place.enter(ConnectionStage::Idle);
        if body.size_hint().lower() > LARGE_REPLY_BYTES {
            body = place.hold(to_bytes(body, usize::MAX).await.unwrap_or_default()).into();
        }
        Ok(Response::from_parts(head, body))
    }
}
