//! Opening the port.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};

use socket2::{Domain, Socket, Type};

use crate::config::HostPort;

const BACKLOG: i32 = 1024;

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

/// An address for a browser on this machine, since not all browsers open an unspecified address.
pub fn browsable(address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        (Ipv4Addr::LOCALHOST, address.port()).into()
    } else {
        address
    }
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
