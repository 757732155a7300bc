//! Streams a long reply, only as fast as its client reads it.

use std::io::{self, BufWriter, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use hyper::body::Frame;
use tokio::runtime::Handle;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::sync::{Semaphore, SemaphorePermit};

const PIECE_BYTES: usize = 32 << 10;
const MAX_AT_ONCE: usize = 8;
/// A download is aborted if its client reads nothing for this long.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

/// A permit for one of the few threads that write downloads.
pub struct DownloadPermit(SemaphorePermit<'static>);

impl DownloadPermit {
    pub async fn take() -> Self {
        static PERMITS: Semaphore = Semaphore::const_new(MAX_AT_ONCE);
        Self(PERMITS.acquire().await.expect("it is never closed"))
    }

    pub fn stream(
        self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static,
    ) -> Body {
        let (sender, receiver) = mpsc::channel(1);
        let pipe = DownloadWriter { sender, runtime: Handle::current() };
        let work = move || {
            let (_permit, mut out) = (self.0, BufWriter::with_capacity(PIECE_BYTES, pipe));
            let written = write(&mut out).and_then(|()| out.flush());
            let (pipe, _) = out.into_parts();
            written.and_then(|()| pipe.send(None))
        };
        // If the thread cannot start, the pipe is dropped, which aborts the reply.
        std::thread::Builder::new().name("download".into()).spawn(work).ok();
        Body::new(Pieces(receiver))
    }
}

/// `None` marks the end of a complete reply.
type Piece = Option<Bytes>;

struct DownloadWriter {
    sender: Sender<Piece>,
    runtime: Handle,
}

impl DownloadWriter {
    fn send(&self, piece: Piece) -> io::Result<()> {
        let sent = self.runtime.block_on(self.sender.send_timeout(piece, WRITE_TIMEOUT));
        sent.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Write for DownloadWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(Some(Bytes::copy_from_slice(bytes))).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Pieces(Receiver<Piece>);

impl HttpBody for Pieces {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        task: &mut Context,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        Poll::Ready(match ready!(self.0.poll_recv(task)) {
            Some(piece) => piece.map(|bytes| Ok(Frame::data(bytes))),
            // The writer failed. Return an error, so the client does not take a truncated reply for complete.
            None => Some(Err(io::ErrorKind::UnexpectedEof.into())),
        })
    }
}
