//! The current web configuration, reloaded when its files change.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_rustls::TlsAcceptor;

use super::passwords::Passwords;
use super::tls;
use crate::config::WebConfig;
use crate::text::printable;

const RELOAD_INTERVAL: Duration = Duration::from_secs(1);

/// The web configuration as last loaded, and the file that it comes from.
pub struct Policy {
    file: Option<PathBuf>,
    current: Mutex<LoadedPolicy>,
}

#[derive(Default)]
struct LoadedPolicy {
    config: WebConfig,
    tls: Option<TlsAcceptor>,
    passwords: Option<Arc<Passwords>>,
}

impl Policy {
    pub fn load(file: Option<PathBuf>) -> Result<Arc<Self>, String> {
        let policy = Self { file, current: Mutex::default() };
        policy.reload()?;
        Ok(policy.into())
    }

    pub fn tls(&self) -> Option<TlsAcceptor> {
        self.current.lock().tls.clone()
    }

    pub fn passwords(&self) -> Option<Arc<Passwords>> {
        self.current.lock().passwords.clone()
    }

    pub fn has_login(&self) -> bool {
        self.current.lock().config.protections()[1..].contains(&true)
    }

    /// Returns whether anything changed.
    fn reload(&self) -> Result<bool, String> {
        let Some(file) = &self.file else { return Ok(false) };
        let config = WebConfig::read(file)?;
        let located = |why: String| format!("{}: {why}", file.display());
        let mut current = self.current.lock();
        if config == current.config {
            return Ok(false);
        }
        // A file that is being rewritten is briefly empty, which must not remove TLS or the login.
        let mut protections = current.config.protections().into_iter().zip(config.protections());
        if protections.any(|(had, has)| had && !has) {
            return Err(located(
                "the new file turns off TLS or a login; if that is intended, restart swarmscope"
                    .into(),
            ));
        }
        let tls = config.tls.as_ref().map(tls::acceptor).transpose().map_err(located)?;
        if config.users != current.config.users {
            current.passwords = Some(Passwords::new(&config.users)?.into());
        }
        (current.config, current.tls) = (config, tls);
        Ok(true)
    }

    /// Polls the files on a separate thread, because they may be on a mount that hangs.
    pub fn follow_files(self: Arc<Self>) -> std::io::Result<()> {
        if self.file.is_none() {
            return Ok(());
        }
        let mut logged = None;
        let follow = move || loop {
            std::thread::sleep(RELOAD_INTERVAL);
            let outcome = self.reload();
            match &outcome {
                Ok(true) => tracing::info!("web: reloaded the configuration"),
                Err(why) if logged.as_ref() != Some(why) => {
                    tracing::warn!("web: keeping the previous configuration: {}", printable(why));
                }
                _ => {}
            }
            logged = outcome.err();
        };
        std::thread::Builder::new().name("web-config".into()).spawn(follow).map(drop)
    }
}
