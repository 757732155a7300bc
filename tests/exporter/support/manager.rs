//! A scriptable Manta manager, for the faults that the Python stand-in does not have.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use prost_types::Timestamp;
use rmpv::Value;
use tokio::runtime::Runtime;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::codegen::BoxStream;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Server, ServerTlsConfig};
use tonic::{Code, Request, Response, Status};

use self::wire::cluster_management_server::{ClusterManagement, ClusterManagementServer};
use self::wire::swarm_management_server::{SwarmManagement, SwarmManagementServer};
use self::wire::user_management_server::{UserManagement, UserManagementServer};
use self::wire::{
    Empty, ErrorsRequest, Id, Ids, Jwt, Node, ResultPiece, ResultsRequest, Swarm, TagSizes, Task,
    TaskError, TaskStatus, swarm, task_status,
};
use super::exporter::{Exporter, swarmscope};

#[allow(dead_code)]
pub mod wire {
    tonic::include_proto!("core.user_services");

    impl std::fmt::Debug for Jwt {
        fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
            out.write_str(&self.token)
        }
    }
}

pub const SWARM: &str = "000000000000000a000000000000000b";
pub const TOKEN: &str = "first-secret-token";

#[derive(Default)]
pub struct World {
    /// The accepted tokens. RefreshUserToken gives the last.
    pub tokens: Vec<String>,
    pub swarms: Vec<Swarm>,
    /// The swarm that the statuses and results belong to.
    pub current: String,
    pub lists_without_end: bool,
    pub statuses: Vec<TaskStatus>,
    pub results: Vec<(String, ResultPiece)>,
    pub tag_gigabytes: BTreeMap<String, f32>,
    pub nodes: Vec<Node>,
    pub departed: Vec<String>,
    pub errors: Vec<TaskError>,
    /// Calls whose name starts with the key fail with the code.
    pub refusals: BTreeMap<&'static str, Code>,
    /// Each call's name, tag and token.
    pub calls: Vec<String>,
    pub listeners: Vec<(String, UnboundedSender<ResultPiece>)>,
}

pub fn at(seconds: i64) -> Option<Timestamp> {
    Some(Timestamp { seconds: 1_700_000_000 + seconds, nanos: 0 })
}

pub fn pack(pairs: &[(&str, Value)]) -> Vec<u8> {
    let map = Value::Map(pairs.iter().map(|(key, value)| ((*key).into(), value.clone())).collect());
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, &map).unwrap();
    bytes
}

impl World {
    pub fn write(&mut self, tag: &str, iteration: u32, node: &str, data: Vec<u8>) {
        let piece = ResultPiece { node_id: node.into(), task_id: "t1".into(), iteration, data };
        for (_, listener) in self.listeners.iter().filter(|(wanted, _)| wanted == tag) {
            listener.send(piece.clone()).ok();
        }
        self.results.push((tag.into(), piece));
    }

    pub fn report(&mut self, round: u32, node: &str, loss: f64) {
        self.write("metrics", round, node, pack(&[("loss", loss.into())]));
    }

    pub fn set_status(
        &mut self,
        iteration: u32,
        node: &str,
        state: task_status::State,
        seconds: i64,
    ) {
        self.statuses.retain(|old| (old.iteration, &*old.node_id) != (iteration, node));
        let (task_id, node_id, state) = ("t1".into(), node.into(), state.into());
        self.statuses.push(TaskStatus {
            task_id,
            node_id,
            iteration,
            circular: 0,
            state,
            updated_at: at(seconds),
        });
        self.swarms[0].iteration = self.swarms[0].iteration.max(iteration);
    }

    pub fn calls_with(&self, part: &str) -> usize {
        self.calls.iter().filter(|call| call.contains(part)).count()
    }
}

pub struct Manager {
    pub port: u16,
    world: Service,
    tls: Option<ServerTlsConfig>,
    runtime: Option<Runtime>,
}

impl Manager {
    /// One active swarm with no results.
    pub fn start(tls: Option<ServerTlsConfig>) -> Self {
        let swarm = Swarm {
            swarm_id: SWARM.into(),
            cluster_id: "cluster".into(),
            name: "mnist".into(),
            state: swarm::State::Active.into(),
            last_start: at(0),
            ..Swarm::default()
        };
        let world = World {
            tokens: vec![TOKEN.into()],
            swarms: vec![swarm],
            current: SWARM.into(),
            ..World::default()
        };
        let mut manager =
            Self { port: 0, world: Service(Arc::new(Mutex::new(world))), tls, runtime: None };
        manager.resume();
        manager
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.0.lock().unwrap()
    }

    /// Drops every connection, as a crash would.
    pub fn stop(&mut self) {
        self.runtime = None;
    }

    pub fn resume(&mut self) {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let entered = runtime.enter();
        let incoming =
            TcpIncoming::bind(([127, 0, 0, 1], self.port).into()).unwrap().with_nodelay(Some(true));
        self.port = incoming.local_addr().unwrap().port();
        let mut server = match self.tls.clone() {
            Some(tls) => Server::builder().tls_config(tls).unwrap(),
            None => Server::builder(),
        };
        let router = server
            .add_service(SwarmManagementServer::new(self.world.clone()))
            .add_service(ClusterManagementServer::new(self.world.clone()))
            .add_service(UserManagementServer::new(self.world.clone()));
        runtime.spawn(router.serve_with_incoming(incoming));
        drop(entered);
        self.runtime = Some(runtime);
    }

    /// A command for this manager, with no token.
    pub fn command(&self, args: &[&str]) -> std::process::Command {
        let mut command = swarmscope(args);
        command.args(["--no-collector.gpu", "--no-collector.host"]);
        command.arg(format!("--manta.address=localhost:{}", self.port));
        command
    }

    /// Returns once the history has been read.
    pub fn exporter(&self, args: &[&str]) -> Exporter {
        let exporter = Exporter::start(self.command(args).env("MANTA_TOKEN", TOKEN));
        exporter.wait_for("swarmscope_source_up source=manta", 1.0);
        exporter
    }

    pub fn wait_for_polls(&self, polls: usize) {
        let target = self.world().calls_with("swarms/list") + polls;
        super::eventually(
            || "polls".into(),
            || (self.world().calls_with("swarms/list") > target).then_some(()),
        );
    }
}

#[derive(Clone)]
struct Service(Arc<Mutex<World>>);

type Reply<T> = Result<Response<T>, Status>;
type Rows<T> = Reply<BoxStream<T>>;

fn rows<T: Send + 'static>(rows: Vec<T>) -> Rows<T> {
    Ok(Response::new(Box::pin(tokio_stream::iter(rows).map(Ok))))
}

impl Service {
    fn admit<T>(&self, call: &str, request: &Request<T>) -> Result<MutexGuard<'_, World>, Status> {
        let mut world = self.0.lock().unwrap();
        let token =
            request.metadata().get("authorization").map_or("", |token| token.to_str().unwrap());
        world.calls.push(format!("{call} {token}"));
        if !world.tokens.iter().any(|accepted| accepted == token) {
            return Err(Status::unauthenticated(format!("bad token {token}")));
        }
        match world.refusals.iter().find(|(start, _)| call.starts_with(**start)) {
            Some((_, &code)) => Err(Status::new(code, format!("refused for {token}"))),
            None => Ok(world),
        }
    }
}

#[tonic::async_trait]
impl SwarmManagement for Service {
    async fn stream_swarms(&self, request: Request<Empty>) -> Rows<Swarm> {
        let world = self.admit("swarms/list", &request)?;
        let count = if world.lists_without_end { usize::MAX } else { world.swarms.len() };
        let swarms = world.swarms.clone().into_iter().cycle().take(count);
        Ok(Response::new(Box::pin(tokio_stream::iter(swarms).map(Ok))))
    }

    async fn stream_swarm_tasks(&self, request: Request<Id>) -> Rows<Task> {
        drop(self.admit("swarms/tasks", &request)?);
        rows(vec![Task { task_id: "t1".into(), alias: "worker".into() }])
    }

    async fn stream_swarm_task_statuses(&self, request: Request<Id>) -> Rows<TaskStatus> {
        let world = self.admit("swarms/statuses", &request)?;
        rows(if request.get_ref().id == world.current {
            world.statuses.clone()
        } else {
            Vec::new()
        })
    }

    async fn list_result_tags(&self, request: Request<Id>) -> Reply<TagSizes> {
        let gigabytes =
            self.admit("swarms/tags", &request)?.tag_gigabytes.clone().into_iter().collect();
        Ok(Response::new(TagSizes { gigabytes }))
    }

    async fn select_results(&self, request: Request<ResultsRequest>) -> Rows<ResultPiece> {
        let ResultsRequest { swarm_id, tag } = request.get_ref();
        let world = self.admit(&format!("swarms/history {tag}"), &request)?;
        let own = world.results.iter().filter(|(own, _)| own == tag && *swarm_id == world.current);
        rows(own.map(|(_, piece)| piece.clone()).collect())
    }

    async fn stream_results(&self, request: Request<ResultsRequest>) -> Rows<ResultPiece> {
        let (tag, (sender, pieces)) = (&request.get_ref().tag, unbounded_channel());
        self.admit(&format!("swarms/live {tag}"), &request)?.listeners.push((tag.clone(), sender));
        Ok(Response::new(Box::pin(UnboundedReceiverStream::new(pieces).map(Ok))))
    }
}

#[tonic::async_trait]
impl ClusterManagement for Service {
    async fn list_cluster_ids(&self, request: Request<Empty>) -> Reply<Ids> {
        drop(self.admit("clusters/list", &request)?);
        Ok(Response::new(Ids { ids: vec!["cluster".into()] }))
    }

    async fn list_available_node_ids(&self, request: Request<Id>) -> Reply<Ids> {
        let world = self.admit("clusters/available", &request)?;
        let ids = world.nodes.iter().map(|node| node.node_id.clone());
        Ok(Response::new(Ids { ids: ids.filter(|id| !world.departed.contains(id)).collect() }))
    }

    async fn stream_nodes(&self, request: Request<Id>) -> Rows<Node> {
        rows(self.admit("clusters/nodes", &request)?.nodes.clone())
    }

    async fn collect_errors(&self, request: Request<ErrorsRequest>) -> Rows<TaskError> {
        rows(self.admit("clusters/errors", &request)?.errors.clone())
    }
}

#[tonic::async_trait]
impl UserManagement for Service {
    async fn refresh_user_token(&self, request: Request<Empty>) -> Reply<Jwt> {
        let token = self.admit("users/refresh", &request)?.tokens.last().unwrap().clone();
        Ok(Response::new(Jwt { token }))
    }
}
