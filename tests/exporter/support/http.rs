//! A small HTTP server with scripted replies. It lives until the tests end.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rcgen::{CertifiedKey, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

pub struct Request {
    pub path: String,
    pub head: String,
    pub body: Vec<u8>,
}

pub struct HttpServer {
    pub address: String,
}

impl HttpServer {
    pub fn start(
        identity: Option<CertifiedKey<KeyPair>>,
        reply: impl Fn(&Request) -> (u16, Vec<u8>) + Send + 'static,
    ) -> Self {
        #[allow(deprecated)]
        let tls = identity.map(|identity| {
            let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
            let builder = ServerConfig::builder().with_no_client_auth();
            Arc::new(builder.with_single_cert(vec![identity.cert.der().clone()], key).unwrap())
        });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("localhost:{}", listener.local_addr().unwrap().port());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                match tls.clone() {
                    Some(config) => answer(
                        StreamOwned::new(ServerConnection::new(config).unwrap(), stream),
                        &reply,
                    ),
                    None => answer(stream, &reply),
                }
                .ok();
            }
        });
        Self { address }
    }
}

fn answer(
    stream: impl Read + Write,
    reply: &impl Fn(&Request) -> (u16, Vec<u8>),
) -> io::Result<()> {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head)? == 0 {
            return Ok(());
        }
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body)?;
    let (status, body) =
        reply(&Request { path: head.split(' ').nth(1).unwrap().to_owned(), head, body });
    write!(stream.get_mut(), "HTTP/1.1 {status} -\r\ncontent-length: {}\r\n\r\n", body.len())?;
    stream.get_mut().write_all(&body)?;
    stream.get_mut().flush()
}
