//! A setting's text, read as the type that it needs. Errors say what would be accepted.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The text that a flag, a variable or a key of the file gave for one setting.
pub struct SettingValue<'a> {
    /// The given values. They can differ only for a setting that takes several.
    pub items: &'a [String],
    /// The base of relative paths: the config file's folder, or the working directory.
    pub base: &'a Path,
}

impl SettingValue<'_> {
    pub fn text(&self) -> &str {
        self.items.last().map_or("", |text| text.trim())
    }

    fn refuse(&self, wanted: impl std::fmt::Display) -> String {
        format!("`{}` is not valid; use {wanted}", crate::metrics::excerpt(self.text()))
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, String> {
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(self.text()));
        let names = || choices.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(", ");
        found
            .map(|&(_, value)| value)
            .ok_or_else(|| self.refuse(format_args!("one of {}", names())))
    }

    pub fn switch(&self) -> Result<bool, String> {
        match &*self.text().to_ascii_lowercase() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(self.refuse("true or false")),
        }
    }

    pub fn count(&self, range: RangeInclusive<usize>) -> Result<usize, String> {
        let number =
            self.text().replace('_', "").parse().ok().filter(|number| range.contains(number));
        let (least, most) = range.into_inner();
        number.ok_or_else(|| {
            self.refuse(format_args!("a whole number from {least} to {most}, in digits only"))
        })
    }

    /// Returns a percentage as a fraction. A value between 0 and 1 is ambiguous, so it needs the `%` sign.
    pub fn percent(&self) -> Result<f64, String> {
        let number = self.text().trim_end_matches('%').trim().parse::<f64>().ok();
        let least = if self.text().ends_with('%') || number == Some(0.0) { 0.0 } else { 1.0 };
        let percent = number.filter(|number| (least..=100.0).contains(number));
        percent
            .map(|percent| percent / 100.0)
            .ok_or_else(|| self.refuse("a percentage up to 100, such as 90"))
    }

    pub fn duration(&self) -> Result<Duration, String> {
        parse_duration(self.text()).ok_or_else(|| self.refuse("a duration such as 30s, 5m or 1h"))
    }

    /// No shell expands `~` in a file or after `=`.
    pub fn path(&self) -> Result<PathBuf, String> {
        match (self.text(), self.text().strip_prefix("~/").zip(std::env::home_dir())) {
            ("", _) => Err("it is empty; give a path".to_owned()),
            (_, Some((rest, home))) => Ok(home.join(rest)),
            (text, None) => Ok(self.base.join(text)),
        }
    }

    /// Each item is one path. Of those that lead to the same place, the first is kept.
    pub fn paths(&self) -> Result<Vec<PathBuf>, String> {
        let each = self.items.chunks(1).map(|items| SettingValue { items, base: self.base }.path());
        let (mut paths, mut places) = (each.collect::<Result<Vec<_>, _>>()?, HashSet::new());
        paths.retain(|path| places.insert(path.canonicalize().unwrap_or_else(|_| absolute(path))));
        Ok(paths)
    }

    pub fn folder(&self) -> Result<PathBuf, String> {
        let path = self.path()?;
        match path.is_dir() {
            true => Ok(path),
            false => Err(format!("{} is not a folder; give one that exists", path.display())),
        }
    }

    pub fn each<T>(
        &self,
        read: impl Fn(&SettingValue) -> Result<T, String>,
    ) -> Result<Vec<T>, String> {
        self.list().chunks(1).map(|items| read(&SettingValue { items, base: self.base })).collect()
    }

    /// Items may also be separated by commas. One inside brackets belongs to a range.
    pub fn list(&self) -> Vec<String> {
        let mut list = Vec::new();
        for item in self.items {
            let mut depth = 0;
            let parts = item.split(|character| {
                depth += i32::from(character == '[') - i32::from(character == ']');
                character == ',' && depth <= 0
            });
            list.extend(parts.map(str::trim).filter(|part| !part.is_empty()).map(str::to_owned));
        }
        list
    }
}

pub fn absolute(path: impl AsRef<Path>) -> PathBuf {
    std::path::absolute(&path).unwrap_or_else(|_| path.as_ref().to_owned())
}

/// Plain seconds, or units as in `1m30s`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => text.parse::<jiff::SignedDuration>().ok()?.try_into().ok(),
    }
}
