//! Follows the kernel's log for what NVML does not tell: Xids that raise no event, Xids from before
//! the start, and the errors of NVSwitches.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::clock::{seconds_since_boot, unix_now};
use crate::format::kernel_log::{self, Message};

/// Each read of the device gives one record, and fails if that does not fit.
const RECORD_BYTES: usize = 8192;
/// A storm of messages must not keep the reading from finishing. The rest wait for the next one.
const MAX_LINES_PER_READING: usize = 100_000;

/// Opening is retried, because the file may be a copy of the log that has not been created yet.
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// One error in the log.
pub struct LoggedGpuError {
    pub code: u64,
    /// In Unix seconds.
    pub time: f64,
    pub is_before_start: bool,
    pub is_fatal: bool,
}

/// A GPU event in the kernel's log.
pub enum GpuLogEvent {
    /// An Xid, with the GPU's PCI address without the function number.
    Xid(String, LoggedGpuError),
    SwitchError(LoggedGpuError),
    /// The driver was loaded at this Unix time.
    DriverLoaded(f64),
}

/// `/dev/kmsg`, or a file in its format.
pub struct KernelLog {
    path: PathBuf,
    file: Option<BufReader<File>>,
    open_at: Instant,
    /// The start of a line whose end has not been written yet.
    line: Vec<u8>,
    /// When swarmscope started, in seconds since boot.
    started_at: f64,
    /// The error message, if the log cannot be opened.
    pub refusal: Option<String>,
}

impl KernelLog {
    pub fn new(path: PathBuf) -> Self {
        let (open_at, started_at) = (Instant::now(), seconds_since_boot());
        Self { path, file: None, open_at, line: Vec::new(), started_at, refusal: None }
    }

    /// Calls `take` with each event that is new since the last call.
    pub fn read(&mut self, mut take: impl FnMut(GpuLogEvent)) {
        if self.file.is_none() && Instant::now() >= self.open_at {
            (self.open_at, self.refusal) = (Instant::now() + RETRY_AFTER, None);
            match self.open() {
                Ok(file) => self.file = Some(BufReader::with_capacity(RECORD_BYTES, file)),
                Err(error) => {
                    self.refusal = Some(format!(
                        "cannot read the kernel's log in {}: {error}. NVSwitches' errors and some \
                         Xids are not reported; give swarmscope CAP_SYSLOG, or --path.kmsg",
                        self.path.display()
                    ));
                }
            }
        }
        let Some(file) = &mut self.file else { return };
        let booted_at = unix_now() - seconds_since_boot();
        for _ in 0..MAX_LINES_PER_READING {
            match file.read_until(b'\n', &mut self.line) {
                // The kernel has overwritten records that were not read yet, and goes on after them.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => continue,
                Ok(_) if self.line.ends_with(b"\n") => {}
                _ => return,
            }
            let line = String::from_utf8_lossy(&self.line);
            if let Some((seconds, message)) = kernel_log::parse_record(&line) {
                let (time, is_before_start) = (booted_at + seconds, seconds < self.started_at);
                // The log's clock drifts from the system's, and must not put an error in the future.
                let time = time.min(unix_now());
                let report =
                    |code, is_fatal| LoggedGpuError { code, time, is_before_start, is_fatal };
                take(match message {
                    Message::Xid { address, code, is_fatal } => {
                        GpuLogEvent::Xid(address, report(code, is_fatal))
                    }
                    Message::SwitchError { code, is_fatal } => {
                        GpuLogEvent::SwitchError(report(code, is_fatal))
                    }
                    Message::DriverLoaded => GpuLogEvent::DriverLoaded(time),
                });
            }
            self.line.clear();
        }
    }

    fn open(&self) -> io::Result<File> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
        options.read(true).open(&self.path)
    }
}
