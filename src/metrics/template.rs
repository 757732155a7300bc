//! From one scrape to the next, usually only the values change. They are then written into the text
//! that prometheus-client made for the same series, which costs a fraction of encoding it again.

use std::ops::Range;
use std::sync::Arc;

use super::Samples;
use super::encode::{as_integer, encode, sorted_names};

/// With more series the template is not reused, since a second copy of the text costs too much memory.
const MAX_SERIES: usize = 20_000;

struct ValueSlot {
    /// Where the value lies in the template.
    span: Range<usize>,
    value: f64,
    part: usize,
    row: usize,
}

/// Writes readings as Prometheus text, and reuses the last text where only values changed.
#[derive(Default)]
pub struct Encoder {
    template: String,
    /// The offset in `template` of the text from other programs, which is not reused.
    verbatim_start: usize,
    /// The samples that the template was made from. Empty if it is not to be reused.
    parts: Vec<Arc<Samples>>,
    slots: Vec<ValueSlot>,
    filled: String,
}

impl Encoder {
    pub fn encode(&mut self, parts: Vec<Arc<Samples>>) -> &str {
        let mut pairs = parts.iter().zip(&self.parts);
        if parts.len() == self.parts.len()
            && pairs.all(|(new, old)| new.has_same_series(old))
            && self.fill(&parts)
        {
            self.filled.extend(parts.iter().filter_map(|part| part.verbatim()));
            return &self.filled;
        }
        self.template.clear();
        self.parts.clear();
        self.slots.clear();
        encode(parts.clone(), &mut self.template);
        let is_reused = parts.iter().map(|part| part.len()).sum::<usize>() <= MAX_SERIES;
        if is_reused {
            self.find_slots(&parts);
        }
        self.verbatim_start = self.template.len();
        self.template.extend(parts.iter().filter_map(|part| part.verbatim()));
        if is_reused {
            self.parts = parts;
        }
        &self.template
    }

    fn find_slots(&mut self, parts: &[Arc<Samples>]) {
        let mut end = 0;
        let spans = self.template.split_terminator('\n').filter_map(|line| {
            end += line.len() + 1;
            if line.starts_with('#') {
                return None;
            }
            let (_, value) = line.rsplit_once(' ')?;
            Some(end - 1 - value.len()..end - 1)
        });
        let series = sorted_names(parts)
            .into_iter()
            .flat_map(|(part, named)| named.series().map(move |one| (part, one)));
        self.slots.extend(spans.zip(series).map(|(span, (part, one))| ValueSlot {
            span,
            value: one.value,
            part,
            row: one.row,
        }));
    }

    /// Writes the new values into `filled`. Returns false at a NaN or infinity, which only the library
    /// formats.
    fn fill(&mut self, parts: &[Arc<Samples>]) -> bool {
        self.filled.clear();
        let mut copied = 0;
        for slot in &self.slots {
            let value = parts[slot.part].value(slot.row);
            if value.to_bits() == slot.value.to_bits() {
                continue;
            }
            self.filled.push_str(&self.template[copied..slot.span.start]);
            copied = slot.span.end;
            match as_integer(value) {
                Some(integer) => self.filled.push_str(itoa::Buffer::new().format(integer)),
                None if value.is_finite() => {
                    self.filled.push_str(dtoa::Buffer::new().format_finite(value))
                }
                None => return false,
            }
        }
        self.filled.push_str(&self.template[copied..self.verbatim_start]);
        true
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::{any, prop_assert_eq, prop_oneof, proptest};

    use super::*;
    use crate::metrics::families;

    families! {
        READS: Counter "reads_total" [disk] "Reads.";
        LOSS: Gauge "loss" [run] "Loss.";
        MEMORY: Untyped "memory_*" [node] "Memory.";
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn every_scrape_reads_as_if_it_were_the_first(
            series in vec((0..3usize, "[a #\n\r\"]{0,3}", 0..2usize), 0..6),
            scrapes in vec((vec(prop_oneof![any::<f64>(), -2.0..2.0f64, proptest::sample::select(&[0.0, 7.0, -1.0, f64::NAN, f64::INFINITY])], 6), 0..24usize, 0..3usize), 2..9),
        ) {
            let mut encoder = Encoder::default();
            for (values, changed, change) in scrapes {
                let mut parts = [Samples::default(), Samples::default()];
                for (at, ((family, label, part), value)) in series.iter().zip(values).enumerate() {
                    let other = |way| usize::from((at, way) == (changed, change));
                    let (family, out) = (ALL[(family + other(0)) % 3], &mut parts[(part + other(1)) % 2]);
                    let label = [label.as_str(), "b"][other(2)];
                    match family.name.contains('*') {
                        true => out.push_keyed(family, "key", &[label], value),
                        false => out.push(family, &[label], value),
                    }
                }
                let (parts, mut expected) = (Vec::from(parts.map(Arc::new)), String::new());
                encode(parts.clone(), &mut expected);
                prop_assert_eq!(encoder.encode(parts), &expected);
            }
        }
    }
}
