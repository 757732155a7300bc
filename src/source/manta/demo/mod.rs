//! A small Manta manager for `swarmscope demo`, whose nodes really train a model.

mod job;
mod model;
mod service;
mod world;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

use self::service::Manager;
use self::world::World;
use super::wire::cluster_management_server::ClusterManagementServer;
use super::wire::swarm_management_server::SwarmManagementServer;

/// Starts the manager and its job in the background, and returns its port on loopback.
pub fn start() -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let port = listener.local_addr()?.port();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let incoming = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;

    let world = Arc::new(World::new());
    let server = Server::builder()
        .add_service(SwarmManagementServer::new(Manager(world.clone())))
        .add_service(ClusterManagementServer::new(Manager(world.clone())));
    runtime.spawn(job::run_forever(world));
    std::thread::Builder::new().name("demo".into()).spawn(move || {
        let incoming = TcpIncoming::from(incoming).with_nodelay(Some(true));
        if let Err(error) = runtime.block_on(server.serve_with_incoming(incoming)) {
            tracing::error!("the demo's manager stopped: {error}");
        }
    })?;
    Ok(port)
}
