//! The Prometheus text format, written by prometheus-client.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{
    DescriptorEncoder, EncodeLabel, EncodeLabelSet, LabelSetEncoder, NoLabelSet, prometheus_text,
};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::{FamilyKind, Named, Samples, Series};

pub const CONTENT_TYPE: &str = prometheus_text::CONTENT_TYPE;

/// Integers below this print exactly, and several times faster than floats.
const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;

/// Appends the series to `out`, ordered by name. A family may be spread over several parts.
pub fn encode(parts: Vec<Arc<Samples>>, out: &mut String) {
    let names = parts.iter().flat_map(|part| part.names());
    let bare: BTreeSet<_> =
        names.filter(is_bare_counter).map(|named| format!("# TYPE {} ", named.name)).collect();
    let mut registry = Registry::default();
    registry.register_collector(Box::new(SamplesCollector(parts)));
    prometheus_text::encode(out, &registry).expect("writing to a String cannot fail");
    for start in bare {
        *out = out.replacen(&format!("{start}gauge\n"), &format!("{start}counter\n"), 1);
    }
}

/// The library ends every counter's name with `_total`, so one without is written as a gauge first.
fn is_bare_counter(named: &Named) -> bool {
    named.family.kind == FamilyKind::Counter && !named.name.ends_with("_total")
}

/// Each name with the number of its part, in the order in which they are written.
pub fn sorted_names(parts: &[Arc<Samples>]) -> Vec<(usize, Named<'_>)> {
    let numbered =
        parts.iter().enumerate().flat_map(|(at, part)| part.names().map(move |named| (at, named)));
    let mut names: Vec<_> = numbered.collect();
    names.sort_by_key(|(_, named)| named.name);
    names
}

pub fn as_integer(value: f64) -> Option<u64> {
    Some(value as u64).filter(|&integer| value < EXACT_INTEGERS && integer as f64 == value)
}

#[derive(Debug)]
struct SamplesCollector(Vec<Arc<Samples>>);

impl Collector for SamplesCollector {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for same_name in sorted_names(&self.0).chunk_by(|(_, a), (_, b)| a.name == b.name) {
            let (_, Named { name, family, .. }) = same_name[0];
            let written_as =
                if is_bare_counter(&same_name[0].1) { FamilyKind::Gauge } else { family.kind };
            let (name, kind) = match written_as {
                // The library appends `_total` itself.
                FamilyKind::Counter => {
                    (name.strip_suffix("_total").unwrap_or(name), MetricType::Counter)
                }
                FamilyKind::Gauge => (name, MetricType::Gauge),
                FamilyKind::Untyped => (name, MetricType::Unknown),
            };
            let mut metric = encoder.encode_descriptor(name, family.help, None, kind)?;
            for series in same_name.iter().flat_map(|(_, named)| named.series()) {
                let mut line = metric.encode_family(&series)?;
                let value = series.value;
                match (written_as, as_integer(value)) {
                    (FamilyKind::Counter, Some(integer)) => {
                        line.encode_counter::<NoLabelSet, _, u64>(&integer, None)?;
                    }
                    (FamilyKind::Counter, None) => {
                        line.encode_counter::<NoLabelSet, _, u64>(&value, None)?;
                    }
                    (_, Some(integer)) => line.encode_gauge(&integer)?,
                    (_, None) => line.encode_gauge(&value)?,
                }
            }
        }
        Ok(())
    }
}

impl EncodeLabelSet for Series<'_> {
    fn encode(&self, encoder: &mut LabelSetEncoder) -> fmt::Result {
        self.labels().try_for_each(|label| label.encode(encoder.encode_label()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::families;

    families! {
        READS: Counter "reads_total" [disk] "Reads.";
        LOSS: Gauge "loss" [] "Loss.";
        MEMORY: Untyped "memory_*_bytes" [] "Memory.";
    }

    #[test]
    fn families_merge_across_parts_and_text_stays_in_its_label() {
        let (mut first, mut second) = (Samples::default(), Samples::default());
        first.push(&READS, &["a\"\\\n"], 1.0);
        first.push(&LOSS, &[], f64::NAN);
        first.push_keyed(&MEMORY, "Free", &[], -2.0);
        first.push_keyed(&MEMORY, "not/a name", &[], 1.0);
        second.push(&READS, &["b"], 0.5);
        let mut text = String::new();
        encode(vec![first.into(), second.into()], &mut text);
        assert_eq!(text.matches("# TYPE").count(), ALL.len());
        assert_eq!(
            text,
            "# HELP loss Loss.\n# TYPE loss gauge\nloss NaN\n\
             # HELP memory_Free_bytes Memory.\n# TYPE memory_Free_bytes untyped\n\
             memory_Free_bytes -2.0\n\
             # HELP reads_total Reads.\n# TYPE reads_total counter\n\
             reads_total{disk=\"a\\\"\\\\\\n\"} 1\nreads_total{disk=\"b\"} 0.5\n"
        );
    }
}
