//! Parses one `trainer_state.json`, and turns its history into a run.

use std::sync::Arc;

use crate::io::literal::{self, Literal};
use crate::metrics::Skips;
use crate::model::runs::{Param, Params, Reason, Run, RunState};

/// The settings that the file has. The rest are in a pickle, which is never opened.
const SETTINGS: [&str; 2] = ["train_batch_size", "num_train_epochs"];

/// One parsed `trainer_state.json`.
pub struct TrainerHistory<'a>(Literal<'a>);

impl<'a> TrainerHistory<'a> {
    /// `None` if the text is truncated, or is another kind of file.
    pub fn parse(text: &'a str) -> Option<Self> {
        let state = literal::parse(text)?;
        matches!(state.get("log_history")?, Literal::List(_)).then_some(Self(state))
    }

    fn entries(&self) -> &[Literal<'a>] {
        self.0.get("log_history").map_or(&[], Literal::items)
    }

    fn number(&self, key: &str) -> f64 {
        self.0.get(key).and_then(as_number).unwrap_or(0.0)
    }

    /// Whether this is a later state of the same attempt.
    pub fn continues(&self, earlier: &Self) -> bool {
        let reach = |state: &Self| (state.number("global_step"), state.entries().len());
        reach(self) > reach(earlier) && self.agrees_with(earlier)
    }

    /// Whether this has every entry of the other.
    pub fn contains(&self, other: &Self) -> bool {
        self.entries().len() >= other.entries().len() && self.agrees_with(other)
    }

    /// Whether either history is a prefix of the other.
    fn agrees_with(&self, other: &Self) -> bool {
        // Numbers are compared as written, since NaN equals nothing.
        let is_same = |(a, b): (&Literal, &Literal)| {
            let (a, b) = (a.entries(), b.entries());
            a.map(|(key, value)| (key, value.text())).eq(b.map(|(key, value)| (key, value.text())))
        };
        self.entries().iter().zip(other.entries()).all(is_same)
    }

    pub fn to_run(&self, name: String, written_at: f64, skips: &Skips) -> Run {
        let mut run = Run::draft(name, skips.clone());
        let (mut closed_at, mut values) = (None, Vec::new());
        for entry in self.entries() {
            let step = entry.get("step").and_then(as_number);
            let Some(step) = step.filter(|step| step.fract() == 0.0).map(|step| step as i64) else {
                entry.flatten("", &mut values);
                run.set_aside(Reason::NoRound, values.drain(..).count());
                continue;
            };
            // The closing entry has means of the whole run, and an evaluation after it may be of
            // the best checkpoint. Neither replaces a value of the last step.
            let closes = entry.get("train_runtime").is_some();
            closed_at = if closes { Some(step) } else { closed_at.filter(|&end| step <= end) };
            for (key, value) in entry.entries().filter(|&(key, _)| key != "step") {
                if !value.flatten(key, &mut values) {
                    let (path, cut) = (&run.id, literal::CUT);
                    skips.add("bad_column", format_args!("{path}, step {step}: left out: {cut}"));
                }
            }
            for (name, value) in values.drain(..) {
                match closed_at.and_then(|_| run.curve(&name)?.get(step)) {
                    None => run.set_value(step, &name, value),
                    Some(known) if known.to_bits() == value.to_bits() => {
                        run.set_value(step, &name, value)
                    }
                    Some(_) => run.keep_repeated(step, &name, value),
                }
            }
        }
        let planned = Some(self.number("max_steps")).filter(|&steps| steps >= 1.0);
        let is_done =
            closed_at.is_some() || planned.is_some_and(|steps| self.number("global_step") >= steps);
        run.note_progress(written_at);
        run.status.planned_rounds = planned.map(|steps| steps as u64);
        run.status.mark_end(is_done.then_some(RunState::Completed), Some(written_at));
        run.status.name = self.0.get("trial_name").and_then(Literal::text).unwrap_or("").into();
        run.params = Arc::new(self.params());
        run
    }

    fn params(&self) -> Params {
        let own = self.0.entries().filter(|(key, _)| SETTINGS.contains(key));
        let searched = self.0.get("trial_params").into_iter().flat_map(Literal::entries);
        let mut params = Params::new();
        for (name, value) in own.chain(searched) {
            value.text().inspect(|text| Param::from_text(text).add_to(&mut params, name));
        }
        params
    }
}

/// Some tools put every number in quotes.
fn as_number(value: &Literal) -> Option<f64> {
    value.text()?.parse().ok()
}
