//! Tracks the open connections. At a limit it closes the oldest, beginning with those never admitted.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::task::AbortHandle;

/// Below the usual limit of 1,024 descriptors, which the sources need some of.
const MAX_CONNECTIONS: usize = 900;
/// The memory limit for replies that clients have left unread for longer than `READING_GRACE`.
const MAX_UNREAD_BYTES: usize = 32 << 20;
const READING_GRACE: Duration = Duration::from_secs(1);

/// A connection's state. At the limit, earlier variants are closed first.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum ConnectionStage {
    /// No request has been admitted yet.
    Unproven,
    Idle,
    Working,
}

struct ConnectionEntry {
    task: AbortHandle,
    stage: ConnectionStage,
    since: Instant,
    /// The address and length of the reply that is being sent. Several connections may share one.
    unsent: Option<(usize, usize)>,
}

#[derive(Default)]
struct ConnectionTable {
    entries: HashMap<u64, ConnectionEntry>,
    next_id: u64,
}

/// A shared table of the open connections.
#[derive(Clone, Default)]
pub struct Connections(Arc<Mutex<ConnectionTable>>);

/// A connection's handle to its entry in the table.
#[derive(Clone)]
pub struct ConnectionHandle {
    all: Connections,
    id: u64,
}

impl Connections {
    pub fn is_full(&self) -> bool {
        self.0.lock().entries.len() >= MAX_CONNECTIONS
    }

    /// Closes the connection with the lowest priority. Returns false if all have a request in progress.
    pub fn close_one(&self) -> bool {
        let mut table = self.0.lock();
        let closable =
            table.entries.iter().filter(|(_, entry)| entry.stage != ConnectionStage::Working);
        let least = closable.min_by_key(|(_, entry)| (entry.stage, entry.since)).map(|(&id, _)| id);
        let closed = least.and_then(|id| table.entries.remove(&id));
        drop(table);
        closed.map(|entry| entry.task.abort()).is_some()
    }

    pub fn spawn<F: Future<Output = ()> + Send + 'static>(
        &self,
        serve: impl FnOnce(ConnectionHandle) -> F,
    ) {
        let mut table = self.0.lock();
        table.next_id += 1;
        let (all, id) = (self.clone(), table.next_id);
        let served = serve(ConnectionHandle { all: all.clone(), id });
        let task = tokio::spawn(async move {
            served.await;
            all.0.lock().entries.remove(&id);
        });
        let entry = ConnectionEntry {
            task: task.abort_handle(),
            stage: ConnectionStage::Unproven,
            since: Instant::now(),
            unsent: None,
        };
        table.entries.insert(id, entry);
    }
}

impl ConnectionHandle {
    fn with_entry<T>(&self, change: impl FnOnce(&mut ConnectionEntry) -> T) -> Option<T> {
        self.all.0.lock().entries.get_mut(&self.id).map(change)
    }

    pub fn enter(&self, stage: ConnectionStage) {
        self.with_entry(|entry| (entry.stage, entry.since) = (stage, Instant::now()));
    }

    pub fn is_unproven(&self) -> bool {
        self.with_entry(|entry| entry.stage) == Some(ConnectionStage::Unproven)
    }

    /// Tracks a large reply until it is sent, and closes slow readers if unread replies exceed the limit.
    pub fn hold(&self, reply: Bytes) -> Bytes {
        self.with_entry(|entry| entry.unsent = Some((reply.as_ptr().addr(), reply.len())));
        let mut table = self.all.0.lock();
        let overdue =
            table.entries.iter().filter(|(_, entry)| entry.since.elapsed() > READING_GRACE);
        let mut unread: Vec<_> =
            overdue.filter_map(|(&id, entry)| Some((entry.since, id, entry.unsent?))).collect();
        unread.sort_unstable_by(|a, b| b.cmp(a));
        let mut kept = HashMap::new();
        let mut total = 0;
        for (_, id, (address, length)) in unread {
            // The newest stays whatever its size, so that a large download can finish.
            let is_kept = *kept.entry(address).or_insert_with(|| {
                total += length;
                total == length || total <= MAX_UNREAD_BYTES
            });
            if let Some(entry) = (!is_kept).then(|| table.entries.remove(&id)).flatten() {
                entry.task.abort();
            }
        }
        Bytes::from_owner(Held { reply, connection: self.clone() })
    }
}

struct Held {
    reply: Bytes,
    connection: ConnectionHandle,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.reply
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.connection.with_entry(|entry| entry.unsent = None);
    }
}
