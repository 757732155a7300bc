//! Injects the probe into the command, and sends the command's events to the watcher thread.

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::time::Duration;

use super::child::AttemptEnding as CommandEnding;
use super::exit_log::FaultWatch;
use super::probe::{self, Installed};
use super::say;
use super::watcher::{Watcher, WatcherMessage, WatcherOptions};
use crate::config::RanksConfig;
use crate::metrics::Skips;
use crate::model::faults::HardwareFault as Fault;

/// Which attempt this is, so that a retry stays in its run.
pub const ATTEMPT_VARIABLE: &str = "SWARMSCOPE_EXEC_ATTEMPT";
/// When the attempt began, in Unix seconds, so that a rank can tell how long it took to start.
pub const STARTED_VARIABLE: &str = "SWARMSCOPE_EXEC_STARTED";
const ID_VARIABLE: &str = "SWARMSCOPE_EXEC_ID";
/// How long a stop signal or the next attempt is held back while the watcher reads the ranks.
const ACKNOWLEDGE_TIMEOUT: Duration = Duration::from_secs(2);
/// Timeout for the watcher's final report, so that a hung mount cannot keep `exec` from exiting.
const FINAL_REPORT_TIMEOUT: Duration = Duration::from_secs(30);

/// The probe in one command, and the thread that watches its files.
pub struct Watch {
    pub probe: Installed,
    /// The watcher's queue. Each hardware reading sent here also makes it poll the ranks.
    pub readings: SyncSender<WatcherMessage>,
    done: Receiver<()>,
}

impl Watch {
    /// Returns `None`, with a message, if the probe cannot be installed. The command still runs.
    pub fn start(config: &RanksConfig, options: WatcherOptions, faults: &[Fault]) -> Option<Self> {
        Self::try_start(config, options, faults)
            .inspect_err(|why| say(&format!("{why}. The command runs without the probe")))
            .ok()
    }

    fn try_start(
        config: &RanksConfig,
        options: WatcherOptions,
        faults: &[Fault],
    ) -> Result<Self, String> {
        let id = format!("{:016x}", fastrand::u64(..));
        let root = config
            .folder
            .clone()
            .unwrap_or_else(|| std::env::temp_dir().join(format!("swarmscope-{id}")));
        if config.folder.is_none() {
            std::fs::DirBuilder::new().mode(0o700).create(&root).map_err(|error| {
                format!(
                    "cannot create {} for the probe: {error}; give --ranks.dir a writable folder",
                    root.display()
                )
            })?;
        }
        let mut watcher = Watcher {
            root,
            is_temporary: config.folder.is_none(),
            id: id.clone(),
            options,
            ended_attempts: 0,
            hang_after: config.hang_after.as_secs_f64(),
            jobs: BTreeMap::new(),
            faults: FaultWatch::default(),
            skips: Skips::new("ranks"),
        };
        watcher.faults.new_among(faults);
        let mut probe = probe::install(&watcher.root, true)?;
        probe.variables.push((ID_VARIABLE.into(), id.into()));
        let ((readings, queue), (finished, done)) = (mpsc::sync_channel(4), mpsc::channel());
        let work = move || {
            watcher.run(&queue);
            drop::<Sender<()>>(finished);
        };
        std::thread::Builder::new()
            .spawn(work)
            .map_err(|error| { format!("cannot start a thread to watch the probe: {error}; check this process's limit on threads") })?;
        Ok(Self { probe, readings, done })
    }

    /// Sends from a new thread, since the watcher may be stuck on a mount with its queue full.
    fn send(&self, message: WatcherMessage) {
        let queue = self.readings.clone();
        std::thread::Builder::new().spawn(move || queue.send(message).ok()).ok();
    }

    fn send_and_wait(&self, message: impl FnOnce(Sender<()>) -> WatcherMessage) {
        let (sender, acted) = mpsc::channel();
        self.send(message(sender));
        acted.recv_timeout(ACKNOWLEDGE_TIMEOUT).ok();
    }

    pub fn note_stop(&self) {
        self.send_and_wait(WatcherMessage::Stop);
    }

    pub fn note_ending(&self, ending: &CommandEnding) {
        self.send_and_wait(|acted| WatcherMessage::AttemptEnded(ending.clone(), acted));
    }

    pub fn note_retry(&self, delay: Duration) {
        self.send(WatcherMessage::Retry(delay));
    }

    pub fn finish(self, status: i32) {
        self.send(WatcherMessage::End(status));
        if self.done.recv_timeout(FINAL_REPORT_TIMEOUT) == Err(mpsc::RecvTimeoutError::Timeout) {
            say(
                "reading the ranks' files timed out, so there is no final report; check the mount that they are on",
            );
        }
    }
}
