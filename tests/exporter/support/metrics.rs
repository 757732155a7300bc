use std::collections::{BTreeMap, BTreeSet};

type Labels = BTreeMap<String, String>;

/// A scrape. Selectors are a name and some of its labels: `node_cpu_seconds_total cpu=0 mode=idle`.
pub struct Metrics {
    pub text: String,
    pub series: Vec<(String, Labels, f64)>,
}

impl Metrics {
    /// Fails on a repeated series, which Prometheus would drop silently.
    pub fn parse(text: String) -> Self {
        let series: Vec<_> =
            text.lines().filter(|line| !line.starts_with('#')).map(parse_line).collect();
        let mut seen = BTreeSet::new();
        for (name, labels, _) in &series {
            assert!(seen.insert((name, labels)), "repeated: {name} {labels:?}");
        }
        Self { text, series }
    }

    fn select<'a>(&'a self, selector: &'a str) -> impl Iterator<Item = &'a (String, Labels, f64)> {
        let matching = self.series.iter().filter(move |(name, labels, _)| {
            let mut words = selector.split(' ');
            words.next() == Some(name)
                && words
                    .map(|word| word.split_once('=').unwrap())
                    .all(|(k, v)| labels.get(k).is_some_and(|own| own == v))
        });
        let is_known = matching.clone().next().is_some() || can_exist(selector);
        assert!(is_known, "docs/metrics.md has no such series or label: {selector}");
        matching
    }

    #[track_caller]
    pub fn get(&self, selector: &str) -> Option<f64> {
        assert!(self.count(selector) <= 1, "{selector} is ambiguous");
        self.select(selector).next().map(|series| series.2)
    }

    pub fn count(&self, selector: &str) -> usize {
        self.select(selector).count()
    }

    pub fn labels(&self, selector: &str, label: &str) -> Vec<String> {
        self.select(selector).map(|series| series.1[label].clone()).collect()
    }

    /// Each line is a selector and then its value, or `absent`.
    #[track_caller]
    pub fn assert(&self, expectations: &str) {
        for line in expectations.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (selector, value) = line.rsplit_once(' ').unwrap();
            let expected = (value != "absent").then(|| value.parse::<f64>().unwrap());
            let got = self.get(selector);
            let same = |(a, b): (f64, f64)| {
                a == b || (a - b).abs() <= 1e-9 * b.abs() || (a.is_nan() && b.is_nan())
            };
            assert!(got.zip(expected).map_or(got == expected, same), "{line}, but got {got:?}");
        }
    }
}

/// Whether the exporter could give such a series. A misspelt one would always seem absent. Names
/// without one of our prefixes come from a test's own textfiles.
fn can_exist(selector: &str) -> bool {
    let mut words = selector.split(' ');
    let name = words.next().unwrap();
    if !["swarm", "node_", "process_", "DCGM_"].iter().any(|prefix| name.starts_with(prefix)) {
        return true;
    }
    let labels = Vec::from_iter(words.map(|word| word.split('=').next().unwrap()));
    let rows = include_str!("../../../docs/metrics.md").lines();
    rows.filter_map(|row| row.strip_prefix("| `")?.split_once("` |")).any(|(family, rest)| {
        let is_named = match family.split_once('*') {
            Some((start, end)) => name.starts_with(start) && name.ends_with(end),
            None => name == family,
        };
        let declared = rest.split('|').nth(1).unwrap();
        is_named && labels.iter().all(|label| declared.contains(&format!("`{label}`")))
    })
}

#[test]
fn a_misspelt_series_or_label_cannot_pass_for_absent() {
    let metrics = Metrics::parse(String::new());
    metrics.assert("swarmscope_gpu_power_watts gpu=0 absent");
    for typo in ["swarmscope_gpu_power_watt absent", "swarmscope_gpu_power_watts gup=0 absent"] {
        assert!(std::panic::catch_unwind(|| metrics.assert(typo)).is_err(), "{typo}");
    }
}

fn parse_line(line: &str) -> (String, Labels, f64) {
    let (series, value) = line.rsplit_once(' ').unwrap();
    let (name, mut rest) = series.split_once('{').unwrap_or((series, ""));
    let mut labels = Labels::new();
    while let Some((key, quoted)) = rest.split_once("=\"") {
        let (mut characters, mut text) = (quoted.chars(), String::new());
        loop {
            match characters.next().unwrap() {
                '"' => break,
                '\\' => text.extend(characters.next().map(|c| if c == 'n' { '\n' } else { c })),
                other => text.push(other),
            }
        }
        labels.insert(key.trim_start_matches(',').to_owned(), text);
        rest = characters.as_str();
    }
    (name.to_owned(), labels, value.parse().unwrap())
}
