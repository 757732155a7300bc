//! Ranks' files as docs/probe.md describes them, written without the probe.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::time::SystemTime;

use serde_json::{Value, json};

use super::write;

/// Seconds a step in data, forward, backward, optimizer, checkpoint, waiting, other and evaluation.
pub const WAITS: [f64; 8] = [0.002, 0.01, 0.01, 0.001, 0.0, 0.053, 0.001, 0.0];
pub const COMPUTES: [f64; 8] = [0.002, 0.06, 0.01, 0.001, 0.0, 0.003, 0.001, 0.0];
pub const STEPS: u64 = 40;

const PHASES: [&str; 8] =
    ["data", "forward", "backward", "optimizer", "checkpoint", "waiting", "other", "evaluation"];
/// A slot's size in each format, from format 1.
const SLOT_BYTES: [usize; 2] = [24576, 57344];
const HEAD_BYTES: usize = 2048;

/// A rank of three on this machine, in format 1. It lives for as long as the returned file is open.
/// The keys of `more` go into its identity and its status.
pub fn live_rank(folder: &Path, rank: u32, step: [f64; 8], more: Value) -> File {
    rank_in_format(1, folder, rank, step, more)
}

/// Format 2 names its measures. Here they come backward, after one that no reader knows.
pub fn rank_in_format(
    format: usize,
    folder: &Path,
    rank: u32,
    step: [f64; 8],
    more: Value,
) -> File {
    let draft = folder.join(format!("draft-{rank}"));
    write(&draft, "");
    let file = File::options().write(true).open(&draft).unwrap();
    let with_more = |mut own: Value| {
        own.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        own.to_string().into_bytes()
    };
    let own = |name| {
        std::fs::read_to_string(format!("/proc/sys/kernel/{name}")).unwrap().trim().to_owned()
    };
    let mut identity = json!({
        "rank": rank, "world": 3, "hostname": own("hostname"), "boot_id": own("random/boot_id"),
        "script": "train.py", "attempt": 0, "created": 1e9, "interval": 600, "is_locked": true,
    });
    let totals = |steps: u64| step.map(|seconds| seconds * steps as f64);
    let mut status = json!({"steps": STEPS, "seconds": 3600, "totals": totals(STEPS)});
    if format == 2 {
        identity["measures"] =
            ["from_the_future"].into_iter().chain(PHASES.into_iter().rev()).collect();
        identity["inode"] = file.metadata().unwrap().ino().into();
        identity["token"] = format!("token-{rank}").into();
        status["totals"] =
            PHASES.into_iter().zip(totals(STEPS)).chain([("from_the_future", 1.0)]).collect();
    }
    let row = |steps: u64| {
        let mut figures = totals(steps).to_vec();
        if format == 2 {
            figures.push(-1.0);
            figures.reverse();
        }
        steps.to_le_bytes().into_iter().chain(figures.into_iter().flat_map(f64::to_le_bytes))
    };
    let (identity, status) = (with_more(identity), with_more(status));
    let rows: Vec<u8> = (1..=STEPS).flat_map(row).collect();
    let length = |bytes: &[u8]| (bytes.len() as u32).to_le_bytes();
    let body = [&1u64.to_le_bytes()[..], &length(&status), &length(&rows), &status, &rows].concat();
    let version = (format as u32).to_le_bytes();
    let mut bytes =
        [b"SWSCRANK", &version[..], &length(&identity), &STEPS.to_le_bytes(), &identity].concat();
    bytes.resize(HEAD_BYTES, 0);
    bytes.extend(with_checksum(&body));
    bytes.resize(HEAD_BYTES + 2 * SLOT_BYTES[format - 1], 0);
    file.write_all_at(&bytes, 0).unwrap();
    file.lock().unwrap();
    std::fs::rename(draft, folder.join(format!("rank-{rank}.bin"))).unwrap();
    file
}

fn with_checksum(body: &[u8]) -> Vec<u8> {
    let mut sum = flate2::Crc::new();
    sum.update(body);
    [&sum.sum().to_le_bytes(), body].concat()
}

/// Has a rank of format 2 repeat its report, and sets its file's time as a clock that is off would.
pub fn report_again(path: &Path, number: u64, time: SystemTime) {
    let slot = &std::fs::read(path).unwrap()[HEAD_BYTES..];
    let length = |at: usize| u32::from_le_bytes(slot[at..at + 4].try_into().unwrap()) as usize;
    let body = [&number.to_le_bytes(), &slot[12..20 + length(12) + length(16)]].concat();
    let file = File::options().write(true).open(path).unwrap();
    file.write_all_at(&with_checksum(&body), (HEAD_BYTES + SLOT_BYTES[1]) as u64).unwrap();
    file.set_modified(time).unwrap();
}
