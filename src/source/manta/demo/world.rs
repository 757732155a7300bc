//! The state of the demo's manager.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::sync::broadcast;

use crate::clock::unix_now;
use crate::source::manta::wire::{ResultPiece, Swarm, TaskStatus, swarm, task_status, timestamp};

pub const CLUSTER: &str = "demo";
pub const NODES: [&str; 4] = ["demo-node-1", "demo-node-2", "demo-node-3", "demo-node-4"];
pub const TRAIN: &str = "train";
pub const AGGREGATE: &str = "aggregate";
const KEPT_SWARMS: usize = 3;

/// One demo swarm, with its task statuses and results so far.
pub struct DemoSwarm {
    pub swarm: Swarm,
    pub statuses: Vec<TaskStatus>,
    pub results: Vec<ResultPiece>,
    pub live: broadcast::Sender<ResultPiece>,
}

/// The newest swarm is the last, and is the one that the job writes to.
pub struct World(pub Mutex<VecDeque<DemoSwarm>>);

impl World {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn begin_swarm(&self, name: String, rounds: u32) {
        let swarm = Swarm {
            swarm_id: format!("{:08x}-demo", fastrand::u32(..)),
            cluster_id: CLUSTER.to_owned(),
            name,
            last_start: Some(timestamp(unix_now())),
            state: swarm::State::Active.into(),
            max_iteration: rounds,
            ..Swarm::default()
        };
        let mut records = self.0.lock();
        if records.len() == KEPT_SWARMS {
            records.pop_front();
        }
        let live = broadcast::Sender::new(64);
        records.push_back(DemoSwarm { swarm, statuses: Vec::new(), results: Vec::new(), live });
    }

    fn change(&self, change: impl FnOnce(&mut DemoSwarm)) {
        self.0.lock().back_mut().map(change);
    }

    pub fn end_swarm(&self) {
        self.change(|DemoSwarm { swarm, .. }| {
            swarm.set_state(swarm::State::Stopped);
            swarm.set_reason(swarm::Reason::Completed);
            swarm.last_stop = Some(timestamp(unix_now()));
        });
    }

    pub fn begin_round(&self, round: u32) {
        self.change(|record| record.swarm.iteration = round);
    }

    pub fn begin_task(&self, task: &str, node: &str) {
        self.add_status(task, node, task_status::State::Running);
    }

    pub fn end_task(&self, task: &str, node: &str) {
        self.add_status(task, node, task_status::State::Completed);
    }

    fn add_status(&self, task: &str, node: &str, state: task_status::State) {
        self.change(|record| {
            record.statuses.push(TaskStatus {
                task_id: task.to_owned(),
                node_id: node.to_owned(),
                iteration: record.swarm.iteration,
                circular: 0,
                state: state.into(),
                updated_at: Some(timestamp(unix_now())),
            });
        });
    }

    pub fn write_result(&self, task: &str, node: &str, values: &[(&str, f64)]) {
        let data = pack(values).expect("writing to a Vec cannot fail");
        self.change(|record| {
            let iteration = record.swarm.iteration;
            let piece =
                ResultPiece { node_id: node.to_owned(), task_id: task.to_owned(), iteration, data };
            record.results.push(piece.clone());
            // Fails only when nobody is listening.
            record.live.send(piece).ok();
        });
    }
}

fn pack(values: &[(&str, f64)]) -> Result<Vec<u8>, rmp::encode::ValueWriteError> {
    let mut data = Vec::new();
    rmp::encode::write_map_len(&mut data, values.len() as u32)?;
    for (key, value) in values {
        rmp::encode::write_str(&mut data, key)?;
        rmp::encode::write_f64(&mut data, *value)?;
    }
    Ok(data)
}
