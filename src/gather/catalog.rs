//! Every declared family, for the tests that check docs, dashboards and rules against them.

use crate::metrics::{Family, SKIP_FAMILIES};
use crate::model::{batch, faults, ranks, runs};
use crate::source::{gpu, host, machine};
use crate::supervisor;

pub fn sections() -> Vec<(&'static str, Vec<&'static Family>)> {
    vec![
        ("Training runs", runs::families::ALL.to_vec()),
        ("PyTorch ranks", ranks::families::ALL.to_vec()),
        ("Dask and HTCondor", batch::families::ALL.to_vec()),
        ("GPUs", gpu::families::ALL.to_vec()),
        #[cfg(unix)]
        ("Jobs", crate::source::jobs::families::ALL.to_vec()),
        (
            "dcgm-exporter's names and units, with `--gpu.dcgm-names`",
            gpu::dcgm::families::ALL.to_vec(),
        ),
        ("Host", [&host::families(), machine::ALL].concat()),
        ("Hardware faults", faults::ALL.to_vec()),
        ("swarmscope itself", [supervisor::health::ALL, SKIP_FAMILIES].concat()),
    ]
}

pub fn all_families() -> Vec<&'static Family> {
    sections().into_iter().flat_map(|(_, families)| families).collect()
}
