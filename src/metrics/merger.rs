//! Joins the text of several files, so that each family is written once and no series twice.

use std::collections::{BTreeMap, HashSet};

use super::clip;
use super::exposition::{Exposition, ParsedFamily, format_number};

/// Accumulates files, and rejects one that conflicts with an earlier file.
#[derive(Default)]
pub struct Merger<'a> {
    families: BTreeMap<&'a str, Vec<&'a ParsedFamily>>,
    names: HashSet<&'a str>,
    series: HashSet<&'a str>,
}

impl<'a> Merger<'a> {
    /// Adds all of the file or none of it.
    pub fn add(&mut self, file: &'a Exposition) -> Result<(), String> {
        file.families.iter().try_for_each(|(name, family)| self.check(name, family))?;
        self.names.extend(file.names());
        for (name, family) in &file.families {
            self.series.extend(family.series.iter().map(|(series, _)| series.as_str()));
            self.families.entry(name).or_default().push(family);
        }
        Ok(())
    }

    fn check(&self, name: &str, family: &ParsedFamily) -> Result<(), String> {
        let is_taken = |suffix: &&str| self.names.contains(&*format!("{name}{suffix}"));
        let disagrees = match self.families.get(name) {
            Some(earlier) => earlier[0].kind() != family.kind(),
            None => [""].iter().chain(family.suffixes()).any(is_taken),
        };
        if disagrees {
            return Err(format!(
                "`{}` has another type in an earlier file; give it one type",
                clip(name)
            ));
        }
        match family.series.iter().find(|(series, _)| self.series.contains(&**series)) {
            Some((series, _)) => {
                Err(format!("{} is in an earlier file too; remove one", clip(series)))
            }
            None => Ok(()),
        }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for (name, parts) in &self.families {
            let help =
                parts.iter().find_map(|part| part.help.as_deref()).unwrap_or("From a textfile.");
            text.extend([
                "# HELP ",
                name,
                " ",
                help,
                "\n# TYPE ",
                name,
                " ",
                parts[0].kind(),
                "\n",
            ]);
            for (series, value) in parts.iter().flat_map(|part| &part.series) {
                text.extend([series, " ", &format_number(*value), "\n"]);
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_may_span_files_and_a_file_that_disagrees_adds_nothing() {
        let files = [
            "\u{feff}a { y = \"2\" , x=\"\\\"}\", }\t1e6\r\n# TYPE h summary\nh_sum -inf\n",
            "# HELP a C:\\data\\\\n\\n\na 0.00001\n",
            "b 1\na 2\n",
            "b 1\n# TYPE a gauge\na{z=\"1\"} 1\n",
            "b 1\nh_count 1\n",
        ]
        .map(|text| Exposition::parse(text.as_bytes()).unwrap());
        let mut merger = Merger::default();
        let added = files.each_ref().map(|file| merger.add(file).is_ok());
        assert_eq!(added, [true, true, false, false, false]);
        assert_eq!(
            merger.text(),
            "# HELP a C:\\\\data\\\\n\\n\n# TYPE a untyped\na{x=\"\\\"}\",y=\"2\"} 1e+06\na 1e-05\n\
             # HELP h From a textfile.\n# TYPE h summary\nh_sum -Inf\n"
        );
    }
}
