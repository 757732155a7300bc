//! Any bytes as a rank's file, judged beside a copy of themselves.

use std::sync::Arc;

use super::file::{self, HEAD_BYTES};
use crate::metrics::Budget;
use crate::metrics::check::assert_scrapable;
use crate::model::ranks::{self, Identity, Job, Life, Rank};

pub fn run(data: &[u8]) {
    let Ok((identity, _)) = file::identity(data) else { return };
    let (status, rows) =
        file::report(data.get(HEAD_BYTES..).unwrap_or_default()).unwrap_or_default();
    let (status, rows) = (Arc::new(status), Arc::<[_]>::from(rows));
    let rank = |identity: Identity, life| Rank {
        identity: identity.into(),
        status: status.clone(),
        rows: rows.clone(),
        life,
        written_at: 0.0,
        silence: 0.0,
    };
    let twin = Identity { rank: identity.rank + 1, ..identity.clone() };
    let job = Job::new(
        "run".into(),
        vec![rank(identity, Life::Alive), rank(twin, Life::Vanished)],
        Vec::new(),
    );
    let mut out = Budget::new(1000);
    ranks::export("run", &job.judge(1.0), &mut out);
    assert_scrapable(out.samples.into());
}
