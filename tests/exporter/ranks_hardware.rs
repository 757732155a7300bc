//! `exec` ties a hardware fault to the job's end, on the stand-in NVML.

use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::ranks::{NOTE_RUN, account};
use crate::support::nvml::Nvml;
use crate::support::ranks::{WAITS, rank_in_format};
use crate::support::{eventually, text, write};

const GPUS: &str = "count = 3\n";

/// Rank N is on GPU N. The fault comes while they live, and then rank 1 raises the error.
fn first_finding(fault_before: &str, fault: &str, error: &str) -> Value {
    let (nvml, folder) = (Nvml::new(&format!("{GPUS}{fault_before}")), tempdir().unwrap());
    let run = folder.path().join("job");
    let start = |rank, mut more: Value| {
        more["gpu"] =
            json!({"index": 0, "uuid": format!("GPU-fa4e0000-0000-4000-8000-00000000000{rank}")});
        rank_in_format(2, &run, rank, WAITS, more)
    };
    let ranks = [0, 1, 2].map(|rank| start(rank, json!({})));
    let script = format!("{NOTE_RUN}; until [ -e end ]; do sleep 0.05; done; exit 1");
    let flags = ["exec", "--ranks.dir", text(folder.path()), "--", "/bin/sh", "-c", &script];
    let mut exec =
        nvml.command(&flags).env("PATH", "/usr/bin:/bin").stderr(Stdio::null()).spawn().unwrap();
    let wait_for = |kind: &str, part: &str| {
        let has_it = |entry: std::fs::DirEntry| {
            entry.file_name().to_str().unwrap().starts_with(kind)
                && std::fs::read_to_string(entry.path()).unwrap().contains(part)
        };
        eventually(
            || format!("a file of {kind}"),
            || run.read_dir().unwrap().flatten().any(has_it).then_some(()),
        );
    };
    wait_for("machine-", "");
    nvml.set(&format!("{GPUS}{fault_before}{fault}"));
    if !fault.is_empty() {
        wait_for("exits-", "is_hardware");
    }
    drop(ranks);
    let reset =
        json!({"ending": "failed", "error": "DistBackendError: NCCL error: remote process exited"});
    for rank in 0..3 {
        start(
            rank,
            if rank == 1 { json!({"ending": "failed", "error": error}) } else { reset.clone() },
        );
    }
    write(folder.path().join("end"), "");
    assert_eq!(exec.wait().unwrap().code(), Some(1));
    account(folder.path(), &[])["findings"][0].take()
}

#[track_caller]
fn assert_found(finding: &Value, cause: &str, rank: &str, words: &str) {
    assert_eq!(
        json!([finding["cause"], finding["participants"]]),
        json!([cause, [rank]]),
        "{finding}"
    );
    assert!(finding["detail"].as_str().unwrap().contains(words), "{finding}");
}

const CUDA_ERROR: &str = "RuntimeError: CUDA error: unspecified launch failure";

#[test]
fn a_fault_of_a_ranks_gpu_at_that_time_is_the_cause_of_its_death() {
    assert_found(
        &first_finding("", "[gpu 1]\nxid = 79\n", CUDA_ERROR),
        "hardware",
        "1",
        "fell off the bus",
    );
}

#[test]
fn a_programs_own_xid_an_old_fault_and_an_error_of_the_script_are_not_the_hardware() {
    assert_found(
        &first_finding("", "[gpu 1]\nxid = 31\n", CUDA_ERROR),
        "exception",
        "1",
        "illegal memory access",
    );
    assert_found(
        &first_finding("[gpu 1]\nxid = 79\n", "", CUDA_ERROR),
        "exception",
        "1",
        "launch failure",
    );
    assert_found(
        &first_finding("", "[gpu 1]\nxid = 79\n", "KeyError: 'labels'"),
        "exception",
        "1",
        "KeyError",
    );
}
