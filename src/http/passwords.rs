//! Basic auth that keeps bcrypt off the path of a scrape, and lets no client starve one.
//!
//! Once a user's correct password has been seen, a digest comparison decides every later attempt. Until then
//! bcrypt checks run one at a time, shared fairly among the clients' addresses.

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
use tokio::sync::{Mutex as AsyncMutex, Semaphore};

const LANES: usize = 64;
const MAX_WAITING_IN_A_LANE: usize = 512;
/// Wrong passwords cached per user, so that a scraper with an outdated one costs a single bcrypt check.
const REMEMBERED_FAILURES: usize = 16;
/// Every refusal takes this long, more than a usual bcrypt check, so timing does not reveal which users
/// exist.
const REFUSAL_TIME: Duration = Duration::from_millis(500);
/// bcrypt ignores any bytes after these.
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
    /// The cached result for a digest, if any. Digests are keyed with a secret, so comparing them leaks
    /// nothing.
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
    /// Queues chosen by a hash of the address. Each has a limit on waiters, and a lock that lets one through.
    lanes: [(Semaphore, AsyncMutex<()>); LANES],
    checker: AsyncMutex<()>,
}

impl Passwords {
    pub fn new(hashes: &BTreeMap<String, String>) -> Result<Self, String> {
        let user = |hash: &String| Arc::new(User { hash: hash.clone(), known: Mutex::default() });
        Ok(Self {
            users: hashes.iter().map(|(name, hash)| (name.clone().into(), user(hash))).collect(),
            key: hmac::Key::generate(hmac::HMAC_SHA256, &SystemRandom::new())
                .map_err(|_| "the system gives no random numbers; allow the getrandom call")?,
            hasher: RandomState::new(),
            lanes: std::array::from_fn(|_| {
                (Semaphore::new(MAX_WAITING_IN_A_LANE), AsyncMutex::new(()))
            }),
            checker: AsyncMutex::new(()),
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
        // A separate task, so that the result is cached even if the scraper times out.
        let checked = tokio::spawn(async move {
            let (room, lane) = &this.lanes[this.hasher.hash_one(client) as usize % LANES];
            let _guards = (room.try_acquire().ok()?, lane.lock().await, this.checker.lock().await);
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
