//! Names the curves of a training, so that values that are printed under one name stay apart.

use std::collections::BTreeMap;

use super::axis::RoundCounter;
use super::entries::ValueName;
use super::training::{PlacedEntry, Stream, Training};
use crate::format::words::DataSplit;
use crate::model::runs::Run;

/// Up to this many values in a round are told apart by their labels or their order, and not averaged.
const MAX_KINDS: usize = 4;

impl Training<'_> {
    /// The metric's name as printed, plus the phase, unit or label that sets it apart from other streams.
    pub fn metric_name(&self, stream: Stream, all: &[Stream], axis: RoundCounter) -> String {
        let ValueName { text, unit, phase, namesakes } = self.name(stream);
        let rivals = Vec::from_iter(
            all.iter()
                .filter(|&&own| own != stream && self.name(own).text == *text)
                .map(|&own| (own, self.name(own))),
        );
        let needs_phase = |phase: &DataSplit| {
            DataSplit::of_name(text).is_none()
                && (*phase != DataSplit::Train
                    || rivals
                        .iter()
                        .any(|(own, name)| name.phase.is_none() && own.has_step == stream.has_step))
        };
        let phase_of = |name: &ValueName| name.phase.filter(|&own| own != DataSplit::Train);
        let alike =
            || rivals.iter().filter(|(_, name)| phase_of(name) == phase_of(self.name(stream)));
        let mut name = phase
            .filter(needs_phase)
            .map_or(text.clone(), |phase| format!("{}/{text}", phase.label()));
        if !stream.has_step && alike().any(|(own, _)| own.has_step) {
            name =
                format!("{}/{name}", if axis == RoundCounter::Round { "round" } else { "epoch" });
        }
        if !unit.is_empty()
            && alike().any(|(own, other)| own.has_step == stream.has_step && other.unit != *unit)
        {
            name += &format!(" ({unit})");
        }
        for label in [stream.subject, stream.section].into_iter().flatten() {
            let words = self.distinguishing_words(label, all);
            name = if words.is_empty() { name } else { format!("{words}/{name}") };
        }
        if *namesakes > 0 { format!("{name} #{}", namesakes + 1) } else { name }
    }

    /// A stream's subject or section, without leading words that all streams share, such as a logger's name.
    fn distinguishing_words(&self, label: u32, all: &[Stream]) -> String {
        let words = |label: u32| self.all.labels.get(label).split(' ');
        let labels = || all.iter().flat_map(|own| [own.subject, own.section]).flatten();
        let is_shared =
            |&(at, word): &(usize, &str)| labels().all(|own| words(own).nth(at) == Some(word));
        Vec::from_iter(words(label).enumerate().skip_while(is_shared).map(|(_, word)| word))
            .join(" ")
    }

    /// Splits a stream that has a few values per round into separate curves. Returns each curve's name
    /// prefix, name suffix and values.
    pub fn kinds(
        &self,
        placed: &[PlacedEntry],
        axis: RoundCounter,
    ) -> Vec<(String, String, Vec<PlacedEntry>)> {
        let in_a_row = |placed: &[PlacedEntry]| {
            Vec::from_iter(
                placed.chunk_by(|a, b| (a.round, a.writer) == (b.round, b.writer)).map(<[_]>::len),
            )
        };
        let sizes = in_a_row(placed);
        let mut by_label = BTreeMap::<u32, Vec<PlacedEntry>>::new();
        placed.iter().for_each(|own| by_label.entry(own.label).or_default().push(*own));
        let is_shared = 2 * sizes.iter().filter(|&&size| size > 1).count() > sizes.len();
        if is_shared
            && (2..=MAX_KINDS).contains(&by_label.len())
            && by_label.values().all(|own| 2 * in_a_row(own).len() >= sizes.len())
        {
            let prefix = |label: u32| {
                Some(self.all.labels.get(label))
                    .filter(|own| !own.is_empty())
                    .map_or(String::new(), |own| format!("{own}/"))
            };
            return by_label
                .into_iter()
                .map(|(label, own)| (prefix(label), String::new(), own))
                .collect();
        }
        let rounds = || placed.chunk_by(|a, b| (a.round, a.writer) == (b.round, b.writer));
        // Lines with the same step come from different ranks, unless text such as `Evaluating` always
        // separates them. Lines within one federated round come from different clients.
        let is_set_apart = || rounds().all(|own| own[1..].iter().all(|later| later.follows_text));
        let is_numbered_apart = is_shared
            && axis != RoundCounter::Round
            && sizes.iter().all(|&size| size <= MAX_KINDS)
            && (!placed[0].has_counter || is_set_apart());
        if !is_numbered_apart {
            return vec![(String::new(), String::new(), placed.to_vec())];
        }
        let nth = |at: usize| {
            (
                String::new(),
                if at == 0 { String::new() } else { format!(" #{}", at + 1) },
                Vec::from_iter(rounds().filter_map(|own| own.get(at).copied())),
            )
        };
        (0..MAX_KINDS).map(nth).filter(|(.., own)| !own.is_empty()).collect()
    }
}

/// Appends ` #2`, ` #3` and so on to a name that is taken, so that two streams never share a curve.
pub fn unused_name(run: &Run, name: String) -> String {
    let numbered = (2..).map(|number| format!("{name} #{number}"));
    [name.clone()]
        .into_iter()
        .chain(numbered)
        .find(|own| run.metrics.find(own).is_none())
        .unwrap_or_default()
}
