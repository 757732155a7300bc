//! The SuperLink's Control API. The same port starts and stops runs, so only these calls exist here.

use hyper::body::Incoming;
use hyper::{Method, Response, StatusCode};
use prost::Message;

use crate::config::TokenSource;
use crate::io::http_client::{HttpClient, Service};

pub const SUPERLINK: Service = Service {
    serves: "Flower's HTTP Control API",
    if_unreachable: "check --flower.address, and with TLS --flower.ca-file. \
        For a SuperLink older than 1.36, follow the server's log with --flower.log",
    if_other: "use https:// if it has TLS. \
        For a SuperLink older than 1.36, follow the server's log with --flower.log",
};

/// One of the read-only calls that swarmscope makes to a SuperLink.
#[derive(Clone, Copy)]
pub enum ControlCall {
    ListRuns,
    ListNodes,
    StreamLogs,
}

/// A client for a SuperLink's Control API.
#[derive(Clone)]
pub struct ControlApi(pub HttpClient);

impl ControlApi {
    pub async fn list<T: Message + Default>(
        &self,
        call: ControlCall,
        request: &impl Message,
    ) -> Result<T, String> {
        let body = self.0.whole_body(self.open(call, request).await?).await?;
        T::decode(body).map_err(|_| self.0.other_service())
    }

    pub async fn open(
        &self,
        call: ControlCall,
        request: &impl Message,
    ) -> Result<Response<Incoming>, String> {
        let path = match call {
            ControlCall::ListRuns => "/v1/control/list-runs",
            ControlCall::ListNodes => "/v1/control/list-nodes",
            ControlCall::StreamLogs => "/v1/control/stream-logs",
        };
        let body = Some(("application/protobuf", request.encode_to_vec()));
        let reply = self.0.send(Method::POST, path, body).await?;
        let (address, token) = (&self.0.endpoint.address, &self.0.endpoint.token);
        match reply.status() {
            StatusCode::OK => Ok(reply),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
                if matches!(token, TokenSource::None) =>
            {
                Err(format!(
                    "{address} requires a token; pass --flower.token-file or set FLOWER_TOKEN"
                ))
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(format!(
                "{address} refused the token from {token}; sign in again and replace it"
            )),
            StatusCode::NOT_FOUND
            | StatusCode::METHOD_NOT_ALLOWED
            | StatusCode::UNSUPPORTED_MEDIA_TYPE => Err(self.0.other_service()),
            status => {
                Err(format!("{address} answered {status} to {path}; check the SuperLink's log"))
            }
        }
    }
}
