//! The check that every fuzz target applies to the series made from its input.

use std::sync::Arc;

use super::{Encoder, Samples};

/// Panics on a line that Prometheus would fail the whole scrape for.
pub fn assert_scrapable(samples: Arc<Samples>) {
    let (count, mut encoder) = (samples.len(), Encoder::default());
    let text = encoder.encode(vec![samples]);
    let lines: Vec<_> = text.split_terminator('\n').filter(|line| !line.starts_with('#')).collect();
    assert_eq!(lines.len(), count);
    for line in lines {
        let (series, value) = line.rsplit_once(' ').unwrap();
        let name = series.split('{').next().unwrap();
        assert!(name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'), "{line}");
        assert!(value.parse::<f64>().is_ok(), "{line}");
    }
}
