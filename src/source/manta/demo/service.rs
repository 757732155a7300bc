//! The demo's world behind Manta's gRPC services.

use std::sync::Arc;

use tokio_stream::StreamExt;
use tokio_stream::wrappers::BroadcastStream;
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Status};

use super::world::{AGGREGATE, CLUSTER, DemoSwarm, NODES, TRAIN, World};
use crate::source::manta::wire::cluster_management_server::ClusterManagement;
use crate::source::manta::wire::swarm_management_server::SwarmManagement;
use crate::source::manta::wire::{
    Empty, ErrorsRequest, Id, Ids, Node, ResultPiece, ResultsRequest, Swarm, TagSizes, Task,
    TaskError, TaskStatus, node,
};

const TAG: &str = "metrics";

type GrpcReply<T> = Result<Response<T>, Status>;
type Rows<T> = GrpcReply<BoxStream<T>>;

/// Answers Manta's gRPC calls from the demo's world.
pub struct Manager(pub Arc<World>);

fn rows<T: Send + 'static>(rows: Vec<T>) -> Rows<T> {
    Ok(Response::new(Box::pin(tokio_stream::iter(rows).map(Ok))))
}

impl Manager {
    fn read<T>(&self, swarm: &str, read: impl FnOnce(&DemoSwarm) -> T) -> Result<T, Status> {
        let records = self.0.0.lock();
        let record = records.iter().find(|record| record.swarm.swarm_id == swarm);
        record.map(read).ok_or_else(|| Status::not_found("no such swarm"))
    }

    fn read_tag<T>(
        &self,
        request: &ResultsRequest,
        read: impl FnOnce(&DemoSwarm) -> T,
    ) -> Result<T, Status> {
        match request.tag == TAG {
            true => self.read(&request.swarm_id, read),
            false => Err(Status::not_found("no such tag")),
        }
    }
}

#[tonic::async_trait]
impl SwarmManagement for Manager {
    async fn stream_swarms(&self, _: Request<Empty>) -> Rows<Swarm> {
        rows(self.0.0.lock().iter().map(|record| record.swarm.clone()).collect())
    }

    async fn stream_swarm_tasks(&self, _: Request<Id>) -> Rows<Task> {
        rows(
            [TRAIN, AGGREGATE].map(|name| Task { task_id: name.into(), alias: name.into() }).into(),
        )
    }

    async fn stream_swarm_task_statuses(&self, request: Request<Id>) -> Rows<TaskStatus> {
        rows(self.read(&request.get_ref().id, |record| record.statuses.clone())?)
    }

    async fn list_result_tags(&self, request: Request<Id>) -> GrpcReply<TagSizes> {
        let size = |record: &DemoSwarm| record.results.iter().map(|piece| piece.data.len()).sum();
        let bytes: usize = self.read(&request.get_ref().id, size)?;
        let stored = (bytes > 0).then(|| (TAG.to_owned(), bytes as f32 / 1e9));
        Ok(Response::new(TagSizes { gigabytes: stored.into_iter().collect() }))
    }

    async fn select_results(&self, request: Request<ResultsRequest>) -> Rows<ResultPiece> {
        rows(self.read_tag(request.get_ref(), |record| record.results.clone())?)
    }

    async fn stream_results(&self, request: Request<ResultsRequest>) -> Rows<ResultPiece> {
        let live = BroadcastStream::new(
            self.read_tag(request.get_ref(), |record| record.live.subscribe())?,
        );
        Ok(Response::new(Box::pin(
            live.map(|piece| piece.map_err(|_| Status::data_loss("fell behind"))),
        )))
    }
}

#[tonic::async_trait]
impl ClusterManagement for Manager {
    async fn list_cluster_ids(&self, _: Request<Empty>) -> GrpcReply<Ids> {
        Ok(Response::new(Ids { ids: vec![CLUSTER.to_owned()] }))
    }

    async fn list_available_node_ids(&self, _: Request<Id>) -> GrpcReply<Ids> {
        Ok(Response::new(Ids { ids: NODES.map(str::to_owned).into() }))
    }

    /// The nodes all run on this machine, and report no hardware figures of their own.
    async fn stream_nodes(&self, _: Request<Id>) -> Rows<Node> {
        let platform =
            Some(node::Platform { hostname: sysinfo::System::host_name().unwrap_or_default() });
        rows(
            NODES
                .map(|id| Node {
                    node_id: id.into(),
                    platform: platform.clone(),
                    ..Node::default()
                })
                .into(),
        )
    }

    async fn collect_errors(&self, _: Request<ErrorsRequest>) -> Rows<TaskError> {
        rows(Vec::new())
    }
}
