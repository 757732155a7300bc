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

/// The timeout for the TLS handshake and the first admitted request together.
const FIRST_REQUEST_DEADLINE: Duration = Duration::from_secs(10);
/// This is also the idle timeout of a connection, so it is above the usual scrape intervals.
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
            // Lets the aborted connection release its descriptor.
            tokio::task::yield_now().await;
        }
        let (server, address) = (server.clone(), peer.ip().to_canonical());
        let is_own = stream.local_addr().is_ok_and(|own| own.ip() == peer.ip());
        let client = HttpPeer {
            address,
            is_on_this_machine: is_own || address.is_loopback(),
            uses_tls: false,
        };
        connections.spawn(async move |connection| {
            let mut served = pin!(server.open(stream, client, &connection));
            if timeout(FIRST_REQUEST_DEADLINE, &mut served).await.is_err()
                && !connection.is_unproven()
            {
                served.await;
            }
        });
    }
}

impl Server {
    async fn open(&self, stream: TcpStream, client: HttpPeer, connection: &ConnectionHandle) {
        stream.set_nodelay(true).ok();
        let mut first = [0];
        match self.gate.policy.tls() {
            // Plain HTTP is accepted on a TLS port too, so that the client can be told to use https.
            Some(tls) if stream.peek(&mut first).await.is_ok() && first == [TLS_HANDSHAKE] => {
                // Boxed, or the future of every plain connection would include the large TLS state.
                Box::pin(async {
                    match tls.accept(stream).await {
                        Ok(stream) => {
                            self.serve_http(
                                stream,
                                HttpPeer { uses_tls: true, ..client },
                                connection,
                            )
                            .await
                        }
                        Err(error) => {
                            tracing::debug!("web: no TLS with {}: {error}", client.address)
                        }
                    }
                })
                .await;
            }
            _ => self.serve_http(stream, client, connection).await,
        }
    }

    async fn serve_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        client: HttpPeer,
        connection: &ConnectionHandle,
    ) {
        let answer = service_fn(|request| self.answer(request, client, connection));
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
        connection: &ConnectionHandle,
    ) -> Result<Response, Infallible> {
        let (head, _) = request.into_parts();
        if let Some(refusal) = self.gate.refusal(&head, client).await {
            return Ok(refusal);
        }
        connection.enter(ConnectionStage::Working);
        let (head, mut body) =
            self.routes.call(Request::from_parts(head, Body::empty())).await?.into_parts();
        connection.enter(ConnectionStage::Idle);
        if body.size_hint().lower() > LARGE_REPLY_BYTES {
            body = connection.hold(to_bytes(body, usize::MAX).await.unwrap_or_default()).into();
        }
        Ok(Response::from_parts(head, body))
    }
}
