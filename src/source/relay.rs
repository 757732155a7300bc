//! Copies the two things that need root into a folder: the pods' devices, and NVIDIA's lines in the
//! kernel's log. The exporter, which has a port and sees the host's files, can then do without root.
#![allow(unsafe_code)]

use std::convert::Infallible;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use prost::Message;

use crate::format::kernel_log::{self, Message as Logged};
use crate::format::kubelet;
use crate::model::faults::{Severity, class_of_xid};

const INTERVAL: Duration = Duration::from_secs(2);
const SYSLOG_ACTION_READ_ALL: i32 = 3;
/// The kernel gives as much of the end of its log as fits.
const FIRST_READ_BYTES: usize = 8 << 20;
const LATER_READ_BYTES: usize = 128 << 10;
/// The copy is in memory and a program can raise Xids endlessly, so past this size only critical
/// lines are added.
const MAX_COPY_BYTES: u64 = 4 << 20;

/// Runs until the process is killed or cannot write to `folder`.
pub fn run(folder: &Path, socket: &Path, copies_kernel_log: bool) -> io::Result<Infallible> {
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    let mut log = copies_kernel_log.then(|| LogCopy::open(&folder.join("kmsg"))).transpose()?;
    let (draft, copy) = (folder.join(".pod-resources"), folder.join("pod-resources"));
    let mut last_error = None;
    loop {
        match kubelet::list_pods(socket) {
            Ok(pods) => {
                fs::write(&draft, pods.encode_to_vec())?;
                fs::rename(&draft, &copy)?;
                last_error.take().inspect(|_| tracing::info!("the kubelet answers again"));
            }
            Err(error) if last_error.replace(error.kind()) != Some(error.kind()) => {
                let remedy = "check --path.pod-resources, and run as root";
                tracing::warn!("cannot ask the kubelet at {}: {error}; {remedy}", socket.display());
            }
            Err(_) => {}
        }
        if let Some(Err(error)) = log.as_mut().map(LogCopy::catch_up) {
            tracing::warn!("cannot copy the kernel's log: {error}; give the relay CAP_SYSLOG");
            // The exporter then says that it has no log.
            log = None;
            fs::remove_file(folder.join("kmsg"))?;
        }
        std::thread::sleep(INTERVAL);
    }
}

/// A copy of NVIDIA's kernel log lines. It uses `syslog`: only a privileged container may open `/dev/kmsg`.
struct LogCopy {
    file: File,
    /// The time of the newest line in the copy, in microseconds since the boot.
    copied_up_to: Option<u64>,
    read_bytes: usize,
}

impl LogCopy {
    /// Opens the copy, and continues after what an earlier relay in the same pod wrote.
    fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().append(true).create(true).open(path)?;
        let copied = fs::read_to_string(path)?;
        let copied_up_to =
            copied.lines().last().and_then(|line| line.split(',').nth(2)?.parse().ok());
        Ok(Self { file, copied_up_to, read_bytes: FIRST_READ_BYTES })
    }

    fn catch_up(&mut self) -> io::Result<()> {
        let mut bytes = vec![0u8; std::mem::replace(&mut self.read_bytes, LATER_READ_BYTES)];
        // SAFETY: the kernel writes at most the given length, which is the buffer's.
        let length = unsafe {
            libc::klogctl(SYSLOG_ACTION_READ_ALL, bytes.as_mut_ptr().cast(), bytes.len() as i32)
        };
        bytes.truncate(usize::try_from(length).map_err(|_| io::Error::last_os_error())?);
        self.copy(&String::from_utf8_lossy(&bytes))
    }

    fn copy(&mut self, log: &str) -> io::Result<()> {
        let before = self.copied_up_to;
        for (time, text) in
            log.lines().filter_map(split_line).filter(|&(time, _)| Some(time) > before)
        {
            let Some(message) = kernel_log::parse_text(text) else { continue };
            if is_critical(&message) || self.file.metadata()?.len() < MAX_COPY_BYTES {
                self.file.write_all(format!("4,0,{time},-;{text}\n").as_bytes())?;
                self.copied_up_to = Some(time);
            }
        }
        Ok(())
    }
}

fn is_critical(message: &Logged) -> bool {
    match *message {
        Logged::Xid { code, is_fatal, .. } => {
            is_fatal || class_of_xid(code).0.severity == Severity::Critical
        }
        Logged::SwitchError { is_fatal, .. } => is_fatal,
        Logged::DriverLoaded => true,
    }
}

/// Splits `<4>[   12.345678] TEXT`, which may also name its thread, as in `[   12.345678][  T417]`.
fn split_line(line: &str) -> Option<(u64, &str)> {
    let (head, text) = line.split_once(">[")?.1.split_once("] ")?;
    Some((head.split(']').next()?.trim().replace('.', "").parse().ok()?, text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_nvidias_errors_is_copied_once_also_after_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("kmsg");
        let first =
            "<6>[    1.000001] secret\n<4>[    2.000002] NVRM: Xid (PCI:0000:3b:00): 119, GSP\n";
        let second =
            format!("{first}<4>[    3.000003][ T417] NVRM: Xid (PCI:0000:3b:00): 79, bus\n");
        let mut copy = LogCopy::open(&path).unwrap();
        [first, first].iter().for_each(|log| copy.copy(log).unwrap());
        LogCopy::open(&path).unwrap().copy(&second).unwrap();
        assert_eq!(
            fs::read_to_string(path).unwrap(),
            "4,0,2000002,-;NVRM: Xid (PCI:0000:3b:00): 119, GSP\n4,0,3000003,-;NVRM: Xid (PCI:0000:3b:00): 79, bus\n"
        );
    }
}
