//! Looks up user names on a worker thread, because a directory server can be slow or hang.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use nix::unistd::{Uid, User};
use parking_lot::Mutex;

use crate::supervisor::pool::Pool;
use crate::supervisor::worker::Worker;

/// How long a scrape waits for names: enough that a job's first scrape usually has one.
const LOOKUP_TIMEOUT: Duration = Duration::from_millis(200);
const RETRY_AFTER: Duration = Duration::from_secs(60);

type UserNames = HashMap<u32, Result<String, Instant>>;

/// The names of the users who have jobs now.
pub struct Users {
    /// Each uid's name, or when its lookup failed. An answer after the timeout is still stored here.
    names: Arc<Mutex<UserNames>>,
    worker: Worker<Vec<u32>, ()>,
}

impl Users {
    pub fn new(pool: &Pool, rootfs: PathBuf) -> Self {
        let names = Arc::new(Mutex::new(UserNames::default()));
        let answers = names.clone();
        let worker = Worker::new(pool, move |uids: Vec<u32>| {
            for uid in uids {
                let name = look_up(uid, &rootfs).ok_or_else(Instant::now);
                answers.lock().insert(uid, name);
            }
        });
        Self { names, worker }
    }

    /// Looks up the uids that are not cached, and drops all other uids from the cache.
    pub fn follow(&mut self, mut uids: BTreeSet<u32>) {
        self.names.lock().retain(|uid, name| {
            name.as_ref().err().is_none_or(|asked| asked.elapsed() < RETRY_AFTER)
                && uids.remove(uid)
        });
        if !uids.is_empty() {
            self.worker.ask(uids.into_iter().collect());
            self.worker.answer(LOOKUP_TIMEOUT);
        }
    }

    /// The number stands in for a name that is not known, as in `ls -l`.
    pub fn name(&self, uid: u32) -> String {
        self.names
            .lock()
            .get(&uid)
            .and_then(|name| name.clone().ok())
            .unwrap_or_else(|| uid.to_string())
    }
}

fn look_up(uid: u32, rootfs: &Path) -> Option<String> {
    if rootfs == Path::new("/") {
        return Some(User::from_uid(Uid::from_raw(uid)).ok()??.name);
    }
    // The C library would answer with the container's users, not the host's.
    let passwd = crate::text::read_small_file(&rootfs.join("etc/passwd")).ok()?;
    passwd.lines().find_map(|line| {
        let mut fields = line.split(':');
        let name = fields.next()?;
        (fields.nth(1)?.parse() == Ok(uid)).then(|| name.to_owned())
    })
}
