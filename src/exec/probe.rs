//! The rank probe's Python files, and the variables that put it into a job's interpreters.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::code_folder::{self, HeldFolder};

macro_rules! files {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/python/probe/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "sitecustomize.py",
    "swarmscope_probe/__init__.py",
    "swarmscope_probe/child_exits.py",
    "swarmscope_probe/clocks.py",
    "swarmscope_probe/endings.py",
    "swarmscope_probe/errors.py",
    "swarmscope_probe/folders.py",
    "swarmscope_probe/framework.py",
    "swarmscope_probe/gc_timer.py",
    "swarmscope_probe/identity.py",
    "swarmscope_probe/imports.py",
    "swarmscope_probe/ledger.py",
    "swarmscope_probe/machine.py",
    "swarmscope_probe/observer.py",
    "swarmscope_probe/pytorch/__init__.py",
    "swarmscope_probe/pytorch/cuda_clock.py",
    "swarmscope_probe/pytorch/gpu_id.py",
    "swarmscope_probe/pytorch/groups.py",
    "swarmscope_probe/pytorch/hooks.py",
    "swarmscope_probe/pytorch/lifecycle.py",
    "swarmscope_probe/pytorch/models.py",
    "swarmscope_probe/pytorch/timing.py",
    "swarmscope_probe/pytorch/training.py",
    "swarmscope_probe/pytorch/workers.py",
    "swarmscope_probe/rank_file.py",
    "swarmscope_probe/redaction.json",
    "swarmscope_probe/redaction.py",
    "swarmscope_probe/reporter.py",
    "swarmscope_probe/runs.py",
    "swarmscope_probe/sampler.py",
    "swarmscope_probe/session.py",
    "swarmscope_probe/setup.py",
    "swarmscope_probe/stacks.py",
    "swarmscope_probe/tracker.py",
];

/// The probe, ready for a job.
pub struct Installed {
    pub variables: Vec<(OsString, OsString)>,
    /// A temporary folder with the code, which is removed when this is dropped.
    _held: Option<HeldFolder>,
}

/// Writes the probe's code and returns its variables. `stays` is true if this process lives as long as the
/// job.
pub fn install(ranks_folder: &Path, stays: bool) -> Result<Installed, String> {
    let refuse = |why: io::Error| {
        format!(
            "cannot use {} for the probe: {why}; give --ranks.dir another folder",
            ranks_folder.display()
        )
    };
    let folder = std::path::absolute(ranks_folder).map_err(refuse)?;
    fs::create_dir_all(&folder).map_err(refuse)?;
    let in_one_of = |places: Vec<PathBuf>| places.iter().find_map(|place| write_code(place).ok());
    let held = || {
        // Not as root: once our pid is reused, root could follow the `/proc` path into another user's
        // process.
        let is_safe = stays && !rustix::process::geteuid().is_root();
        let held = is_safe.then(HeldFolder::new)?.ok()?;
        Some((write_code(&held.path).ok()?, Some(held)))
    };
    let (code, held) = in_one_of(code_folder::lasting(&folder))
        .map(|code| (code, None))
        .or_else(held)
        .or_else(|| Some((in_one_of(code_folder::temporary(&folder))?, None)))
        .ok_or(
            "found no folder for the probe's code that only this user can write to; set XDG_CACHE_HOME to such a folder",
        )?;
    let own = std::env::var_os("PYTHONPATH").filter(|path| !path.is_empty());
    let path =
        std::env::join_paths([code].into_iter().chain(own.iter().flat_map(std::env::split_paths)));
    let variables = vec![
        (
            "PYTHONPATH".into(),
            path.map_err(|error| {
                format!("cannot add the probe to PYTHONPATH: {error}; check that variable")
            })?,
        ),
        ("SWARMSCOPE_RANKS_DIR".into(), folder.clone().into()),
        // DeepSpeed's launcher passes on to other machines only variables with certain prefixes.
        ("PYTHON_SWARMSCOPE_RANKS_DIR".into(), folder.into()),
    ];
    Ok(Installed { variables, _held: held })
}

/// Copies the probe into a volume private to one pod, whose containers may run as different users.
pub fn copy_into(folder: &Path) -> Result<(), String> {
    let is_ours = |name: OsString| FILES.iter().any(|(path, _)| Path::new(path).starts_with(&name));
    let copy = || {
        rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
        fs::create_dir_all(folder)?;
        // A job runs whatever is in the folder, so it must hold nothing but the probe.
        let mut names = folder.read_dir()?.flatten().map(|entry| entry.file_name());
        if !names.all(|name| name == "__pycache__" || is_ours(name)) {
            return Err(io::Error::other("it holds other files"));
        }
        // An init container runs again when its pod restarts.
        fs::remove_dir_all(folder.join("swarmscope_probe")).ok();
        fs::remove_file(folder.join("sitecustomize.py")).ok();
        fs::create_dir(folder.join("swarmscope_probe"))?;
        FILES.iter().try_for_each(|(name, text)| {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::File::create_new(path)?.write_all(text.as_bytes())
        })
    };
    copy().map_err(|why| {
        format!(
            "cannot put the probe in {}: {why}; give an empty, writable folder",
            folder.display()
        )
    })
}

/// Writes the code to a folder named by its checksum, so that an upgrade never changes it under a running
/// job.
fn write_code(place: &Path) -> io::Result<PathBuf> {
    let sum = FILES.iter().fold(0, |sum, (_, text)| crc32c::crc32c_append(sum, text.as_bytes()));
    let code = place.join(format!(".probe-{}-{sum:08x}", rustix::process::geteuid().as_raw()));
    std::env::join_paths([&code]).map_err(io::Error::other)?;
    // In reverse, so that `sitecustomize.py`, which Python loads first, is written last.
    for (name, text) in FILES.iter().rev() {
        let path = code.join(name);
        let folder = path.parent().unwrap_or(&code);
        fs::DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
        if !folder
            .ancestors()
            .take_while(|above| above.starts_with(&code))
            .all(code_folder::is_closed)
        {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        // Check each file, since a cache cleaner may have deleted some.
        if fs::read(&path).is_ok_and(|found| found == text.as_bytes()) {
            continue;
        }
        // Write atomically, since the job's other machines do the same at the same time.
        let draft = folder.join(format!(".draft-{:016x}", fastrand::u64(..)));
        let mut file = fs::File::options().write(true).create_new(true).mode(0o644).open(&draft)?;
        let written = file.write_all(text.as_bytes()).and_then(|()| fs::rename(&draft, &path));
        written.inspect_err(|_| drop(fs::remove_file(&draft)))?;
    }
    Ok(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_of_the_probe_is_in_the_program() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("python/probe");
        let matching = |end| glob::glob(&format!("{}/**/*.{end}", root.display())).unwrap();
        let mut found: Vec<_> = matching("py").chain(matching("json")).flatten().collect();
        let mut listed = Vec::from_iter(FILES.iter().map(|(path, _)| root.join(path)));
        found.sort();
        listed.sort();
        assert_eq!(found, listed);
    }
}
