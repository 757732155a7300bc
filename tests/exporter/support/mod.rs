pub mod exporter;
pub mod http;
pub mod manager;
pub mod metrics;
pub mod node;
pub mod nvml;
pub mod proxy;
pub mod ranks;
pub mod sysfs;
pub mod tls;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The timeout of every wait. It is long, because it only bounds a failing test.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn eventually<T>(describe: impl Fn() -> String, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting: {}", describe());
        std::thread::sleep(Duration::from_millis(40));
    }
}

/// Writes a file atomically, so that a reader never sees half of it.
pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    let path = path.as_ref();
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let draft = path.with_extension("draft");
    std::fs::write(&draft, content).unwrap();
    std::fs::rename(draft, path).unwrap();
}

pub fn append(path: &Path, content: impl AsRef<[u8]>) {
    std::fs::File::options().append(true).open(path).unwrap().write_all(content.as_ref()).unwrap();
}

pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(path)
}

/// Creates a FIFO. Opening it blocks until someone writes.
pub fn fifo(path: &Path) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, path, 0o600.into()).unwrap();
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}
