//! The SuperLink's Control API. The same port starts and stops runs, so only these calls exist here.

use hyper::body::Incoming;
use hyper::{Method, Response, StatusCode};
use prost::Message;

use crate::config::TokenSource;
use crate::io::http_client::{HttpClient, HttpError, whole_body};

#[derive(Clone, Copy)]
pub enum Call {
    ListRuns,
    ListNodes,
    StreamLogs,
}

#[derive(Clone)]
pub struct Api(pub HttpClient);

impl Api {
    pub async fn list<T: Message + Default>(
        &self,
        call: Call,
        request: &impl Message,
    ) -> Result<T, String> {
        let body = whole_body(self.open(call, request).await?)
            .await
            .map_err(|error| self.explain(error))?;
        T::decode(body).map_err(|_| self.not_a_superlink())
    }

    pub async fn open(
        &self,
        call: Call,
        request: &impl Message,
    ) -> Result<Response<Incoming>, String> {
        let path = match call {
            Call::ListRuns => "/v1/control/list-runs",
            Call::ListNodes => "/v1/control/list-nodes",
            Call::StreamLogs => "/v1/control/stream-logs",
        };
        let body = Some(("application/protobuf", request.encode_to_vec()));
        let reply =
            self.0.send(Method::POST, path, body).await.map_err(|error| self.explain(error))?;
        let (address, token) = (&self.0.endpoint.address, &self.0.endpoint.token);
        match reply.status() {
            StatusCode::OK => Ok(reply),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
                if matches!(token, TokenSource::None) =>
            {
                Err(format!(
                    "{address} wants a token; pass --flower.token-file or set FLOWER_TOKEN"
                ))
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(format!(
                "{address} refused the token from {token}; sign in again and replace it"
            )),
            StatusCode::NOT_FOUND
            | StatusCode::METHOD_NOT_ALLOWED
            | StatusCode::UNSUPPORTED_MEDIA_TYPE => Err(self.not_a_superlink()),
            status => {
                Err(format!("{address} answered {status} to {path}; check the SuperLink's log"))
            }
        }
    }

    pub fn explain(&self, error: HttpError) -> String {
        let address = &self.0.endpoint.address;
        match error {
            HttpError::Setup(message) => message,
            HttpError::NotHttp => self.not_a_superlink(),
            HttpError::Unreachable(cause) if self.0.endpoint.tls.is_some() => {
                format!(
                    "cannot read {address}: {cause}; check --flower.address and --flower.ca-file. {TOO_OLD}"
                )
            }
            HttpError::Unreachable(cause) => {
                format!("cannot read {address}: {cause}; check --flower.address. {TOO_OLD}")
            }
        }
    }

    fn not_a_superlink(&self) -> String {
        let address = &self.0.endpoint.address;
        format!(
            "{address} does not serve Flower's HTTP Control API; use https:// if it has TLS. {TOO_OLD}"
        )
    }
}

const TOO_OLD: &str = "For a SuperLink older than 1.36, follow the server's log with --flower.log";
