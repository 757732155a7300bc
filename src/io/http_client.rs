//! Requests to a service over HTTP. It uses no proxy and follows no redirect, so a token goes only
//! to the address that was given.

use std::error::Error;
use std::io;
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

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 16 << 20;

/// The service that is expected at an address, and the remedies for when it is not there.
pub struct Service {
    /// Ends the sentence "it does not serve ...".
    pub serves: &'static str,
    pub if_unreachable: &'static str,
    /// The remedy for when a different service answers at the address.
    pub if_other: &'static str,
}

/// A client for one service. Its errors name the address, the cause and the remedy.
#[derive(Clone)]
pub struct HttpClient {
    pub endpoint: Endpoint,
    service: &'static Service,
    tls: Option<TlsConnector>,
}

impl HttpClient {
    pub fn new(endpoint: Endpoint, service: &'static Service) -> Result<Self, String> {
        endpoint.token.read()?;
        Ok(Self { tls: endpoint.tls.as_ref().map(connector).transpose()?, endpoint, service })
    }

    /// Replaces the token in a message, since a service's error may quote it.
    pub fn redact(&self, message: &str) -> String {
        let token = self.endpoint.token.read().ok().flatten();
        token.map_or(message.to_owned(), |token| message.replace(token.expose(), "<token>"))
    }

    /// Returns once the response headers have arrived. The token is reread for each request, so it can be
    /// rotated.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<(&str, Vec<u8>)>,
    ) -> Result<Response<Incoming>, String> {
        let Endpoint { address, path: base, user, token, .. } = &self.endpoint;
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{base}{path}"))
            .header(HOST, address.to_string());
        if let Some(token) = token.read()? {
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
        let request = request.body(Full::from(body.unwrap_or_default().1));
        let request = request.map_err(|error| self.unreachable(&error))?;
        let exchange = async {
            let stream = TcpStream::connect((&*address.host, address.port)).await;
            let stream = stream.map_err(|error| self.unreachable(&error))?;
            let Some(tls) = &self.tls else { return self.exchange(stream, request).await };
            let name = ServerName::try_from(address.host.clone());
            let stream = tls.connect(name.map_err(|error| self.unreachable(&error))?, stream).await;
            self.exchange(stream.map_err(|error| self.unreachable(&error))?, request).await
        };
        timeout(TIMEOUT, exchange).await.map_err(|_| self.timed_out())?
    }

    async fn exchange(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        request: Request<Full<Bytes>>,
    ) -> Result<Response<Incoming>, String> {
        let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await;
        let (mut sender, connection) = handshake.map_err(|error| self.unreachable(&error))?;
        tokio::spawn(connection);
        sender.send_request(request).await.map_err(|_| self.other_service())
    }

    pub async fn whole_body(&self, reply: Response<Incoming>) -> Result<Bytes, String> {
        let body = Limited::new(reply.into_body(), MAX_REPLY_BYTES).collect();
        let body = timeout(TIMEOUT, body).await.map_err(|_| self.timed_out())?;
        Ok(body.map_err(|error| self.unreachable(&*error))?.to_bytes())
    }

    /// The message for a connection that failed or broke.
    pub fn unreachable(&self, error: &dyn Error) -> String {
        let (address, remedy) = (&self.endpoint.address, self.service.if_unreachable);
        format!("cannot read {address}: {}; {remedy}", root_cause(error))
    }

    /// The message for a timeout.
    pub fn timed_out(&self) -> String {
        self.unreachable(&io::Error::other("no answer in time"))
    }

    /// The message for an answer that this service would not give.
    pub fn other_service(&self) -> String {
        let Service { serves, if_other, .. } = self.service;
        format!("{} does not serve {serves}; {if_other}", self.endpoint.address)
    }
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
