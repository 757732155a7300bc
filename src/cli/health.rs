//! `swarmscope health`, for container images that have no curl.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::process::ExitCode;
use std::time::Duration;

use crate::app::Failure;
use crate::config::{Config, HostPort};

const DEADLINE: Duration = Duration::from_secs(5);

pub fn run(config: &Config) -> Result<ExitCode, Failure> {
    let address = config.listen.as_seen_locally();
    let unwell =
        |error| format!("swarmscope does not answer at {address}: {error}; check that it runs");
    ask(&address).map(|()| ExitCode::SUCCESS).map_err(|error| Failure::Runtime(unwell(error)))
}

fn ask(address: &HostPort) -> io::Result<()> {
    let mut stream = TcpStream::connect((&*address.host, address.port))?;
    stream.set_read_timeout(Some(DEADLINE))?;
    stream.write_all(b"GET /-/healthy HTTP/1.0\r\n\r\n")?;
    let mut status_line = [0; 12];
    stream.read_exact(&mut status_line)?;
    status_line.ends_with(b" 200").then_some(()).ok_or(io::Error::other("the status is not 200"))
}
