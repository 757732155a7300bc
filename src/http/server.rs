//! Listening and accepting.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::config::HostPort;

/// Below the usual limit of 1,024 descriptors, which the sources need some of.
const MAX_CONNECTIONS: usize = 900;
const BACKLOG: i32 = 1024;
/// Also how long a connection may idle, so it is above the usual scrape intervals.
const HEADER_DEADLINE: Duration = Duration::from_secs(75);
const MAX_HEADER_BYTES: usize = 32 << 10;

pub fn bind(address: &HostPort) -> Result<std::net::TcpListener, String> {
    try_bind(address).map_err(|error| {
        let remedy = match error.kind() {
            ErrorKind::AddrInUse => "stop the program that has the port, or pick another with",
            ErrorKind::PermissionDenied => "pick a port above 1023 with",
            _ => "give one of this machine's addresses in",
        };
        format!("cannot listen on {address}: {error}; {remedy} --web.listen-address")
    })
}

fn try_bind(HostPort { host, port }: &HostPort) -> io::Result<std::net::TcpListener> {
    let mut candidates: Vec<SocketAddr> = if host.is_empty() {
        vec![(Ipv6Addr::UNSPECIFIED, *port).into(), (Ipv4Addr::UNSPECIFIED, *port).into()]
    } else {
        let mut resolved: Vec<_> = (host.as_str(), *port).to_socket_addrs()?.collect();
        resolved.sort_by_key(SocketAddr::is_ipv6);
        resolved
    };
    let last = candidates.pop().ok_or(ErrorKind::AddrNotAvailable)?;
    // A taken port is an error even if another address family has it free.
    let mut decided = candidates.into_iter().map(listen);
    let decided = decided
        .find(|result| result.as_ref().err().is_none_or(|e| e.kind() == ErrorKind::AddrInUse));
    decided.unwrap_or_else(|| listen(last))
}

fn listen(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    // On Windows this option would let a second program take the port.
    socket.set_reuse_address(cfg!(unix))?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

/// Runs until dropped.
pub async fn serve(listener: TcpListener, router: Router) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEADER_DEADLINE)
        .max_buf_size(MAX_HEADER_BYTES);
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, most likely: retrying at once would spin.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        stream.set_nodelay(true).ok();
        let connection =
            http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            // A client that hangs up is not worth a line in the log.
            connection.await.ok();
            drop(slot);
        });
    }
}
