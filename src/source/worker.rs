//! A thread for calls that may never return.
//!
//! At most one call is outstanding, so a dead mount or a hung driver costs one thread however often
//! it is scraped. Nothing ever joins the thread, so it cannot hold up the exit.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

pub struct Worker<Question, Answer> {
    questions: SyncSender<Question>,
    answers: Receiver<Answer>,
    asked_at: Option<Instant>,
    /// `None` if the system refused the thread, which then counts as one that has ended.
    thread: Option<JoinHandle<()>>,
}

/// The thread's end of a [`Worker`].
pub struct Inbox<Question, Answer> {
    questions: Receiver<Question>,
    answers: SyncSender<Answer>,
}

impl<Question, Answer> Inbox<Question, Answer> {
    /// Answers until the worker is dropped.
    pub fn serve(self, mut answer: impl FnMut(Question) -> Answer) {
        for question in &self.questions {
            if self.answers.send(answer(question)).is_err() {
                break;
            }
        }
    }
}

impl<Question: Send + 'static, Answer: Send + 'static> Worker<Question, Answer> {
    pub fn new(name: &str, answer: impl FnMut(Question) -> Answer + Send + 'static) -> Self {
        Self::with_setup(name, |inbox| inbox.serve(answer))
    }

    /// For state that must be made, and dropped, on the thread itself.
    pub fn with_setup(
        name: &str,
        body: impl FnOnce(Inbox<Question, Answer>) + Send + 'static,
    ) -> Self {
        let (questions, their_questions) = mpsc::sync_channel(1);
        let (their_answers, answers) = mpsc::sync_channel(1);
        let inbox = Inbox { questions: their_questions, answers: their_answers };
        let thread = thread::Builder::new().name(name.to_owned()).spawn(|| body(inbox)).ok();
        Self { questions, answers, asked_at: None, thread }
    }

    /// Starts a call, unless one is still running.
    pub fn ask(&mut self, question: Question) {
        if !self.is_busy() && self.questions.try_send(question).is_ok() {
            self.asked_at = Some(Instant::now());
        }
    }

    /// Waits until the call is `deadline` old, so only the first scrape waits for a stuck one.
    pub fn answer(&mut self, deadline: Duration) -> Option<Answer> {
        let left = deadline.saturating_sub(self.asked_at?.elapsed());
        let received = self.answers.recv_timeout(left);
        if !matches!(received, Err(RecvTimeoutError::Timeout)) {
            self.asked_at = None;
        }
        received.ok()
    }

    /// Whether a call is running. An answer that missed its deadline is stale, and is discarded.
    pub fn is_busy(&mut self) -> bool {
        if self.asked_at.is_some() && !matches!(self.answers.try_recv(), Err(TryRecvError::Empty)) {
            self.asked_at = None;
        }
        self.asked_at.is_some()
    }

    /// Lets the thread end. The handle tells when it has.
    pub fn retire(self) -> Option<JoinHandle<()>> {
        self.thread
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stuck_call_is_not_repeated_and_its_late_answer_is_not_served() {
        let (release, gate) = mpsc::channel();
        let mut worker = Worker::new("test", move |question: u32| gate.recv().map(|()| question));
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
}
