//! Makes the body of `/metrics` on a thread of its own. Scrapes that overlap share one reading.

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::bodies::Bodies;
use crate::gather::{Gathered, Gatherer, Selection};
use crate::metrics::Encoder;

const STARTING_POLL: Duration = Duration::from_millis(500);
/// After this long without a scrape, readings are taken every `UNSCRAPED_POLL` so thresholds are still
/// checked.
const UNSCRAPED_AFTER: Duration = Duration::from_secs(70);
const UNSCRAPED_POLL: Duration = Duration::from_secs(5);
/// The page reuses a reading up to this age.
const FRESH_FOR: Duration = Duration::from_millis(200);
/// A reading that takes this long counts as stuck. It is far longer than all of a reading's timeouts
/// together.
const STUCK_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Plain,
    Gzip,
    /// A reading for the page and the thresholds, with no body.
    Hardware,
}

struct Scrape {
    wanted: Wanted,
    selection: Option<Selection>,
    /// Dropped unanswered when no body is wanted.
    reply: oneshot::Sender<Result<Bytes, String>>,
}

#[derive(Clone, Copy)]
enum Doing {
    ReadingSince(Instant),
    RestingSince(Instant),
}

/// A handle on the thread that takes readings.
#[derive(Clone)]
pub struct Scraper {
    scrapes: Sender<Scrape>,
    /// Owned by the thread, so upgrading fails once the thread has died.
    doing: Weak<Mutex<Doing>>,
}

impl Scraper {
    pub fn start(gatherer: Gatherer) -> io::Result<Self> {
        let (sender, scrapes) = mpsc::channel();
        let doing = Arc::new(Mutex::new(Doing::ReadingSince(Instant::now())));
        let handle = Self { scrapes: sender, doing: Arc::downgrade(&doing) };
        let thread = std::thread::Builder::new().name("scrape".into());
        thread.spawn(move || serve(gatherer, &scrapes, &doing)).map(|_| handle)
    }

    /// Returns `None` if the thread has died, and an error if the selection names an unknown collector.
    pub async fn scrape(
        &self,
        wants_gzip: bool,
        selection: Option<Selection>,
    ) -> Option<Result<Bytes, String>> {
        self.ask(if wants_gzip { Wanted::Gzip } else { Wanted::Plain }, selection).await
    }

    /// Returns after a new reading.
    pub async fn read_hardware(&self) {
        self.ask(Wanted::Hardware, None).await;
    }

    /// Like `read_hardware`, but returns at once if a reading has just been taken.
    pub async fn refresh_hardware(&self) {
        if !matches!(self.doing(), Some(Doing::RestingSince(time)) if time.elapsed() < FRESH_FOR) {
            self.read_hardware().await;
        }
    }

    /// False once the thread has died, and while it is stuck.
    pub fn is_working(&self) -> bool {
        self.doing().is_some_and(
            |doing| !matches!(doing, Doing::ReadingSince(time) if time.elapsed() > STUCK_AFTER),
        )
    }

    fn doing(&self) -> Option<Doing> {
        self.doing.upgrade().map(|doing| *doing.lock())
    }

    async fn ask(
        &self,
        wanted: Wanted,
        selection: Option<Selection>,
    ) -> Option<Result<Bytes, String>> {
        let (reply, body) = oneshot::channel();
        self.scrapes.send(Scrape { wanted, selection, reply }).ok()?;
        body.await.ok()
    }
}

fn serve(mut gatherer: Gatherer, scrapes: &Receiver<Scrape>, doing: &Mutex<Doing>) {
    let (mut encoder, mut bodies) = (Encoder::default(), Bodies::default());
    // A second encoder, so that a partial scrape does not evict the full scrape's template.
    let mut selection_encoder = Encoder::default();
    // Take the first reading at once. It loads NVML, which starts the driver's queue of Xid errors.
    let mut next_poll_at = Instant::now();
    loop {
        let timeout = next_poll_at.saturating_duration_since(Instant::now());
        let mut waiting = match scrapes.recv_timeout(timeout) {
            Err(RecvTimeoutError::Disconnected) => return,
            received => Vec::from_iter(received),
        };
        *doing.lock() = Doing::ReadingSince(Instant::now());
        let wants_body = |scrape: &Scrape| scrape.wanted != Wanted::Hardware;
        if waiting.iter().any(wants_body) {
            bodies.wait_for_room();
        }
        let Gathered { parts, origins, is_starting, .. } = gatherer.read_hardware();
        // Scrapes that arrived during this reading share it, and do not wait for another.
        waiting.extend(scrapes.try_iter());
        let is_scraped = waiting.iter().any(wants_body);
        if is_scraped {
            let parts = gatherer.complete(parts);
            let is_whole = |scrape: &Scrape| wants_body(scrape) && scrape.selection.is_none();
            // Drain the queue before replying, so that a scraper that returns at once gets a new reading.
            waiting.extend(scrapes.try_iter());
            let whole = match waiting.iter().any(is_whole) {
                true => encoder.encode(parts.clone()),
                false => "",
            };
            let select = |selection: &Selection| {
                Ok(selection_encoder.encode(selection.apply(&parts, &origins)?).to_owned())
            };
            answer(waiting, whole, select, &mut bodies);
        }
        *doing.lock() = Doing::RestingSince(Instant::now());
        let unscraped = if is_scraped { UNSCRAPED_AFTER } else { UNSCRAPED_POLL };
        next_poll_at = Instant::now() + if is_starting { STARTING_POLL } else { unscraped };
    }
}

fn answer(
    waiting: Vec<Scrape>,
    whole: &str,
    mut select: impl FnMut(&Selection) -> Result<String, String>,
    bodies: &mut Bodies,
) {
    let (mut plain, mut packed) = (None, None);
    for Scrape { wanted, selection, reply } in waiting {
        let mut body_of = |text: &str| match wanted {
            Wanted::Gzip => bodies.gzip(text.as_bytes()),
            _ => bodies.plain(text.as_bytes()),
        };
        let body = match (wanted, selection) {
            (Wanted::Hardware, _) => continue,
            (_, Some(selection)) => select(&selection).map(|text| body_of(&text)),
            (Wanted::Gzip, None) => Ok(packed.get_or_insert_with(|| body_of(whole)).clone()),
            (Wanted::Plain, None) => Ok(plain.get_or_insert_with(|| body_of(whole)).clone()),
        };
        // Fails only if the client has gone.
        reply.send(body).ok();
    }
}
