//! Stands between swarmscope and a service, and misbehaves on request.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Hang,
    Reset,
    Rubbish,
    Endless,
}

pub const FAULTS: [Fault; 4] = [Fault::Hang, Fault::Reset, Fault::Rubbish, Fault::Endless];

pub struct Proxy {
    pub address: String,
    /// The fault, and the connections that a change of it cuts.
    state: Arc<Mutex<(Option<Fault>, Vec<TcpStream>)>>,
}

impl Proxy {
    pub fn start(upstream: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy =
            Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let state = proxy.state.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (fault, open) = &mut *state.lock().unwrap();
                let (fault, upstream) = (*fault, upstream.clone());
                if fault.is_none() {
                    open.push(client.try_clone().unwrap());
                }
                std::thread::spawn(move || serve(client, fault, &upstream));
            }
        });
        proxy
    }

    pub fn set(&self, fault: Option<Fault>) {
        let mut state = self.state.lock().unwrap();
        state.0 = fault;
        state.1.drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }
}

fn serve(mut client: TcpStream, fault: Option<Fault>, upstream: &str) -> io::Result<()> {
    let Some(fault) = fault else {
        let mut server = TcpStream::connect(upstream)?;
        let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
        std::thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write)));
        return io::copy(&mut server, &mut client).and(client.shutdown(Shutdown::Write));
    };
    client.read_exact(&mut [0; 8])?;
    match fault {
        Fault::Hang => io::copy(&mut client, &mut io::sink()).map(drop),
        Fault::Reset => socket2::SockRef::from(&client).set_linger(Some(Duration::ZERO)),
        Fault::Rubbish => {
            let mut random = fastrand::Rng::with_seed(21900);
            client
                .write_all(&std::iter::repeat_with(|| random.u8(..)).take(9999).collect::<Vec<_>>())
        }
        Fault::Endless => {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            io::copy(&mut io::repeat(b' '), &mut client).map(drop)
        }
    }
}
