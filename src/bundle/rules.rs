//! The part of `prometheus/rules/why.yml` that the table of signals and its judge decide.

use std::fmt::Write;

use super::shipped;
use crate::why::judge::{NOTABLE, factor};
use crate::why::signals::{Component, SIGNALS, Signal, causes};

pub const PATH: &str = "prometheus/rules/why.yml";
const START: &str = "      # Generated from the table of signals, down to the cost.";
const END: &str = "      # ---- Cost\n";

pub fn why() -> String {
    let file = shipped!("prometheus/rules/why.yml");
    let [start, end] =
        [START, END].map(|mark| file.find(mark).expect("a test reads the same file"));
    let signals: String = SIGNALS.iter().map(signal).collect();
    let scale = format!("Each is scaled so that {NOTABLE} is worth a mention.");
    format!("{}{START} {scale}\n{signals}{}{}", &file[..start], judge(), &file[end..])
}

fn signal(Signal { cause, name, query, .. }: &Signal) -> String {
    let part = if cause.part == Component::Gpu { "gpu" } else { "host" };
    let (cause, query) = (cause.name, query.replace('\n', "\n          "));
    format!(
        "      - record: swarmscope:compared:signal
        labels: {{cause: {cause}, signal: {name}}}
        expr: |
          swarmscope:compared:{part}_instance * on (instance) group_left ()
          {query}
"
    )
}

/// [`crate::why::judge::evidence`] in PromQL, so that alerts and dashboards agree with `why`.
fn judge() -> String {
    let [gpu, host] = [Component::Gpu, Component::Host].map(factor);
    let never_normal = causes().filter(|cause| cause.is_never_normal).map(|cause| cause.name);
    let never_normal = never_normal.collect::<Vec<_>>().join("|");
    let mut each_cause = String::new();
    for cause in causes().map(|cause| cause.name) {
        let join = "swarmscope:straggler:machine * on (run, machine) group_left (cause)";
        write!(
            each_cause,
            "{join} swarmscope:compared:evidence{{cause=\"{cause}\"}}\n            or "
        )
        .ok();
    }
    format!(
        r#"
      # The median machine among those with a participant that is on time.
      - record: swarmscope:peers:signal
        expr: |
          clamp_min(quantile by (run, cause, signal) (0.5,
            avg_over_time(swarmscope:compared:signal[10m])
            and on (run, machine) (swarmscope:participant:machine unless swarmscope:straggler:machine)
          ), 0)

      # A host's pressure cannot be set against its busy time, so it must stand out by more. Heat
      # and errors are never normal, so they need no peer to be compared with.
      - record: swarmscope:compared:evidence
        expr: |
          group by (run, machine, cause) (
            avg_over_time(swarmscope:compared:signal[10m])
            > on (run, cause, signal) group_left () (
              {NOTABLE} + {gpu} * swarmscope:peers:signal{{cause=~"gpu_.*"}}
              or {NOTABLE} + {host} * swarmscope:peers:signal
              or {NOTABLE} * group by (run, cause, signal) (swarmscope:compared:signal{{cause=~"{never_normal}"}})
            )
            and on (run, machine) swarmscope:straggler:machine
          )

      # One line for each cause, because PromQL cannot join many stragglers to many causes.
      - record: swarmscope:straggler:cause
        expr: |
          group by (run, participant, hostname, cause) (
            {each_cause}on (run, participant) label_replace(swarmscope:straggler:machine == 1, "cause", "unexplained", "", "")
            or on (run, participant) label_replace(swarmscope:straggler:machine, "cause", "unmatched", "", "")
          )

"#
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_rules_are_current() {
        crate::testing::assert_generated(PATH, &why());
        // The rules tell the two parts apart by name.
        assert!(
            causes().all(|cause| cause.name.starts_with("gpu_") == (cause.part == Component::Gpu))
        );
    }
}
