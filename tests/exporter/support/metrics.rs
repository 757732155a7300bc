use std::collections::{BTreeMap, BTreeSet};

type Labels = BTreeMap<String, String>;

/// A scrape. Selectors are a name and some of its labels: `node_cpu_seconds_total cpu=0 mode=idle`.
pub struct Metrics {
    pub text: String,
    pub series: Vec<(String, Labels, f64)>,
}

impl Metrics {
    /// Fails on a repeated series, which Prometheus would drop without a word.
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
        self.series.iter().filter(move |(name, labels, _)| {
            let mut words = selector.split(' ');
            words.next() == Some(name)
                && words
                    .map(|word| word.split_once('=').unwrap())
                    .all(|(k, v)| labels.get(k).is_some_and(|own| own == v))
        })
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
