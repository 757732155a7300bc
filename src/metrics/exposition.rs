//! Parses Prometheus text from another program. It is validated, because one bad line fails a whole scrape.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Write;

use super::clip;

const TYPES: [&str; 5] = ["counter", "gauge", "histogram", "summary", "untyped"];
const BLANKS: [char; 2] = [' ', '\t'];

/// The families of one file.
#[derive(Default)]
pub struct Exposition {
    pub(super) families: BTreeMap<String, ParsedFamily>,
    /// The names of families and of series, which differ for histograms and summaries.
    names: BTreeSet<String>,
}

/// One family as a file gives it.
#[derive(Default)]
pub struct ParsedFamily {
    /// The help text, already escaped.
    pub help: Option<String>,
    declared_type: Option<&'static str>,
    /// Each series as `name{labels}`, normalised so that duplicates compare equal, and its value.
    pub series: Vec<(String, f64)>,
}

impl ParsedFamily {
    pub fn kind(&self) -> &'static str {
        self.declared_type.unwrap_or("untyped")
    }

    /// The suffixes that the family's series add to its name.
    pub fn suffixes(&self) -> &'static [&'static str] {
        match self.kind() {
            "histogram" => &["_bucket", "_sum", "_count"],
            "summary" => &["_sum", "_count"],
            _ => &[],
        }
    }
}

impl Exposition {
    /// The error names the line, the cause and the remedy.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = str::from_utf8(bytes).map_err(|_| "it is not UTF-8; write it as UTF-8")?;
        let (mut parsed, mut seen) = (Self::default(), HashSet::new());
        for (at, line) in text.trim_start_matches('\u{feff}').split_inclusive('\n').enumerate() {
            match line.trim_ascii() {
                "" => Ok(()),
                // A truncated number would still parse, so the last line must be complete.
                _ if !line.ends_with('\n') => {
                    Err("it has no line end, so it may be truncated; end the file with a newline"
                        .to_owned())
                }
                line => match line.strip_prefix('#') {
                    Some(comment) => parsed.parse_comment(comment),
                    None => parsed.parse_series(line, &mut seen),
                },
            }
            .map_err(|why| format!("line {}: {why}", at + 1))?;
        }
        parsed.families.retain(|_, family| !family.series.is_empty());
        for (name, family) in &parsed.families {
            for suffix in [""].iter().chain(family.suffixes()) {
                if !parsed.names.insert(format!("{name}{suffix}")) {
                    return Err(format!(
                        "`{}{suffix}` belongs to two metric families; rename one",
                        clip(name)
                    ));
                }
            }
        }
        Ok(parsed)
    }

    /// Every family and series name that the file uses.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    fn parse_comment(&mut self, comment: &str) -> Result<(), String> {
        let (keyword, rest) = split_word(comment);
        let (name, rest) = split_word(rest);
        if !["HELP", "TYPE"].contains(&keyword) || rest.is_empty() {
            return Ok(());
        }
        let family = self.families.entry(checked_name(name, "_:")?.to_owned()).or_default();
        if keyword == "HELP" {
            // Prometheus knows only these two escapes in a help text.
            let parts: Vec<_> = rest
                .split(r"\\")
                .map(|part| part.replace('\\', r"\\").replace(r"\\n", r"\n"))
                .collect();
            family.help.get_or_insert(parts.join(r"\\").replace('\0', ""));
            return Ok(());
        }
        let kind = TYPES.into_iter().find(|kind| kind.eq_ignore_ascii_case(rest));
        let kind = kind.ok_or_else(|| {
            format!("`{}` is not a metric type; use one of {}", clip(rest), TYPES.join(", "))
        })?;
        if family.kind() != kind && (family.declared_type.is_some() || !family.series.is_empty()) {
            return Err(format!(
                "`{}` has another type already; write one TYPE line, before its series",
                clip(name)
            ));
        }
        family.declared_type = Some(kind);
        Ok(())
    }

    fn parse_series(&mut self, line: &str, seen: &mut HashSet<String>) -> Result<(), String> {
        let (name, rest) = line.split_at(line.find(['{', ' ', '\t']).unwrap_or(line.len()));
        let name = checked_name(name, "_:")?;
        let (mut labels, rest) = parse_labels(rest)?;
        let value = match split_word(rest) {
            (word, "") => parse_number(word)?,
            (_, more) if more.parse::<i64>().is_ok() => {
                return Err(
                    "the series has a timestamp, which is not supported; remove it".to_owned()
                );
            }
            _ => {
                return Err("there is extra text after the value; remove it".to_owned());
            }
        };
        let family_name = self.family_of(name);
        let family = self.families.entry(family_name.to_owned()).or_default();
        let bound = match (family.kind(), &name[family_name.len()..]) {
            ("histogram", "") => {
                return Err(
                    "a histogram's series must end in _bucket, _sum or _count; rename this one"
                        .to_owned(),
                );
            }
            ("histogram", "_bucket") => Some("le"),
            ("summary", "") => Some("quantile"),
            _ => None,
        };
        let spelled;
        if let Some(bound) = bound {
            let text = labels
                .get(bound)
                .ok_or_else(|| format!("the label `{bound}` is missing; add it"))?;
            spelled = format_number(parse_number(text)?);
            labels.insert(bound, &spelled);
        }
        let series = format_series(name, &labels);
        if !seen.insert(series.clone()) {
            return Err(format!("{} is repeated; write each series once", clip(&series)));
        }
        family.series.push((series, value));
        Ok(())
    }

    fn family_of<'a>(&self, name: &'a str) -> &'a str {
        let (stem, suffix) = name.split_at(name.rfind('_').unwrap_or(0));
        let is_part =
            self.families.get(stem).is_some_and(|family| family.suffixes().contains(&suffix));
        if is_part { stem } else { name }
    }
}

fn split_word(text: &str) -> (&str, &str) {
    let text = text.trim_matches(BLANKS);
    let (word, rest) = text.split_once(BLANKS).unwrap_or((text, ""));
    (word, rest.trim_start_matches(BLANKS))
}

fn checked_name<'a>(name: &'a str, signs: &str) -> Result<&'a str, String> {
    let is_fit = name.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c));
    match is_fit && name.starts_with(|c: char| !c.is_ascii_digit()) {
        true => Ok(name),
        false => Err(format!("`{}` is not a valid name; use letters, digits and `_`", clip(name))),
    }
}

/// The labels with their values still escaped, and what follows them.
fn parse_labels(text: &str) -> Result<(BTreeMap<&str, &str>, &str), String> {
    const MALFORMED: &str =
        r#"the labels are malformed; write {a="x",b="y"}, and escape only \\, \" and \n"#;
    let mut labels = BTreeMap::new();
    let Some(mut rest) = text.trim_ascii_start().strip_prefix('{') else {
        return Ok((labels, text));
    };
    loop {
        if let Some(after) = rest.trim_ascii_start().strip_prefix('}') {
            return Ok((labels, after));
        }
        let (name, quoted) = rest.split_once('=').ok_or(MALFORMED)?;
        let name = checked_name(name.trim_ascii(), "_")?;
        let (value, after) = split_quoted(quoted.trim_ascii_start()).ok_or(MALFORMED)?;
        if name == "__name__" || labels.insert(name, value).is_some() {
            return Err(format!("the label `{}` is repeated or reserved; rename it", clip(name)));
        }
        let after = after.trim_ascii_start();
        rest =
            after.strip_prefix(',').or(after.starts_with('}').then_some(after)).ok_or(MALFORMED)?;
    }
}

fn split_quoted(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix('"')?;
    let mut bytes = inside.bytes().enumerate();
    loop {
        match bytes.next()? {
            (at, b'"') => return Some((&inside[..at], &inside[at + 1..])),
            (_, b'\\') if !matches!(bytes.next()?, (_, b'\\' | b'"' | b'n')) => return None,
            (_, 0) => return None,
            _ => {}
        }
    }
}

fn parse_number(word: &str) -> Result<f64, String> {
    word.parse()
        .map_err(|_| format!("`{}` is not a number; write one such as 1.5 or 2e6", clip(word)))
}

/// A series in canonical form. Empty labels are dropped, since Prometheus treats them as absent.
fn format_series(name: &str, labels: &BTreeMap<&str, &str>) -> String {
    let (mut series, mut separator) = (name.to_owned(), '{');
    for (label, value) in labels.iter().filter(|(_, value)| !value.is_empty()) {
        write!(series, "{separator}{label}=\"{value}\"").expect("writing to a String cannot fail");
        separator = ',';
    }
    series + if separator == ',' { "}" } else { "" }
}

/// Formats a number as node_exporter does, so that a bucket keeps its `le` after a switch to swarmscope.
pub fn format_number(value: f64) -> String {
    if value.is_infinite() {
        return if value > 0.0 { "+Inf" } else { "-Inf" }.to_owned();
    }
    let scientific = format!("{value:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_would_fail_a_scrape_is_refused_with_its_line_and_cause() {
        for (text, cause) in [
            ("a 1\nb 12", "line 2: it has no line end"),
            ("a 1 1700000000000\n", "has a timestamp"),
            ("a 1,5\n", "`1,5` is not a number"),
            ("a\n", "is not a number"),
            ("a-b 1\n", "`a-b` is not a valid name"),
            ("{a=\"b\"} 1\n", "not a valid name"),
            ("a{b=c} 1\n", "malformed"),
            ("a{b=\"c\" d=\"e\"} 1\n", "malformed"),
            ("a{b=\"C:\\data\"} 1\n", "malformed"),
            ("a{b=\"1\",b=\"2\"} 1\n", "`b` is repeated"),
            ("a{__name__=\"b\"} 1\n", "reserved"),
            (
                "a{x=\"1\",y=\"2\"} 1\na{y=\"2\",z=\"\",x=\"1\"} 2\n",
                "line 2: a{x=\"1\",y=\"2\"} is repeated",
            ),
            ("# TYPE a gage\n", "`gage` is not a metric type"),
            ("a 1\n# TYPE a gauge\n", "another type"),
            ("# TYPE a histogram\na_bucket 1\n", "`le` is missing"),
            ("# TYPE a histogram\na_bucket{le=\"1\"} 1\na_bucket{le=\"1.0\"} 1\n", "repeated"),
            ("a_sum 1\n# TYPE a summary\na_count 1\n", "two metric families"),
        ] {
            let why = Exposition::parse(text.as_bytes()).err().unwrap();
            assert!(why.contains(cause), "{text}: {why}");
        }
    }
}
