//! Fuzzes the list of CPUs.

use super::choose_cpus;

pub fn run(data: &[u8]) {
    let allowed = [0, 1, 2, 3, 8];
    let chosen = choose_cpus(Some(&String::from_utf8_lossy(data)), None, &allowed);
    assert!(chosen.ok().flatten().unwrap_or_default().iter().all(|cpu| allowed.contains(cpu)));
}
