//! The TCP connections of this network namespace, as `ss -ti` lists them.

use std::collections::HashMap;

use rustix::net::netlink::SOCK_DIAG;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType, recv, send, socket};

/// From the kernel's `sock_diag.h`, `inet_diag.h`, `netlink.h` and `tcp.h`. Offsets are bytes.
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const DUMP_REQUEST: u16 = 0x301;
const INET_DIAG_INFO: u16 = 2;
const ESTABLISHED: u32 = 1 << 1;
const HEADER_BYTES: usize = 16;
const REQUEST_BYTES: usize = HEADER_BYTES + 56;
const MESSAGE_BYTES: usize = 72;
const INODE_AT: usize = 68;
const LAST_SENT_AT: usize = 44;
const LAST_RECEIVED_AT: usize = 52;

/// One end of an established connection.
#[derive(Clone, Copy)]
pub struct Connection {
    pub local_port: u16,
    pub remote_port: u16,
    /// Seconds since the connection last sent or received data.
    pub idle_seconds: f64,
}

/// The established connections by socket inode. Empty if the kernel does not list them.
pub fn connections() -> HashMap<u32, Connection> {
    let mut found = HashMap::new();
    for family in [libc::AF_INET, libc::AF_INET6] {
        list(family as u8, &mut found);
    }
    found
}

fn bytes<const N: usize>(data: &[u8], at: usize) -> Option<[u8; N]> {
    data.get(at..at + N)?.try_into().ok()
}

fn list(family: u8, found: &mut HashMap<u32, Connection>) -> Option<()> {
    let kernel = socket(AddressFamily::NETLINK, SocketType::DGRAM, Some(SOCK_DIAG)).ok()?;
    let mut request = [0; REQUEST_BYTES];
    request[..4].copy_from_slice(&(REQUEST_BYTES as u32).to_ne_bytes());
    request[4..6].copy_from_slice(&SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    request[6..8].copy_from_slice(&DUMP_REQUEST.to_ne_bytes());
    request[16..19].copy_from_slice(&[family, libc::IPPROTO_TCP as u8, 1 << (INET_DIAG_INFO - 1)]);
    request[20..24].copy_from_slice(&ESTABLISHED.to_ne_bytes());
    send(&kernel, &request, SendFlags::empty()).ok()?;
    let mut buffer = vec![0; 64 << 10];
    loop {
        let (length, _) = recv(&kernel, &mut buffer[..], RecvFlags::empty()).ok()?;
        let mut rest = buffer.get(..length).filter(|all| !all.is_empty())?;
        while !rest.is_empty() {
            let length = u32::from_ne_bytes(bytes(rest, 0)?) as usize;
            // Any other kind of message ends the list.
            if u16::from_ne_bytes(bytes(rest, 4)?) != SOCK_DIAG_BY_FAMILY {
                return Some(());
            }
            found.extend(parse(rest.get(HEADER_BYTES..length)?));
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

fn parse(message: &[u8]) -> Option<(u32, Connection)> {
    let mut attributes = message.get(MESSAGE_BYTES..)?;
    while u16::from_ne_bytes(bytes(attributes, 2)?) != INET_DIAG_INFO {
        let length = usize::from(u16::from_ne_bytes(bytes(attributes, 0)?));
        attributes = attributes.get(length.next_multiple_of(4).max(4)..)?;
    }
    let milliseconds = |at| Some(u32::from_ne_bytes(bytes(attributes, 4 + at)?));
    let connection = Connection {
        local_port: u16::from_be_bytes(bytes(message, 4)?),
        remote_port: u16::from_be_bytes(bytes(message, 6)?),
        idle_seconds: f64::from(milliseconds(LAST_SENT_AT)?.min(milliseconds(LAST_RECEIVED_AT)?))
            / 1e3,
    };
    Some((u32::from_ne_bytes(bytes(message, INODE_AT)?), connection))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::net::{TcpListener, TcpStream};
    use std::time::{Duration, Instant};

    #[test]
    fn a_connection_is_idle_from_its_last_data_on() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let port = client.local_addr().unwrap().port();
        let idle = || {
            super::connections()
                .into_values()
                .find(|own| own.local_port == port)
                .unwrap()
                .idle_seconds
        };
        std::thread::sleep(Duration::from_millis(300));
        assert!(idle() > 0.25);
        let sent_at = Instant::now();
        client.write_all(b"x").unwrap();
        assert!(idle() <= sent_at.elapsed().as_secs_f64() + 0.02);
    }
}
