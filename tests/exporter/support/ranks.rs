//! Ranks' files as docs/pytorch.md describes them, written without the probe.

use std::fs::File;
use std::path::Path;

use serde_json::{Value, json};

use super::write;

/// Seconds a step in data, forward, backward, optimizer, checkpoint, waiting, other and evaluation.
pub const WAITS: [f64; 8] = [0.002, 0.01, 0.01, 0.001, 0.0, 0.053, 0.001, 0.0];
pub const COMPUTES: [f64; 8] = [0.002, 0.06, 0.01, 0.001, 0.0, 0.003, 0.001, 0.0];
pub const STEPS: u64 = 40;

/// A rank of three on this machine. It lives for as long as the returned file is open. The keys of
/// `more` go into its identity and its status.
pub fn live_rank(folder: &Path, rank: u32, step: [f64; 8], more: Value) -> File {
    let with_more = |mut own: Value| {
        own.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        own.to_string().into_bytes()
    };
    let own = |name| {
        std::fs::read_to_string(format!("/proc/sys/kernel/{name}")).unwrap().trim().to_owned()
    };
    let identity = with_more(json!({
        "rank": rank, "world": 3, "hostname": own("hostname"), "boot_id": own("random/boot_id"),
        "script": "train.py", "attempt": 0, "created": 1e9, "interval": 600, "is_locked": true,
    }));
    let totals = |steps: u64| step.map(|seconds| seconds * steps as f64);
    let status = with_more(json!({"steps": STEPS, "seconds": 3600, "totals": totals(STEPS)}));
    let row = |steps: u64| {
        steps.to_le_bytes().into_iter().chain(totals(steps).map(f64::to_le_bytes).concat())
    };
    let rows: Vec<u8> = (1..=STEPS).flat_map(row).collect();
    let length = |bytes: &[u8]| (bytes.len() as u32).to_le_bytes();
    let body = [&1u64.to_le_bytes()[..], &length(&status), &length(&rows), &status, &rows].concat();
    let mut sum = flate2::Crc::new();
    sum.update(&body);
    let mut bytes =
        [b"SWSCRANK", &1u32.to_le_bytes()[..], &length(&identity), &STEPS.to_le_bytes(), &identity]
            .concat();
    bytes.resize(2048, 0);
    bytes.extend(sum.sum().to_le_bytes().into_iter().chain(body));
    bytes.resize(51200, 0);
    let draft = folder.join(format!("draft-{rank}"));
    write(&draft, bytes);
    let file = File::open(&draft).unwrap();
    file.lock().unwrap();
    std::fs::rename(draft, folder.join(format!("rank-{rank}.bin"))).unwrap();
    file
}
