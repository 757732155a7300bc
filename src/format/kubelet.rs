//! Which container was given which device, from the kubelet's socket or from a relay's copy.

use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::time::Duration;

use prost::Message;
use tonic::transport::Endpoint;

pub use self::api::PodList;
use self::api::pod_resources_lister_client::PodResourcesListerClient;

mod api {
    tonic::include_proto!("v1");
}

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// A relay rewrites its copy every few seconds, so a copy older than this is stale.
const MAX_COPY_AGE: Duration = Duration::from_secs(60);

/// Lists the pods and their devices. A call to the socket blocks for at most [`REQUEST_TIMEOUT`].
pub fn list_pods(path: &Path) -> io::Result<PodList> {
    let found = path.metadata()?;
    if found.file_type().is_socket() {
        return ask(path);
    }
    if !found.is_file() {
        return Err(io::Error::other("it is neither a socket nor a file"));
    }
    if found.modified()?.elapsed().is_ok_and(|age| age > MAX_COPY_AGE) {
        return Err(io::Error::other("the relay has stopped updating it"));
    }
    PodList::decode(&*std::fs::read(path)?).map_err(io::Error::other)
}

/// Connects afresh each time, since a kubelet that restarts makes a new socket.
fn ask(socket: &Path) -> io::Result<PodList> {
    let call = async {
        let endpoint = Endpoint::from_shared(format!("unix://{}", socket.display()));
        let channel = endpoint.map_err(io::Error::other)?.connect().await.map_err(root_cause)?;
        let answer = PodResourcesListerClient::new(channel).list(api::ListRequest {}).await;
        Ok(answer.map_err(|status| io::Error::other(status.message()))?.into_inner())
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async { tokio::time::timeout(REQUEST_TIMEOUT, call).await? })
}

/// tonic's own message is only "transport error".
fn root_cause(error: tonic::transport::Error) -> io::Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |one| one.source());
    io::Error::other(causes.last().map(ToString::to_string).unwrap_or_default())
}
