//! Makes the body of `/metrics` on a thread of its own. Scrapes that overlap share one reading.

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::oneshot;

use super::bodies::Bodies;
use crate::gather::Gatherer;
use crate::metrics::Encoder;

const STARTING_POLL: Duration = Duration::from_millis(500);
/// Thresholds are checked at each reading. With nobody scraping, readings are taken for them alone.
const UNSCRAPED_AFTER: Duration = Duration::from_secs(70);
const UNSCRAPED_POLL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Plain,
    Gzip,
    /// A reading for the monitor, with no body.
    Hardware,
    SignOfLife,
}

struct Scrape {
    wanted: Wanted,
    /// Dropped unanswered when no body is wanted.
    reply: oneshot::Sender<Bytes>,
}

#[derive(Clone)]
pub struct Scraper(Sender<Scrape>);

impl Scraper {
    pub fn start(gatherer: Gatherer) -> io::Result<Self> {
        let (sender, scrapes) = mpsc::channel();
        std::thread::Builder::new()
            .name("scrape".into())
            .spawn(move || serve(gatherer, &scrapes))?;
        Ok(Self(sender))
    }

    /// `None` if the thread has died.
    pub async fn scrape(&self, wants_gzip: bool) -> Option<Bytes> {
        self.ask(if wants_gzip { Wanted::Gzip } else { Wanted::Plain }).await
    }

    pub async fn refresh_hardware(&self) {
        self.ask(Wanted::Hardware).await;
    }

    /// Takes no reading, and never returns if the thread is stuck.
    #[cfg(unix)]
    pub async fn is_alive(&self) -> bool {
        self.ask(Wanted::SignOfLife).await;
        // The thread drops its end of the channel only by dying.
        self.0.send(Scrape { wanted: Wanted::SignOfLife, reply: oneshot::channel().0 }).is_ok()
    }

    async fn ask(&self, wanted: Wanted) -> Option<Bytes> {
        let (reply, body) = oneshot::channel();
        self.0.send(Scrape { wanted, reply }).ok()?;
        body.await.ok()
    }
}

fn serve(mut gatherer: Gatherer, scrapes: &Receiver<Scrape>) {
    let (mut encoder, mut bodies) = (Encoder::default(), Bodies::new());
    // Reading before any scrape asks loads NVML, and so starts the driver's queue of Xids.
    let mut unasked_at = Instant::now();
    loop {
        let first = match scrapes.recv_timeout(unasked_at.saturating_duration_since(Instant::now()))
        {
            Err(RecvTimeoutError::Disconnected) => return,
            received => received.ok(),
        };
        let (is_starting, patience) = match first.as_ref().map(|scrape| scrape.wanted) {
            Some(Wanted::SignOfLife) => continue,
            None | Some(Wanted::Hardware) => (gatherer.read_hardware().is_starting, UNSCRAPED_POLL),
            Some(Wanted::Plain | Wanted::Gzip) => {
                bodies.wait_for_room();
                let gathered = gatherer.gather();
                let text = encoder.encode(gathered.parts);
                // Collected first: a scraper that comes straight back must not get this reading again.
                answer(first.into_iter().chain(scrapes.try_iter()).collect(), text, &mut bodies);
                (gathered.is_starting, UNSCRAPED_AFTER)
            }
        };
        unasked_at = Instant::now() + if is_starting { STARTING_POLL } else { patience };
    }
}

fn answer(waiting: Vec<Scrape>, text: &str, bodies: &mut Bodies) {
    let (mut plain, mut packed) = (None, None);
    for Scrape { wanted, reply } in waiting {
        let body = match wanted {
            Wanted::Gzip => packed.get_or_insert_with(|| bodies.gzip(text.as_bytes())),
            Wanted::Plain => plain.get_or_insert_with(|| bodies.plain(text.as_bytes())),
            Wanted::Hardware | Wanted::SignOfLife => continue,
        };
        // Fails only if the client has gone.
        reply.send(body.clone()).ok();
    }
}
