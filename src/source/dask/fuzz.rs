//! Fuzzes the scheduler's pages.

use super::parse;
use crate::metrics::check::assert_scrapable;
use crate::model::batch::SharedBatch;

pub fn run(data: &[u8]) {
    serde_json::from_slice::<parse::TaskCounts>(data).map(|counts| counts.tasks()).ok();
    let batch = SharedBatch::default();
    let cluster =
        parse::workers_page(&String::from_utf8_lossy(data)).or_else(|| parse::identity(data));
    batch.lock().set_dask(cluster);
    assert_scrapable(batch.lock().export(1000));
}
