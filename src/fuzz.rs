//! The entry points of the cargo-fuzz targets in `fuzz/`, and a test that replays their findings.

use crate::source::{condor, dask, flower, host, manta, ranks};
use crate::{config, http};

pub fn run(target: &str, data: &[u8]) {
    match target {
        "condor" => condor::fuzz::run(data),
        "dask" => dask::fuzz::run(data),
        "flower_frames" => flower::fuzz::frames(data),
        "flower_log" => flower::fuzz::log(data),
        "headers" => http::fuzz::run(data),
        #[cfg(unix)]
        "jobs" => crate::source::jobs::fuzz::run(data),
        "manta" => manta::fuzz::run(data),
        #[cfg(unix)]
        "procfs" => host::fuzz::procfs(data),
        "ranks" => ranks::fuzz::run(data),
        "rounds_file" => crate::format::table::fuzz::run(data),
        "runs_dir" => crate::source::files::fuzz::run(data),
        "settings" => {
            config::fuzz::run(data);
            #[cfg(unix)]
            crate::exec::fuzz::run(data);
        }
        #[cfg(unix)]
        "sysfs" => host::fuzz::sysfs(data),
        "tensorboard" => crate::format::events::fuzz::run(data),
        other => panic!("no fuzz target is named {other}"),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::path::Path;

    #[test]
    fn seeds_and_findings_pass_their_targets() {
        let entries = |folder: &Path| folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        let mut count = 0;
        for folder in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/fuzz")) {
            for file in entries(&folder) {
                println!("{}", file.display());
                let target = folder.file_name().unwrap().to_str().unwrap();
                super::run(target, &std::fs::read(file).unwrap());
                count += 1;
            }
        }
        assert!(count > 0);
    }
}
