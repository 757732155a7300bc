//! Which devices, mounts or fields a collector keeps, by node_exporter's regular expressions.

use regex_lite::Regex;

use crate::metrics::excerpt;

/// Keeps a name unless it is excluded, or others are included. Neither pattern is anchored.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    included: Option<Regex>,
    excluded: Option<Regex>,
    /// Applies only while neither of the others was given.
    excluded_by_default: Option<Regex>,
}

impl Filter {
    pub fn include(&mut self, pattern: &str) -> Result<(), String> {
        self.included = compile(pattern)?;
        if !pattern.is_empty() {
            self.excluded_by_default = None;
        }
        Ok(())
    }

    pub fn exclude(&mut self, pattern: &str) -> Result<(), String> {
        (self.excluded, self.excluded_by_default) = (compile(pattern)?, None);
        Ok(())
    }

    /// Like `exclude`, but for a setting's default, which any `include` or `exclude` overrides.
    pub fn exclude_by_default(&mut self, pattern: &str) -> Result<(), String> {
        self.excluded_by_default = compile(pattern)?;
        Ok(())
    }

    pub fn keeps(&self, name: &str) -> bool {
        let mut exclusions = self.excluded.iter().chain(&self.excluded_by_default);
        self.included.iter().all(|pattern| pattern.is_match(name))
            && !exclusions.any(|pattern| pattern.is_match(name))
    }
}

/// Returns `None` for an empty pattern.
fn compile(pattern: &str) -> Result<Option<Regex>, String> {
    let refuse = |error| {
        format!(
            "`{}` is not a regular expression: {error}; write one such as `^(veth|br-)`",
            excerpt(pattern)
        )
    };
    (!pattern.is_empty()).then(|| Regex::new(pattern).map_err(refuse)).transpose()
}
