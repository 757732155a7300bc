//! Helpers for unit tests.

use std::path::Path;

use proptest::test_runner::{Config, RngSeed};

/// Property tests draw the same cases on every run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(21900), failure_persistence: None, ..Config::default() }
}

/// Fails when a committed file differs from what the code generates. `UPDATE=1` rewrites it.
pub fn assert_generated(path: &str, expected: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("UPDATE").is_some() {
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, expected).unwrap();
    }
    let committed = std::fs::read_to_string(&file).unwrap_or_default().replace("\r\n", "\n");
    assert!(committed == expected, "{path} is stale; run `UPDATE=1 cargo test --lib`");
}

/// Writes `(path, content)` pairs below `root`.
pub fn write_tree(root: &Path, files: &[(&str, &str)]) {
    for (path, content) in files {
        let file = root.join(path);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, content).unwrap();
    }
}

/// A metric's points, as `ROUND=VALUE` with spaces between.
pub fn curve_of(run: &mut crate::model::runs::Run, name: &str) -> String {
    let run = run.settled_copy();
    let points = run.metrics[run.metrics.find(name).expect(name)].value.points().iter();
    points.map(|(round, value)| format!("{round}={value}")).collect::<Vec<_>>().join(" ")
}

/// Every curve as it would be shown, in the order of their names: `NAME ROUND=VALUE...; NAME ...`.
pub fn curves_of(run: &mut crate::model::runs::Run) -> String {
    let run = &mut run.shown_copy();
    let mut names = Vec::from_iter(run.metrics.iter().map(|(name, _)| name.to_owned()));
    names.sort();
    Vec::from_iter(names.iter().map(|name| format!("{name} {}", curve_of(run, name)))).join("; ")
}
