//! A Dask scheduler, over HTTP. Its own `/metrics` are left to Prometheus, which is told where they are.

#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod parse;

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use bytes::Bytes;
use hyper::{Method, StatusCode};

use crate::clock::unix_now;
use crate::config::{Endpoint, HostPort};
use crate::io::http_client::{HttpClient, Service};
use crate::model::batch::{DaskCluster, SharedBatch};
use crate::model::targets::{Announcer, Target};
use crate::supervisor::pace::wait_after;
use crate::supervisor::{Follower, Polled, SourceError};

const MIN_WAIT: Duration = Duration::from_secs(2);
const SCHEDULER: Service = Service {
    serves: "a Dask scheduler's pages",
    if_unreachable: "check that the scheduler runs at --dask.address",
    if_other: "give --dask.address the dashboard's port, usually 8787",
};

/// Follows a Dask scheduler's workers and task counts.
pub struct Dask {
    client: HttpClient,
    /// When each listed worker connected, by address.
    connected_at: HashMap<String, Option<f64>>,
    /// The last poll succeeded, so a worker that is new now has only just connected.
    was_up: bool,
    last_cost: Duration,
    batch: SharedBatch,
    announcer: Announcer,
}

impl Dask {
    pub fn new(
        endpoint: Endpoint,
        batch: SharedBatch,
        announcer: Announcer,
    ) -> Result<Self, String> {
        let client = HttpClient::new(endpoint, &SCHEDULER)?;
        Ok(Self {
            client,
            connected_at: HashMap::new(),
            was_up: false,
            last_cost: Duration::ZERO,
            batch,
            announcer,
        })
    }

    /// Fetches a page. `None` if the scheduler answers with any status but 200.
    async fn get(&self, path: &str) -> Result<Option<Bytes>, String> {
        let reply = self.client.send(Method::GET, path, None).await?;
        match reply.status() {
            StatusCode::OK => self.client.whole_body(reply).await.map(Some),
            _ => Ok(None),
        }
    }

    async fn read(&mut self) -> Result<(), String> {
        let counts = self
            .get("/json/counts.json")
            .await?
            .and_then(|json| serde_json::from_slice(&json).ok());
        let counts: parse::TaskCounts = counts.ok_or_else(|| self.client.other_service())?;
        let page = self.get("/info/main/workers.html").await?;
        let cluster = match page
            .and_then(|page| parse::workers_page(&String::from_utf8_lossy(&page)))
        {
            Some(cluster) => Some(cluster),
            // Only a fallback: while tasks run, this page fails and logs a traceback on the scheduler.
            None => self.get("/json/identity.json").await?.and_then(|json| parse::identity(&json)),
        };
        let mut cluster = cluster.ok_or_else(|| self.client.other_service())?;
        cluster.tasks = counts.tasks();
        self.note_arrivals(&mut cluster);
        self.announce(&cluster);
        self.batch.lock().set_dask(Some(cluster));
        Ok(())
    }

    fn note_arrivals(&mut self, cluster: &mut DaskCluster) {
        let (known, now) = (std::mem::take(&mut self.connected_at), self.was_up.then(unix_now));
        let mut names = HashSet::new();
        for worker in &mut cluster.workers {
            // The name is a worker's only label, so a duplicate is replaced by the address.
            if !names.insert(worker.name.clone()) {
                worker.name.clone_from(&worker.address);
            }
            worker.connected_at = known.get(&worker.address).copied().unwrap_or(now);
            self.connected_at.insert(worker.address.clone(), worker.connected_at);
        }
        self.was_up = true;
    }

    fn announce(&mut self, cluster: &DaskCluster) {
        let Endpoint { address, path, tls, .. } = &self.client.endpoint;
        let mut scheduler = Target::new("dask-scheduler", address.clone());
        scheduler
            .labels
            .extend(tls.as_ref().map(|_| ("__scheme__".to_owned(), "https".to_owned())));
        scheduler.labels.extend(
            (!path.is_empty()).then(|| ("__metrics_path__".to_owned(), format!("{path}/metrics"))),
        );
        let workers = cluster.workers.iter().filter_map(|worker| {
            let mut target = Target::new(
                "dask-worker",
                HostPort { host: worker.host.to_ascii_lowercase(), port: worker.http_port? },
            );
            target.labels.insert("worker".to_owned(), worker.name.clone());
            Some(target)
        });
        let mut targets = self.announcer.screened(workers, address.is_loopback());
        targets.insert(0, scheduler);
        self.announcer.announce(targets);
    }
}

impl Follower for Dask {
    fn poll(&mut self) -> Polled<'_> {
        Box::pin(async {
            let started = Instant::now();
            let outcome = self.read().await;
            self.last_cost = if outcome.is_ok() { started.elapsed() } else { Duration::ZERO };
            outcome.map_err(SourceError::Failed)
        })
    }

    fn interrupted(&mut self) {
        self.was_up = false;
        self.batch.lock().set_dask(None);
    }

    fn least_wait(&self) -> Duration {
        MIN_WAIT.max(wait_after(self.last_cost))
    }
}
