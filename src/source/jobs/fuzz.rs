//! Fuzzes the names of cgroups, and the small files about jobs.

use super::names::{CgroupRole, classify};
use super::search::FoundJobs;
use super::{identity, membership, prolog};
use crate::format::cgroup;

pub fn run(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let names: Vec<_> = text.split(['/', '\n']).collect();
    for pair in names.windows(2) {
        if let CgroupRole::Job(kind) = classify(pair[0], pair[1]) {
            assert!(!kind.id(pair[1], 1).is_empty());
        }
    }
    assert!(membership::places(&text).all(|(_, place)| place.is_relative()));
    assert_eq!(membership::job_of(&text, &FoundJobs::default()), None);
    for cores in [cgroup::count_cpus(&text), cgroup::cores_of_cpu_max(&text)] {
        assert!(cores.is_none_or(f64::is_finite));
    }
    cgroup::number(&text);
    cgroup::keyed(&text, "oom_kill");
    identity::number_in_title(&text);
    prolog::parse(String::new(), &text);
}
