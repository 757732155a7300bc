//! The bodies of `/metrics`, and the memory that they hold while they are being sent.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::Bytes;
use flate2::{Compress, Compression, FlushCompress, Status};

/// The largest window that gzip has, since the compressor rewrites its whole hash table for each window.
const WINDOW_BITS: u8 = 15;
/// While more than this is being sent, the next reading is delayed so that more scrapers share it.
const MAX_SENDING_BYTES: usize = 8 << 20;
const LONGEST_SENDING_WAIT: Duration = Duration::from_millis(500);

/// A body whose bytes count as being sent until the last reference to it is dropped.
struct Body {
    bytes: Vec<u8>,
    sending: Arc<AtomicUsize>,
}

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        self.sending.fetch_sub(self.bytes.len(), Relaxed);
    }
}

/// Makes the bodies of `/metrics`, and counts the bytes that are still being sent.
#[derive(Default)]
pub struct Bodies {
    /// Reused, because creating a compressor costs as much as a small scrape.
    compressor: Option<Compress>,
    sending: Arc<AtomicUsize>,
}

impl Bodies {
    pub fn wait_for_room(&self) {
        let started = Instant::now();
        while self.sending.load(Relaxed) > MAX_SENDING_BYTES
            && started.elapsed() < LONGEST_SENDING_WAIT
        {
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    pub fn plain(&self, text: &[u8]) -> Bytes {
        self.counted(text.to_vec())
    }

    pub fn gzip(&mut self, text: &[u8]) -> Bytes {
        let new = || Compress::new_gzip(Compression::fast(), WINDOW_BITS);
        let compressor = self.compressor.get_or_insert_with(new);
        compressor.reset();
        let mut packed = Vec::new();
        loop {
            packed.reserve(text.len() / 4 + 64);
            let rest = &text[compressor.total_in() as usize..];
            let status = compressor.compress_vec(rest, &mut packed, FlushCompress::Finish);
            if status.expect("a compressor that was just reset takes any input")
                == Status::StreamEnd
            {
                return self.counted(packed);
            }
        }
    }

    fn counted(&self, bytes: Vec<u8>) -> Bytes {
        self.sending.fetch_add(bytes.len(), Relaxed);
        Bytes::from_owner(Body { bytes, sending: self.sending.clone() })
    }
}
