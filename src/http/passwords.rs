//! Basic auth, without making bcrypt the cost of a scrape or a way to starve one.
//!
//! Once a user's password has been seen, comparing digests settles every later attempt, right or
//! wrong. Until then checks run one at a time, and clients' addresses take turns.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use ring::hmac;
use ring::rand::SystemRandom;
use tokio::sync::{Mutex as Turn, Semaphore};

const LANES: usize = 64;
const MAX_WAITING_IN_A_LANE: usize = 512;
/// So that a scraper with an outdated password costs one check.
const REMEMBERED_FAILURES: usize = 16;
/// Longer than a check at the usual costs, so that the time of a refusal does not show who exists.
const REFUSAL_TIME: Duration = Duration::from_millis(500);
/// bcrypt reads no further.
const MAX_PASSWORD_BYTES: usize = 72;

type Digest = Vec<u8>;

#[derive(Default)]
struct PasswordCache {
    right: Option<Digest>,
    wrong: VecDeque<Digest>,
}

struct User {
    hash: String,
    known: Mutex<PasswordCache>,
}

impl User {
    /// Digests are keyed with a secret, so the time that comparing them takes tells nothing.
    fn recall(&self, digest: &Digest) -> Option<bool> {
        let known = self.known.lock();
        let was_wrong = || known.wrong.contains(digest).then_some(false);
        known.right.as_ref().map(|right| right == digest).or_else(was_wrong)
    }

    fn verify(&self, password: &[u8], digest: Digest) -> bool {
        let is_right = bcrypt::verify(password, &self.hash).unwrap_or(false);
        let mut known = self.known.lock();
        if is_right {
            known.right = Some(digest);
        } else {
            known.wrong.push_front(digest);
            known.wrong.truncate(REMEMBERED_FAILURES);
        }
        is_right
    }
}

/// The users of basic auth, and the queue in which their passwords are checked.
pub struct Passwords {
    users: HashMap<Vec<u8>, Arc<User>>,
    key: hmac::Key,
    hasher: RandomState,
    /// Room to wait, and the turn among the addresses that share the lane.
    lanes: [(Semaphore, Turn<()>); LANES],
    checker: Turn<()>,
}

impl Passwords {
    pub fn new(hashes: &BTreeMap<String, String>) -> Result<Self, String> {
        let user = |hash: &String| Arc::new(User { hash: hash.clone(), known: Mutex::default() });
        Ok(Self {
            users: hashes.iter().map(|(name, hash)| (name.clone().into(), user(hash))).collect(),
            key: hmac::Key::generate(hmac::HMAC_SHA256, &SystemRandom::new())
                .map_err(|_| "the system gives no random numbers; allow the getrandom call")?,
            hasher: RandomState::new(),
            lanes: std::array::from_fn(|_| (Semaphore::new(MAX_WAITING_IN_A_LANE), Turn::new(()))),
            checker: Turn::new(()),
        })
    }

    pub async fn accept(self: &Arc<Self>, authorization: &[u8], client: IpAddr) -> bool {
        let refuse_at = tokio::time::Instant::now() + REFUSAL_TIME;
        let is_right = self.check(authorization, client).await == Some(true);
        if !is_right {
            tokio::time::sleep_until(refuse_at).await;
        }
        is_right
    }

    async fn check(self: &Arc<Self>, authorization: &[u8], client: IpAddr) -> Option<bool> {
        let (name, password) = parse_basic(authorization)?;
        let user = self.users.get(&name)?.clone();
        let digest = hmac::sign(&self.key, &password).as_ref().to_vec();
        if let Some(is_right) = user.recall(&digest) {
            return Some(is_right);
        }
        let this = self.clone();
        // A task of its own, so that a scraper that gives up waiting still gets in the next time.
        let checked = tokio::spawn(async move {
            let (room, lane) = &this.lanes[this.hasher.hash_one(client) as usize % LANES];
            let _turns = (room.try_acquire().ok()?, lane.lock().await, this.checker.lock().await);
            match user.recall(&digest) {
                None => {
                    tokio::task::spawn_blocking(move || user.verify(&password, digest)).await.ok()
                }
                known => known,
            }
        });
        checked.await.ok()?
    }
}

/// The user and the password of an `Authorization` header.
pub fn parse_basic(header: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let (scheme, encoded) = header.split_at_checked(6)?;
    let mut name = STANDARD.decode(encoded.trim_ascii()).ok()?;
    let mut password = name.split_off(name.iter().position(|&byte| byte == b':')?).split_off(1);
    password.truncate(MAX_PASSWORD_BYTES);
    scheme.eq_ignore_ascii_case(b"basic ").then_some((name, password))
}
