//! The summary that a legacy strategy logs at its end: the only source of the clients' aggregated values.

use super::RunLog;
use crate::io::literal::Literal;
use crate::metrics::clip;
use crate::model::runs::Run;

const MAX_HISTORY_BYTES: usize = 8 << 20;

impl RunLog {
    /// Reads one line of the summary. The Message API's final table is ignored, as it has only five digits.
    pub(super) fn continue_history(&mut self, text: &str, run: &mut Run) {
        let Some((phase, mut dict)) = self.history.take() else { return };
        if text.is_empty() {
            return;
        }
        // Flower 1.8 prints the losses as Python strings, with the tabs and line ends spelled out.
        if text.starts_with("round ") || text.contains(r"\tround ") {
            for piece in text.split(r"\n") {
                let pair = piece.split_once("round ").and_then(|(_, rest)| rest.split_once(':'));
                let Some((Ok(round), loss)) = pair.map(|(round, loss)| (round.parse(), loss))
                else {
                    continue;
                };
                self.parsed(loss, run, |log, loss, run| {
                    log.set(round, &format!("{phase}/loss"), loss, run)
                });
            }
        } else if dict.len() + text.len() > MAX_HISTORY_BYTES {
            return self.skip_line("begins a summary of over 8 MiB, which is left out", run);
        } else if !text.ends_with("]}") {
            dict.push_str(text);
        } else {
            let set =
                |log: &mut Self, dict: &Literal, run: &mut Run| log.set_summary(phase, dict, run);
            return self.parsed(&(dict + text), run, set);
        }
        self.history = Some((phase, dict));
    }

    /// A list of rounds and losses, or a dict with such a list for each metric.
    pub(super) fn set_summary(&mut self, phase: &str, summary: &Literal, run: &mut Run) {
        for (key, pairs) in [("loss", summary)].into_iter().chain(summary.entries()) {
            let name = format!("{phase}/{}", clip(key));
            for pair in pairs.items() {
                if let [Literal::Number(round, _), value] = pair.items() {
                    self.set(*round as i64, &name, value, run);
                }
            }
        }
    }
}
