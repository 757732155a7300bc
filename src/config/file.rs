//! The config file: its keys are the names of settings.

use std::collections::HashSet;
use std::path::Path;

use super::settings::{CONFIG_FILE, Setting, all_settings, nearest};
use super::value::SettingValue;
use super::yaml::{self, YamlError, YamlNode, YamlValue};
use super::{Config, node_exporter};
use crate::text::read_small_file;

/// Settings named in `overridden` are checked for their spelling only.
pub fn apply(file: &Path, overridden: &[&str], config: &mut Config) -> Result<(), String> {
    let text = read_small_file(file)
        .map_err(|error| format!("cannot read {}: {error}; check --config.file", file.display()))?;
    apply_text(&text, file, overridden, config)
}

pub fn apply_text(
    text: &str,
    file: &Path,
    overridden: &[&str],
    config: &mut Config,
) -> Result<(), String> {
    let base = file.parent().unwrap_or(Path::new(""));
    let mut reader = ConfigReader { config, base, overridden, seen: HashSet::new() };
    yaml::read(text, |root| reader.section("", root))
        .map_err(|why| format!("{}, {why}", file.display()))
}

struct ConfigReader<'a> {
    config: &'a mut Config,
    base: &'a Path,
    overridden: &'a [&'a str],
    seen: HashSet<&'static str>,
}

impl ConfigReader<'_> {
    /// `prefix` is empty, or a section's name and a dot.
    fn section(&mut self, prefix: &str, node: &YamlNode) -> Result<(), YamlError> {
        let entries = match &node.content {
            YamlValue::Nothing => return Ok(()),
            YamlValue::Map(entries) => entries,
            _ => {
                let example = first_below(prefix).map_or("", |setting| setting.name);
                return Err(node.fault(format_args!(
                    "expected `key: value` lines here, for settings such as `{example}`"
                )));
            }
        };
        for (key, value) in entries {
            let name = format!("{prefix}{}", key.name);
            let has_section = first_below(&format!("{name}.")).is_some();
            // `collector.textfile` is both a switch and a section.
            let is_section = has_section && matches!(value.content, YamlValue::Map(_));
            if let Some(setting) =
                file_settings().find(|setting| setting.name == name && !is_section)
            {
                if !self.seen.insert(setting.name) {
                    return Err(key.fault(format_args!("`{name}` is set twice; remove one")));
                }
                self.setting(setting, value)?;
            } else if has_section {
                self.section(&format!("{name}."), value)?;
            } else if node_exporter::changes_nothing(&name) || is_missing_and_off(&name, value) {
                continue;
            } else if let Some(advice) = node_exporter::advice(&name) {
                return Err(key.fault(advice));
            } else {
                return Err(key.fault(unknown_key(&format!("{prefix}{}", key.shown()))));
            }
        }
        Ok(())
    }

    fn setting(&mut self, setting: &Setting, node: &YamlNode) -> Result<(), YamlError> {
        let name = setting.name;
        let nodes = match &node.content {
            YamlValue::Nothing => return Ok(()),
            YamlValue::List(_) if !setting.shape.adds() => {
                return Err(node.fault(format_args!("{name} takes one value, not a list")));
            }
            YamlValue::List(items) => items,
            _ => std::slice::from_ref(node),
        };
        let text = |item: &YamlNode| {
            let nested = || item.fault(format_args!("{name} takes a value, not nested keys"));
            item.text().map(str::to_owned).ok_or_else(nested)
        };
        let items = nodes.iter().map(text).collect::<Result<Vec<_>, _>>()?;
        if self.overridden.contains(&name) || items == [""] {
            return Ok(());
        }
        let applied =
            setting.apply_given(self.config, &SettingValue { items: &items, base: self.base });
        applied.map_err(|why| node.fault(format_args!("{name}: {why}")))
    }
}

/// As in `collector: {zfs: false}`.
fn is_missing_and_off(name: &str, node: &YamlNode) -> bool {
    let switch =
        |text: &str| SettingValue { items: &[text.to_owned()], base: Path::new("") }.switch();
    node_exporter::changes_nothing(&format!("no-{name}"))
        && node.text().map(switch) == Some(Ok(false))
}

fn file_settings() -> impl Iterator<Item = &'static Setting> {
    all_settings().filter(|setting| setting.name != CONFIG_FILE)
}

fn first_below(prefix: &str) -> Option<&'static Setting> {
    file_settings().find(|setting| setting.name.starts_with(prefix))
}

fn unknown_key(key: &str) -> String {
    let names = || file_settings().map(|setting| setting.name);
    let sections = names().filter_map(|name| Some(name.split_once('.')?.0));
    // A key that lost its indentation is nearest to the setting that it ends.
    let unindented = names().find(|name| name.ends_with(&format!(".{key}")));
    let meant = unindented.unwrap_or_else(|| nearest(key, names().chain(sections)).0);
    format!("unknown key `{key}`; the nearest known key is `{meant}`")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::decode;

    fn load(bytes: &[u8]) -> Result<Config, String> {
        let mut config = Config::default();
        apply_text(&decode(bytes), Path::new("a.yml"), &[], &mut config).map(|()| config)
    }

    #[test]
    fn a_plain_value_reaches_its_setting_as_typed() {
        let long = "1".repeat(30);
        for typed in ["1e-3", "007", "0x10", "0o7", "1.10", "True", "+1", ".inf", "a\u{a0}b", &long]
        {
            let text = format!(
                "tensorboard:\n  logdir: &a {typed}\nmanta.profile: *a\nmanta.tags: [{typed}, null]"
            );
            let config = load(text.as_bytes()).unwrap();
            assert_eq!(config.tensorboard_logdirs, [Path::new(typed)]);
            assert_eq!(config.manta.profile.as_deref(), Some(typed));
            assert_eq!(config.manta.tags, [typed, "null"]);
        }
    }

    #[test]
    fn a_byte_that_is_not_utf8_is_harmless_in_a_comment_and_refused_in_a_value() {
        let config = load(b"# caf\xe9\nrounds.file: caf\xc3\xa9.csv # \xe9\n").unwrap();
        assert_eq!(config.rounds_files, [Path::new("café.csv")]);
        assert_eq!(
            load(b"rounds.file:\r- a\r\n- caf\xe9.csv\n").unwrap_err(),
            "a.yml, line 3: a character is not UTF-8; save the file as UTF-8"
        );
    }
}
