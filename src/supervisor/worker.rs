//! A call that may never return, and the state that it works on.
//!
//! At most one call is outstanding, so a dead mount or a hung driver costs one thread however often
//! it is scraped.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, TryRecvError};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::pool::Pool;

/// A wait that ends this much after its deadline was itself kept from running.
const OVERSLEPT: Duration = Duration::from_millis(100);
/// A driver can also hang by spinning, which looks like waiting for a CPU.
const LONGEST_STARVATION: Duration = Duration::from_secs(30);

/// Why a call has missed its deadline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MissedDeadline {
    Stuck,
    /// This process gets too little CPU time.
    Starved,
}

type Answerer<Question, Answer> = Arc<Mutex<dyn FnMut(Question) -> Answer + Send>>;

/// Runs one call at a time on a pool, and waits for its result until a deadline.
pub struct Worker<Question: 'static, Answer: 'static> {
    pool: Pool,
    /// `None` only while it is being dropped.
    answerer: Option<Answerer<Question, Answer>>,
    outstanding: Option<(Instant, Receiver<Answer>)>,
    /// Whether the outstanding call has been seen asleep past its deadline.
    is_stuck: bool,
}

impl<Question: Send, Answer: Send> Worker<Question, Answer> {
    /// Adds a thread to the pool, so that one is free however many other calls are stuck.
    pub fn new(pool: &Pool, answer: impl FnMut(Question) -> Answer + Send + 'static) -> Self {
        pool.add_thread();
        let answerer: Answerer<Question, Answer> = Arc::new(Mutex::new(answer));
        Self { pool: pool.clone(), answerer: Some(answerer), outstanding: None, is_stuck: false }
    }

    /// Like [`Self::new`], for state whose creation may hang too. The first call creates it.
    pub fn with_state<State: Send + 'static>(
        pool: &Pool,
        make: impl Fn() -> State + Send + 'static,
        answer: fn(&mut State) -> Answer,
    ) -> Self {
        let mut state = None;
        Self::new(pool, move |_| answer(state.get_or_insert_with(&make)))
    }

    /// Starts a call, unless one is still running.
    pub fn ask(&mut self, question: Question) {
        if let Some(answerer) = self.answerer.clone()
            && !self.is_busy()
        {
            let (reply, answer) = mpsc::sync_channel(1);
            (self.outstanding, self.is_stuck) = (Some((Instant::now(), answer)), false);
            self.pool.run(move || drop(reply.send(answerer.lock()(question))));
        }
    }

    /// Waits until the call is `deadline` old, so only the first scrape waits for a stuck one.
    pub fn answer(&mut self, deadline: Duration) -> Option<Answer> {
        self.outstanding.as_ref()?;
        self.pool.start_all();
        self.answer_however_late(deadline)
    }

    /// Like [`Self::answer`], for a caller that must not take its own lack of CPU time for a hang.
    pub fn answer_or_cause(&mut self, deadline: Duration) -> Result<Answer, MissedDeadline> {
        let (asked_at, _) = self.outstanding.as_ref().ok_or(MissedDeadline::Stuck)?;
        let (asked_at, due) = (*asked_at, Instant::now().max(*asked_at + deadline));
        if let Some(answer) = self.answer(deadline) {
            return Ok(answer);
        }
        let is_starved = !self.is_stuck
            && asked_at.elapsed() < LONGEST_STARVATION
            && (due.elapsed() > OVERSLEPT || self.pool.waits_for_cpu());
        self.is_stuck = !is_starved;
        // The call may have ended while its thread was looked at.
        self.answer_however_late(deadline).ok_or(if is_starved {
            MissedDeadline::Starved
        } else {
            MissedDeadline::Stuck
        })
    }

    /// Like [`Self::answer`], for answers that carry their own age. Never waits past the deadline.
    pub fn answer_however_late(&mut self, deadline: Duration) -> Option<Answer> {
        let (asked_at, answer) = self.outstanding.as_ref()?;
        let received = answer.recv_timeout(deadline.saturating_sub(asked_at.elapsed()));
        if !matches!(received, Err(RecvTimeoutError::Timeout)) {
            self.outstanding = None;
        }
        received.ok()
    }

    pub fn owes_an_answer(&self) -> bool {
        self.outstanding.is_some()
    }

    /// Whether a call is running. An answer that missed its deadline is stale, and is discarded.
    pub fn is_busy(&mut self) -> bool {
        if let Some((_, answer)) = &self.outstanding
            && !matches!(answer.try_recv(), Err(TryRecvError::Empty))
        {
            self.outstanding = None;
        }
        self.outstanding.is_some()
    }
}

/// The state is dropped by the pool, because releasing a device can hang as well.
impl<Question, Answer> Drop for Worker<Question, Answer> {
    fn drop(&mut self) {
        self.outstanding = None;
        let answerer = self.answerer.take();
        self.pool.end_thread_after(|| drop(answerer));
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn a_stuck_call_is_not_repeated_and_its_late_answer_is_not_served() {
        let (release, gate) = mpsc::channel();
        let mut worker =
            Worker::new(&Pool::new("test"), move |question: u32| gate.recv().map(|()| question));
        for question in 1..=3 {
            worker.ask(question);
            assert_eq!(worker.answer(Duration::from_millis(10)), None);
        }
        release.send(()).unwrap();
        while worker.is_busy() {
            thread::yield_now();
        }
        release.send(()).unwrap();
        worker.ask(4);
        assert_eq!(worker.answer(Duration::from_secs(60)), Some(Ok(4)));
    }

    #[test]
    fn calls_behind_stuck_ones_are_answered_and_every_thread_ends() {
        let (pool, (release, gate)) = (Pool::new("test"), mpsc::channel::<()>());
        let gate = Arc::new(Mutex::new(gate));
        let worker = |is_stuck: bool| {
            let gate = gate.clone();
            Worker::new(&pool, move |()| is_stuck && gate.lock().recv().is_ok())
        };
        let mut workers = [true, true, false].map(worker);
        for _ in 0..3 {
            workers.iter_mut().for_each(|worker| worker.ask(()));
            assert_eq!(workers[2].answer(Duration::from_secs(60)), Some(false));
        }
        drop(workers);
        let retired = pool.retire();
        assert!(!retired.has_ended());
        drop(release);
        while !retired.has_ended() {
            thread::yield_now();
        }
    }
}
