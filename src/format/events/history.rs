//! Makes curves of the values of a run's writers, which are given in order of wall time.

use super::clock::StepClock;
use super::verdict::{StepBack, judge, would_wipe};
use crate::clock::unix_now;
use crate::model::runs::{Curve, Point, Reason, Run};

/// Points go to their curve in batches, which costs less than one by one.
const BATCH_POINTS: usize = 256;

/// One scalar, and the number of the file that it is from.
#[derive(Clone, Copy)]
pub struct LoggedScalar {
    pub writer: usize,
    pub time: f64,
    pub step: i64,
    pub value: f64,
}

/// The state of the process that writes one event file.
#[derive(Clone, Default)]
pub struct EventWriter {
    pub opened_at: Option<f64>,
    /// The wall time of the writer's latest value, in Unix seconds.
    pub last_at: Option<f64>,
    /// The step and time of a pending `purge_step`. It is applied at the writer's next value, so that an idle
    /// rank purges nothing.
    pub purge: Option<(i64, f64)>,
    /// This writer was assumed to have ended, and another has replaced some of its values.
    is_replaced: bool,
    is_from_scratch: bool,
}

#[derive(Clone, Default)]
struct Tag {
    /// The highest step, and who wrote it.
    last: Option<i64>,
    writer: usize,
    batch: Vec<Point>,
    /// A value whose step went back, and those after it, until it is clear what that meant.
    held: Vec<LoggedScalar>,
    /// An undo record for when another writer truncated the curve: the former writer, the step of the cut,
    /// and the curve before it.
    replaced: Option<Box<(usize, i64, Curve)>>,
}

/// The state of a run's curves between two values.
#[derive(Default)]
pub struct CurveState {
    pub writers: Vec<EventWriter>,
    /// Indexed by metric number.
    tags: Vec<Tag>,
    clock: StepClock,
    /// Backups of the tags and curves whose held values are shown by a guess. [`Self::resume`] restores them.
    guessed: Vec<(usize, Tag, Curve)>,
}

impl CurveState {
    #[inline(always)]
    pub fn add(&mut self, metric: usize, logged: LoggedScalar, run: &mut Run) {
        let writer = &self.writers[logged.writer];
        if writer.last_at.is_none() || writer.purge.is_some() || writer.is_replaced {
            self.activate_writer(logged, run);
        }
        self.writers[logged.writer].last_at = Some(logged.time);
        if metric >= self.tags.len() {
            self.tags.resize_with(metric + 1, Tag::default);
        }
        let tag = &mut self.tags[metric];
        if tag.last >= Some(logged.step) || !tag.held.is_empty() {
            if tag.held.pop_if(|held| held.step == logged.step).is_some() {
                run.metrics[metric].value.set_aside(
                    if logged.step == 0 { Reason::NoRound } else { Reason::Replaced },
                    1,
                );
            }
            tag.held.push(logged);
            return self.decide(metric, false, run);
        }
        (tag.last, tag.writer) = (Some(logged.step), logged.writer);
        tag.batch.push((logged.step, logged.value));
        if tag.batch.len() == BATCH_POINTS {
            tag.flush(metric, run);
        }
        self.clock.note(logged.step, logged.time, run);
    }

    pub fn highest_step(&self) -> Option<i64> {
        self.tags.iter().filter_map(|tag| tag.last).max()
    }

    /// Brings the run up to date. [`Self::resume`] must come before the next value.
    pub fn pause(&mut self, run: &mut Run) {
        if let Some(beyond) = self.highest_step().and_then(|step| step.checked_add(1)) {
            run.times.rewind(beyond);
            run.durations.rewind(beyond);
        }
        for metric in 0..self.tags.len() {
            let tag = &mut self.tags[metric];
            tag.flush(metric, run);
            tag.batch = Vec::new();
            if !tag.held.is_empty() {
                self.guessed.push((metric, tag.clone(), run.metrics[metric].value.clone()));
                self.decide(metric, true, run);
            }
        }
        let times = self.writers.iter().filter_map(|writer| writer.last_at);
        if let Some(newest) = times.filter(|&time| time > 0.0).reduce(f64::max) {
            run.note_progress(newest.min(unix_now()));
        }
    }

    pub fn resume(&mut self, run: &mut Run) {
        for (metric, tag, curve) in self.guessed.drain(..) {
            (self.tags[metric], run.metrics[metric].value) = (tag, curve);
        }
    }

    /// Whether the writer had logged its last value by `time`.
    fn had_ended(&self, writer: usize, time: Option<f64>) -> bool {
        self.writers[writer].last_at <= time
    }

    /// Handles a writer's first value, or its first after a `purge_step` or after it was assumed to have
    /// ended.
    #[cold]
    fn activate_writer(
        &mut self,
        LoggedScalar { writer: number, time, .. }: LoggedScalar,
        run: &mut Run,
    ) {
        let writer = &mut self.writers[number];
        let (purge, was_replaced) = (writer.purge.take(), std::mem::take(&mut writer.is_replaced));
        if writer.last_at.is_none() {
            let opened_at = Some(writer.opened_at.map_or(time, |opened| opened.min(time)));
            writer.opened_at = opened_at;
            run.status.started_at = run.status.started_at.or(Some(time).filter(|&time| time > 0.0));
            if (0..self.writers.len()).all(|other| self.had_ended(other, opened_at)) {
                self.clock.pause();
            }
        }
        for metric in 0..self.tags.len() {
            if was_replaced {
                self.tags[metric].restore(number, metric, run);
            }
            let holder = self.tags[metric].writer;
            if let Some((step, time)) = purge
                && self.tags[metric].last >= Some(step)
                && (holder == number || self.had_ended(holder, Some(time)))
            {
                let held = std::mem::take(&mut self.tags[metric].held);
                run.metrics[metric].value.set_aside(Reason::Restarted, held.len());
                self.cut(metric, step, number, run);
            }
        }
    }

    /// Records the tag's held values as far as their meaning is clear. With `guesses`, it records all of
    /// them.
    #[cold]
    fn decide(&mut self, metric: usize, guesses: bool, run: &mut Run) {
        self.tags[metric].flush(metric, run);
        while let Some(&LoggedScalar { writer, time, step, value }) = self.tags[metric].held.first()
        {
            if self.tags[metric].last > Some(step) {
                let is_restart = match self.verdict(metric, run) {
                    StepBack::Open { looks_like_restart } if guesses => looks_like_restart,
                    StepBack::Open { .. } => return,
                    verdict => verdict == StepBack::Restart,
                };
                if is_restart && guesses {
                    self.tags[metric].rewind(step, metric, run);
                } else if is_restart {
                    let is_new = self.tags[metric].writer != writer;
                    let wipes = would_wipe(run.metrics[metric].value.points(), step);
                    self.writers[writer].is_from_scratch |= is_new && wipes;
                    self.cut(metric, step, writer, run);
                }
            }
            let tag = &mut self.tags[metric];
            tag.held.remove(0);
            if tag.last <= Some(step) {
                (tag.last, tag.writer) = (Some(step), writer);
                run.add_points(metric, &[(step, value)]);
                if !guesses {
                    self.clock.note(step, time, run);
                }
            // Step 0 is also what a call without a step writes.
            } else if step != 0 || run.metrics[metric].value.get(0).is_none() {
                run.add_points(metric, &[(step, value)]);
                if step != 0 {
                    StepClock::note_late(step, time, run);
                }
            } else {
                run.metrics[metric].value.set_aside(Reason::NoRound, 1);
            }
        }
    }

    fn verdict(&self, metric: usize, run: &Run) -> StepBack {
        let Tag { writer: holder, held, .. } = &self.tags[metric];
        let (writer, is_new) = (&self.writers[held[0].writer], held[0].writer != *holder);
        if is_new && !self.had_ended(*holder, writer.opened_at) {
            return StepBack::Lone;
        } else if is_new && writer.is_from_scratch {
            return StepBack::Restart;
        }
        let next: Vec<_> = held[1..].iter().map(|logged| logged.step).collect();
        judge(&run.metrics[metric].value, held[0].step, &next, is_new)
    }

    /// Drops the tag's values from this step on. Another writer's values are backed up in case that writer is
    /// still running.
    fn cut(&mut self, metric: usize, step: i64, by: usize, run: &mut Run) {
        let tag = &mut self.tags[metric];
        tag.flush(metric, run);
        if tag.writer != by {
            self.writers[tag.writer].is_replaced = true;
            let curve = &mut run.metrics[metric].value;
            curve.settle();
            tag.replaced = Some((tag.writer, step, curve.clone()).into());
        }
        self.clock.note_cut(tag.last);
        tag.rewind(step, metric, run);
    }
}

impl Tag {
    fn flush(&mut self, metric: usize, run: &mut Run) {
        run.add_points(metric, &self.batch);
        self.batch.clear();
    }

    fn rewind(&mut self, step: i64, metric: usize, run: &mut Run) {
        let curve = &mut run.metrics[metric].value;
        curve.rewind(step);
        self.last = curve.last().map(|(last, _)| last);
    }

    /// Restores the values that were cut from a writer that turns out to be still running.
    fn restore(&mut self, writer: usize, metric: usize, run: &mut Run) {
        let Some(replaced) = self.replaced.take_if(|old| old.0 == writer) else { return };
        let (_, from, old) = *replaced;
        self.flush(metric, run);
        let (old, new) = (old.points(), &run.metrics[metric].value);
        let cut = old.range(old.first_from(from, 0..old.len())..old.len());
        let missing: Vec<_> = cut.filter(|&(step, _)| new.get(step).is_none()).collect();
        run.metrics[metric].value.take_back(Reason::Restarted, missing.len());
        run.add_points(metric, &missing);
        if let Some((last, _)) = old.last().filter(|&(last, _)| Some(last) > self.last) {
            (self.last, self.writer) = (Some(last), writer);
        }
    }
}
