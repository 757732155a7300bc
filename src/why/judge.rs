//! Which signals set a slow machine apart from its peers. No I/O.

use std::collections::BTreeMap;

use super::signals::{Component, MachineCause, SIGNALS, Signal};
use crate::model::runs::median;

/// A signal must be above this, however quiet the peers are.
pub const NOTABLE: f64 = 0.1;

/// A machine's signals, by `cause/signal`. One that could not be read is absent.
pub type Readings = BTreeMap<String, f64>;

pub fn key(cause: &str, signal: &str) -> String {
    format!("{cause}/{signal}")
}

/// The multiple of the peers' median that a signal must also exceed. It is higher for a host, whose
/// pressure cannot be normalised by busy time as a GPU's throttling can.
pub fn factor(part: Component) -> f64 {
    match part {
        Component::Gpu => 1.5,
        Component::Host => 3.0,
    }
}

/// The causes that `slow` shows and its peers do not. That is evidence, not proof.
pub fn evidence(slow: &Readings, peers: &[&Readings]) -> Vec<&'static MachineCause> {
    let stands_out = |signal: &&Signal| {
        let (key, cause) = (key(signal.cause.name, signal.name), signal.cause);
        let mut theirs: Vec<_> = peers.iter().filter_map(|peer| peer.get(&key).copied()).collect();
        theirs.sort_by(f64::total_cmp);
        let usual = median(&theirs).or(cause.is_never_normal.then_some(0.0));
        let threshold = usual.map(|usual| NOTABLE + factor(cause.part) * usual.max(0.0));
        slow.get(&key).zip(threshold).is_some_and(|(&own, threshold)| own > threshold)
    };
    let mut causes: Vec<_> = SIGNALS.iter().filter(stands_out).map(|signal| signal.cause).collect();
    causes.dedup();
    causes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(signal: &str, own: f64, peers: &[f64]) -> Vec<&'static str> {
        let reading = |&value: &f64| Readings::from([(signal.to_owned(), value)]);
        let peers: Vec<_> = peers.iter().map(reading).collect();
        evidence(&reading(&own), &Vec::from_iter(&peers)).iter().map(|cause| cause.name).collect()
    }

    #[test]
    fn a_signal_is_evidence_only_well_above_the_median_peer() {
        assert_eq!(judged("gpu_power_cap/time", 0.9, &[0.5, 0.5, 0.9]), ["gpu_power_cap"]);
        assert!(judged("gpu_power_cap/time", 0.8, &[0.5, 0.5, 0.0]).is_empty());
        assert!(judged("cpu_pressure/waiting", 0.6, &[0.2]).is_empty());
        assert_eq!(judged("cpu_pressure/waiting", 0.8, &[0.2]), ["cpu_pressure"]);
        assert!(judged("cpu_pressure/waiting", 0.05, &[-1.0]).is_empty());
    }

    #[test]
    fn without_a_peer_only_heat_and_errors_count() {
        let alone = |signal: &Signal| judged(&key(signal.cause.name, signal.name), 1.0, &[]);
        let named: Vec<_> = SIGNALS.iter().flat_map(alone).collect();
        assert_eq!(named, ["gpu_thermal", "gpu_thermal", "gpu_errors"]);
    }
}
