//! Applies defaults, then the file, then the environment, then the flags.

use std::collections::BTreeSet;
use std::path::Path;

use clap::{Arg, ArgAction, ArgMatches};

use super::collectors::{OPTIONS, SWITCHES};
use super::settings::{Arity, CONFIG_FILE, SETTINGS, Setting, all_settings, nearest};
use super::value::SettingValue;
use super::{Config, file, node_exporter};

/// Other `SWARMSCOPE_` variables exist, such as Kubernetes' for a service of that name, so only a
/// near miss is worth a warning.
const TYPO_LIKENESS: f64 = 0.88;

pub fn flags() -> impl Iterator<Item = Arg> {
    SETTINGS.iter().map(flag)
}

/// The host collectors' flags that are on the command line. Declaring them all for every command
/// would cost a megabyte.
pub fn typed_collector_flags() -> Vec<Arg> {
    let typed = std::env::args_os()
        .filter_map(|word| Some(word.to_str()?.strip_prefix("--")?.split('=').next()?.to_owned()));
    let declare =
        |name: String| match OPTIONS.iter().chain(SWITCHES).find(|setting| setting.name == name) {
            Some(setting) => Some(flag(setting)),
            None => node_exporter::changes_nothing(&name)
                .then(|| Arg::new(name.clone()).long(name).action(ArgAction::Count)),
        };
    typed
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter_map(declare)
        .map(|flag| flag.hide(true))
        .collect()
}

fn flag(setting: &Setting) -> Arg {
    let help = match setting.default {
        "" => setting.help.to_owned(),
        default => format!("{} [default: {default}]", setting.help),
    };
    let flag = Arg::new(setting.name).long(setting.name).help(help).action(ArgAction::Append);
    match setting.shape {
        Arity::Switch => flag
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
        Arity::One(word) | Arity::List(word) | Arity::Paths(word) => flag.value_name(word),
    }
    .help_heading("Settings")
}

pub fn defaults() -> Result<Config, String> {
    let mut config = Config::default();
    all_settings().try_for_each(|setting| setting.apply_default(&mut config))?;
    Ok(config)
}

/// One file's settings, whatever the environment says.
pub fn load_file(path: &Path) -> Result<Config, String> {
    let mut config = defaults()?;
    file::apply(path, &[], &mut config)?;
    Ok(config)
}

/// `matches` are the flags from before and after the command's name. `base_file` lies beneath all
/// else, also beneath a file that they or the environment name.
pub fn load(matches: &[&ArgMatches], base_file: Option<&Path>) -> Result<Config, String> {
    let mut config = defaults()?;
    let mut given = Vec::new();
    for setting in all_settings() {
        given
            .extend(given_value(setting, matches)?.map(|(origin, items)| (setting, origin, items)));
    }
    // Two settings can choose one collector, and there too a flag beats a variable.
    given.sort_by_key(|(_, origin, _)| origin.starts_with("--"));
    for (_, origin, _) in &given {
        let opposite = origin.replacen("--no-", "--", 1).replacen("_NO_", "_", 1);
        if opposite != *origin && given.iter().any(|(_, other, _)| *other == opposite) {
            return Err(format!("{origin} cannot be used with {opposite}; remove one"));
        }
    }
    let named = given.iter().find(|(setting, ..)| setting.name == CONFIG_FILE);
    let named = named.map(|(_, origin, items)| {
        SettingValue { items, base: Path::new("") }.path().map_err(|why| format!("{origin}: {why}"))
    });
    let overridden: Vec<_> = given.iter().map(|(setting, ..)| setting.name).collect();
    for path in base_file.into_iter().chain(named.transpose()?.as_deref()) {
        file::apply(path, &overridden, &mut config)?;
    }
    for (setting, origin, items) in &given {
        let value = SettingValue { items, base: Path::new("") };
        setting.apply_given(&mut config, &value).map_err(|why| format!("{origin}: {why}"))?;
    }
    config.warnings.extend(mistyped_variables());
    Ok(config)
}

/// Where the value came from, and its items. An empty variable counts as unset, because Compose
/// passes those for variables that have no value.
fn given_value(
    setting: &Setting,
    matches: &[&ArgMatches],
) -> Result<Option<(String, Vec<String>)>, String> {
    let flagged =
        matches.iter().filter_map(|level| level.try_get_many::<String>(setting.name).ok()?);
    let items: Vec<_> = flagged.flatten().cloned().collect();
    if let Some(first) = items.first() {
        if !setting.shape.adds() && items.iter().any(|item| item != first) {
            // The values are not quoted, because an address may hold a password.
            return Err(format!(
                "--{} is repeated with different values, but takes only one; remove the others",
                setting.name
            ));
        }
        return Ok(Some((format!("--{}", setting.name), items)));
    }
    let variable = setting.variable();
    match std::env::var(&variable) {
        Ok(text) if !text.trim().is_empty() => Ok(Some((variable, vec![text]))),
        Err(std::env::VarError::NotUnicode(_)) => {
            Err(format!("{variable} is not UTF-8; set it again"))
        }
        _ => Ok(None),
    }
}

fn mistyped_variables() -> Vec<String> {
    // A secret has no flag, and so is not in the table of settings.
    let known: Vec<_> =
        all_settings().map(Setting::variable).chain(["SWARMSCOPE_NOTIFY_URL".into()]).collect();
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let warning = |name: String| {
        let (meant, likeness) = nearest(&name, known.iter().map(String::as_str));
        (meant != name && likeness >= TYPO_LIKENESS)
            .then(|| format!("{name} is not a setting; did you mean {meant}?"))
    };
    names.filter(|name| name.starts_with("SWARMSCOPE_")).filter_map(warning).collect()
}
