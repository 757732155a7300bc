//! Fuzzes a rank's file, and the verdict on a job made of two copies of it.

use std::sync::Arc;

use super::file::{HEAD_BYTES, RankFileHeader};
use super::signal_traceback;
use crate::metrics::Budget;
use crate::metrics::check::assert_scrapable;
use crate::model::ranks::{self, Job, Life, Rank};

pub fn run(data: &[u8]) {
    signal_traceback::parse(&String::from_utf8_lossy(data), "/lib");
    let Ok(head) = RankFileHeader::parse(data) else { return };
    let slots = [HEAD_BYTES, head.offsets()[1]].map(|at| data.get(at..).unwrap_or_default());
    let (status, rows) = slots.into_iter().find_map(|slot| head.report(slot)).unwrap_or_default();
    let first = Rank {
        identity: head.identity.clone().into(),
        status: Arc::new(status),
        rows: rows.into(),
        ..Rank::default()
    };
    let mut other = head.identity;
    other.rank += 1;
    let second = Rank { identity: other.into(), life: Life::Vanished, ..first.clone() };
    let job = Job::new("run".into(), vec![first, second], Vec::new());
    let mut out = Budget::new(1000);
    ranks::export("run", &job.judge(1.0), &mut out);
    assert_scrapable(out.samples.into());
}
