//! The dashboards. `UPDATE=1 cargo test --lib` writes them to `grafana/dashboards`.

mod batch;
mod ganglia;
mod gpus;
mod host;
mod jobs;
mod participants;
mod queries;
mod ranks;
mod ray;
mod reports;
mod run;

use super::grafana::Dashboard;

pub fn all() -> Vec<Dashboard> {
    vec![
        run::dashboard(),
        ray::dashboard(),
        ganglia::dashboard(),
        host::dashboard(),
        gpus::dashboard(),
        batch::dashboard(),
        jobs::dashboard(),
    ]
}

#[cfg(test)]
mod tests;
