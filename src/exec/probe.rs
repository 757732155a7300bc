//! The rank probe's Python files, and the variables that put it into a job's interpreters.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

macro_rules! files {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/python/probe/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "sitecustomize.py",
    "swarmscope_probe/__init__.py",
    "swarmscope_probe/clocks.py",
    "swarmscope_probe/errors.py",
    "swarmscope_probe/gpu_id.py",
    "swarmscope_probe/hooks.py",
    "swarmscope_probe/identity.py",
    "swarmscope_probe/imports.py",
    "swarmscope_probe/ledger.py",
    "swarmscope_probe/models.py",
    "swarmscope_probe/rank_file.py",
    "swarmscope_probe/reporter.py",
    "swarmscope_probe/stacks.py",
    "swarmscope_probe/timing.py",
    "swarmscope_probe/tracker.py",
    "swarmscope_probe/workers.py",
];

/// Writes the probe below `folder`, which every machine of the job must see anyway.
pub fn install(folder: &Path) -> Result<Vec<(OsString, OsString)>, String> {
    let refuse = |why: &dyn std::fmt::Display| {
        format!(
            "cannot put the probe in {}: {why}; give --ranks.dir another folder",
            folder.display()
        )
    };
    let folder = std::path::absolute(folder).map_err(|error| refuse(&error))?;
    let code = write_code(&folder).map_err(|error| refuse(&error))?;
    let own = std::env::var_os("PYTHONPATH").filter(|path| !path.is_empty());
    let path =
        std::env::join_paths([code].into_iter().chain(own.iter().flat_map(std::env::split_paths)));
    let path = path.map_err(|_| refuse(&"PYTHONPATH cannot hold a `:`"))?;
    Ok(vec![("PYTHONPATH".into(), path), ("SWARMSCOPE_RANKS_DIR".into(), folder.into())])
}

/// Each user and each version has a copy of its own, which is never changed under a running job.
fn write_code(folder: &Path) -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let sum = FILES.iter().fold(0, |sum, (_, text)| crc32c::crc32c_append(sum, text.as_bytes()));
    let code = folder.join(format!(".probe-{user}-{sum:08x}"));
    if code.symlink_metadata().is_err() {
        fs::create_dir_all(folder)?;
        // Whole or not at all, since the job's other machines do the same at the same time.
        let draft = folder.join(format!(".draft-{:016x}", fastrand::u64(..)));
        let written = FILES.iter().try_for_each(|(path, text)| {
            let file = draft.join(path);
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o755)
                .create(file.parent().unwrap_or(&draft))?;
            let mut out =
                fs::File::options().write(true).create_new(true).mode(0o644).open(file)?;
            out.write_all(text.as_bytes())
        });
        let placed = written.and_then(|()| fs::rename(&draft, &code));
        fs::remove_dir_all(&draft).ok();
        placed.or_else(|error| if code.is_dir() { Ok(()) } else { Err(error) })?;
    }
    // The job will run what is in it.
    match code.symlink_metadata()? {
        found if found.is_dir() && found.uid() == user => Ok(code),
        _ => Err(io::Error::other(format!("{} is not this user's own", code.display()))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_of_the_probe_is_in_the_program() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("python/probe");
        let entries =
            [root.clone(), root.join("swarmscope_probe")].map(|folder| folder.read_dir().unwrap());
        let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().path());
        let mut found: Vec<_> =
            paths.filter(|path| path.extension().is_some_and(|end| end == "py")).collect();
        found.sort();
        assert_eq!(found, Vec::from_iter(FILES.iter().map(|(path, _)| root.join(path))));
    }
}
