//! The user's token: refreshed in memory before it expires, and read again when refused.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use tonic::Code;
use tonic::metadata::AsciiMetadataValue;

use super::client::{Authorization, MantaClient, reply};
use super::wire::Empty;
use crate::clock::unix_now;
use crate::config::{Secret, TokenSource};

const REFRESH_MARGIN_SECONDS: f64 = 300.0;
const RETRY_SECONDS: f64 = 30.0;

/// The user's token, where it comes from and when it expires.
pub struct MantaSession {
    source: TokenSource,
    authorization: Authorization,
    /// The token as last read from its source. A refreshed token does not replace it.
    stored: Option<Secret>,
    expires_at: Option<f64>,
    refresh_not_before: Instant,
}

impl MantaSession {
    pub fn new(source: TokenSource) -> Result<Self, String> {
        let mut session = Self {
            source,
            authorization: Authorization::default(),
            stored: None,
            expires_at: None,
            refresh_not_before: Instant::now(),
        };
        session.reread()?;
        Ok(session)
    }

    pub fn authorization(&self) -> Authorization {
        self.authorization.clone()
    }

    /// Returns whether the source now holds a different token.
    pub fn reread(&mut self) -> Result<bool, String> {
        let stored = self.source.read()?;
        let changed = stored != self.stored;
        if changed {
            self.adopt(stored.as_ref().map_or("", Secret::expose));
            self.refresh_not_before = Instant::now();
            self.stored = stored;
        }
        Ok(changed)
    }

    fn adopt(&mut self, token: &str) {
        let Some(mut value) = token.parse::<AsciiMetadataValue>().ok().filter(|v| !v.is_empty())
        else {
            return;
        };
        value.set_sensitive(true);
        *self.authorization.0.lock() = Some(value);
        self.expires_at = expiry(token);
    }

    /// Refreshes a token that is about to expire. A failure is no error: the old token may still work.
    pub async fn refresh_if_due(&mut self, client: &MantaClient) {
        let seconds_left = |session: &Self| session.expires_at.map(|time| time - unix_now());
        let is_due = seconds_left(self).is_some_and(|left| left <= REFRESH_MARGIN_SECONDS);
        if !is_due || Instant::now() < self.refresh_not_before {
            return;
        }
        match reply(client.users().refresh_user_token(Empty {})).await {
            Ok(renewed) => self.adopt(&renewed.token),
            // Managers before 0.6 cannot refresh.
            Err(status) if status.code() == Code::Unimplemented => self.expires_at = None,
            Err(status) => tracing::debug!("manta: cannot refresh the token ({})", status.code()),
        }
        // Waits half of the time left, so that a short-lived token is not refreshed at every poll.
        let left = seconds_left(self).filter(|&left| left > 0.0);
        let wait = left.map_or(RETRY_SECONDS, |left| (left / 2.0).min(RETRY_SECONDS));
        self.refresh_not_before = Instant::now() + Duration::from_secs_f64(wait);
    }

    pub fn refusal(&self, address: impl std::fmt::Display) -> String {
        if self.stored.is_none() {
            return format!(
                "{address} refused the call because it has no token; pass --manta.token-file, set \
                 MANTA_TOKEN or pass --manta.profile"
            );
        }
        let expired = self.expires_at.is_some_and(|time| time < unix_now());
        let why = if expired { ", which has expired" } else { "" };
        format!(
            "{address} refused the token from {}{why}; sign in again and replace it",
            self.source
        )
    }

    /// Removes the token from a manager's error message, which may quote it.
    pub fn redact(&self, message: &str) -> String {
        let current = self.authorization.0.lock().clone();
        let current = current.as_ref().and_then(|value| value.to_str().ok());
        let tokens = current.into_iter().chain(self.stored.as_ref().map(Secret::expose));
        tokens.fold(message.to_owned(), |text, token| text.replace(token, "<token>"))
    }
}

/// A JWT's `exp` claim, in Unix seconds. The signature is not checked.
pub fn expiry(token: &str) -> Option<f64> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    serde_json::from_slice::<serde_json::Value>(&claims).ok()?.get("exp")?.as_f64()
}
