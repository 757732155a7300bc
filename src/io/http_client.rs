//! Requests to a service over HTTP. It uses no proxy and follows no redirect, so a token goes only
//! to the address that was given.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use crate::config::{ClientTls, Endpoint};
use crate::text::root_cause;

const DEADLINE: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 16 << 20;

pub enum HttpError {
    /// A token file, with its own remedy.
    Setup(String),
    Unreachable(String),
    /// Something listens there, but it did not answer in HTTP/1.
    NotHttp,
}

#[derive(Clone)]
pub struct HttpClient {
    pub endpoint: Endpoint,
    tls: Option<TlsConnector>,
}

impl HttpClient {
    pub fn new(endpoint: Endpoint) -> Result<Self, String> {
        endpoint.token.read()?;
        Ok(Self { tls: endpoint.tls.as_ref().map(connector).transpose()?, endpoint })
    }

    /// A service's error message may quote the token.
    pub fn redact(&self, message: &str) -> String {
        let token = self.endpoint.token.read().ok().flatten();
        token.map_or(message.to_owned(), |token| message.replace(token.expose(), "<token>"))
    }

    /// Returns once the reply's head is in. The token is read each time, so it can be replaced.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<(&str, Vec<u8>)>,
    ) -> Result<Response<Incoming>, HttpError> {
        let Endpoint { address, path: base, user, token, .. } = &self.endpoint;
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{base}{path}"))
            .header(HOST, address.to_string());
        if let Some(token) = token.read().map_err(HttpError::Setup)? {
            let credentials = match user {
                Some(user) => {
                    format!("Basic {}", STANDARD.encode(format!("{user}:{}", token.expose())))
                }
                None => format!("Bearer {}", token.expose()),
            };
            request = request.header(AUTHORIZATION, credentials);
        }
        if let Some((content_type, _)) = &body {
            request = request.header(CONTENT_TYPE, *content_type);
        }
        let request = request.body(Full::from(body.unwrap_or_default().1)).map_err(unreachable)?;
        let exchange = async {
            let stream =
                TcpStream::connect((&*address.host, address.port)).await.map_err(unreachable)?;
            let Some(tls) = &self.tls else { return exchange(stream, request).await };
            let name = ServerName::try_from(address.host.clone()).map_err(unreachable)?;
            exchange(tls.connect(name, stream).await.map_err(unreachable)?, request).await
        };
        timeout(DEADLINE, exchange).await.map_err(late)?
    }
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<Full<Bytes>>,
) -> Result<Response<Incoming>, HttpError> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(unreachable)?;
    tokio::spawn(connection);
    sender.send_request(request).await.map_err(|_| HttpError::NotHttp)
}

pub async fn whole_body(reply: Response<Incoming>) -> Result<Bytes, HttpError> {
    let body = timeout(DEADLINE, Limited::new(reply.into_body(), MAX_REPLY_BYTES).collect())
        .await
        .map_err(late)?;
    Ok(body.map_err(|error| HttpError::Unreachable(root_cause(&*error)))?.to_bytes())
}

pub fn unreachable(error: impl std::error::Error) -> HttpError {
    HttpError::Unreachable(root_cause(&error))
}

fn late<T>(_: T) -> HttpError {
    HttpError::Unreachable("no answer in time".into())
}

fn connector(tls: &ClientTls) -> Result<TlsConnector, String> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match tls.read_ca()? {
        Some(pem) => CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect(),
        None => rustls_native_certs::load_native_certs().certs,
    });
    if roots.is_empty() {
        return Err(
            "no usable certificate to trust; give the authority's PEM file as the ca-file".into()
        );
    }
    // ring has no post-quantum key exchange, but unlike the alternative needs only a C compiler.
    #[allow(deprecated)]
    let builder =
        ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder =
        builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()).into())
}
