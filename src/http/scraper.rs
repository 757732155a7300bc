//! Makes the body of `/metrics` on a thread of its own. Scrapes that overlap share one reading.

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use bytes::Bytes;
use flate2::{Compress, Compression, FlushCompress, Status};
use tokio::sync::oneshot;

use crate::metrics::encode;
use crate::supervisor::Gatherer;

const STARTING_POLL: Duration = Duration::from_millis(500);
const WINDOW_BITS: u8 = 15;

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Plain,
    Gzip,
    SignOfLife,
}

struct Scrape {
    wanted: Wanted,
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

    /// Takes no reading, and never returns if the thread is stuck.
    #[cfg(unix)]
    pub async fn is_alive(&self) -> bool {
        self.ask(Wanted::SignOfLife).await.is_some()
    }

    async fn ask(&self, wanted: Wanted) -> Option<Bytes> {
        let (reply, body) = oneshot::channel();
        self.0.send(Scrape { wanted, reply }).ok()?;
        body.await.ok()
    }
}

fn serve(mut gatherer: Gatherer, scrapes: &Receiver<Scrape>) {
    let (mut text, mut compressor) =
        (String::new(), Compress::new_gzip(Compression::fast(), WINDOW_BITS));
    let mut first = None;
    loop {
        // Reading before any scrape asks loads NVML, and so starts the driver's queue of Xids.
        let gathered = gatherer.gather();
        text.clear();
        encode(gathered.parts, &mut text);
        let (mut plain, mut packed) = (None, None);
        // Collected first: a scraper that comes straight back must not be given this reading again.
        let waiting: Vec<Scrape> = first.into_iter().chain(scrapes.try_iter()).collect();
        for scrape in waiting {
            let body = match scrape.wanted == Wanted::Gzip {
                true => packed.get_or_insert_with(|| gzip(&mut compressor, text.as_bytes())),
                false => plain.get_or_insert_with(|| Bytes::copy_from_slice(text.as_bytes())),
            };
            // Fails only if the client has gone.
            scrape.reply.send(body.clone()).ok();
        }
        let patience = if gathered.is_starting { STARTING_POLL } else { Duration::MAX };
        first = loop {
            match scrapes.recv_timeout(patience) {
                Err(RecvTimeoutError::Disconnected) => return,
                Ok(Scrape { wanted: Wanted::SignOfLife, reply }) => drop(reply.send(Bytes::new())),
                received => break received.ok(),
            }
        };
    }
}

/// The compressor is reused, because setting one up costs as much as a small scrape.
fn gzip(compressor: &mut Compress, text: &[u8]) -> Bytes {
    compressor.reset();
    let mut packed = Vec::new();
    loop {
        packed.reserve(text.len() / 4 + 64);
        let rest = &text[compressor.total_in() as usize..];
        let status = compressor.compress_vec(rest, &mut packed, FlushCompress::Finish);
        if status.expect("a compressor that was just reset takes any input") == Status::StreamEnd {
            return packed.into();
        }
    }
}
