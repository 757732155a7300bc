//! Fuzzes the rows of HTCondor's tools.

use super::parse;

pub fn run(data: &[u8]) {
    let (mut slots, mut machines) = Default::default();
    for row in String::from_utf8_lossy(data).lines() {
        parse::text(row);
        parse::add_slot(row, &mut slots, &mut machines);
        let workers = parse::job(row, 1.7e9).and_then(|job| job.dask).map(|dask| dask.workers);
        assert!(workers.is_none_or(|count| (1..=1024).contains(&count)));
    }
}
