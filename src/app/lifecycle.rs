//! Signal handling, exit conditions and systemd notifications for a running exporter.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::Failure;
use crate::http::Scraper;
use crate::supervisor::Health;

const GPU_CHECK_INTERVAL: Duration = Duration::from_secs(10);

/// Makes all threads allocate from one heap. glibc gives each thread its own, whose free memory no
/// other can use. An exporter on a node has many threads that seldom run at the same time.
#[allow(unsafe_code)]
pub fn share_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` takes two integers, and locks the allocator while it changes the setting.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// The signals that a running exporter listens to.
#[cfg(unix)]
pub struct Signals([Signal; 4]);

#[cfg(unix)]
impl Signals {
    pub fn listen() -> io::Result<Self> {
        let stop = [SignalKind::terminate(), SignalKind::interrupt()];
        let gpus = [SignalKind::user_defined1(), SignalKind::user_defined2()];
        Ok(Self([signal(stop[0])?, signal(stop[1])?, signal(gpus[0])?, signal(gpus[1])?]))
    }

    /// Waits for a stop signal. SIGUSR1 releases the GPUs for a driver change, and SIGUSR2 reopens them.
    pub async fn until_stop(self, gpus_released: &AtomicBool, scraper: &Scraper) {
        let [mut terminate, mut interrupt, mut release, mut resume] = self.0;
        loop {
            let released = tokio::select! {
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
                _ = release.recv() => true,
                _ = resume.recv() => false,
            };
            gpus_released.store(released, std::sync::atomic::Ordering::Relaxed);
            // The change takes effect at a reading.
            let scraper = scraper.clone();
            tokio::spawn(async move { scraper.read_hardware().await });
        }
        tracing::info!("stopping");
    }
}

#[cfg(not(unix))]
pub struct Signals;

#[cfg(not(unix))]
impl Signals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self)
    }

    pub async fn until_stop(self, _: &AtomicBool, _: &Scraper) {
        tokio::signal::ctrl_c().await.ok();
        tracing::info!("stopping");
    }
}

/// A container that has lost its GPUs cannot get them back from inside, so it may ask to be ended.
pub async fn until_gpus_fail(
    health: Option<Arc<Health>>,
    limit: Option<Duration>,
    scraper: &Scraper,
) -> Failure {
    let Some((health, limit)) = health.zip(limit) else { return std::future::pending().await };
    while health.state().failing_since.is_none_or(|since| since.elapsed() < limit) {
        tokio::time::sleep(limit.clamp(Duration::from_secs(1), GPU_CHECK_INTERVAL)).await;
        scraper.read_hardware().await;
    }
    Failure::Runtime(format!(
        "no GPU has answered for {limit:?}; exiting, as --gpu.exit-after asks"
    ))
}

/// Says that the port is open, then feeds the watchdog for as long as scrapes can be served. A
/// source that is down is no reason for a restart. Outside systemd this does nothing.
#[cfg(unix)]
pub async fn report_to_systemd(scraper: Scraper) {
    use sd_notify::{NotifyState, notify};

    notify(&[NotifyState::Ready]).ok();
    let Some(timeout) = sd_notify::watchdog_enabled() else { return };
    loop {
        if scraper.is_working() {
            notify(&[NotifyState::Watchdog]).ok();
        }
        tokio::time::sleep(timeout / 3).await;
    }
}
