//! `swarmscope init`.

mod earlier;
mod folder;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, value_parser};

use self::earlier::Earlier;
use self::folder::BundleFolder;
use super::stdout::print;
use crate::app::Failure;
use crate::bundle;
use crate::config::Config;

pub fn args() -> [Arg; 2] {
    [
        Arg::new("DIR")
            .required(true)
            .value_parser(value_parser!(PathBuf))
            .help("The folder to write to"),
        Arg::new("force")
            .long("force")
            .action(ArgAction::SetTrue)
            .help("Add to the folder's settings and write it anew, keeping copies in backup/"),
    ]
}

/// `levels` are the flags before and after the subcommand, from which `config` was loaded.
pub fn run(
    mut config: Config,
    levels: &[&ArgMatches],
    matches: &ArgMatches,
) -> Result<ExitCode, Failure> {
    let given = matches.get_one::<PathBuf>("DIR").expect("clap requires it");
    let path = std::path::absolute(given).map_err(|error| {
        Failure::Settings(format!("cannot write {}: {error}; give another folder", given.display()))
    })?;
    let is_forced = matches.get_flag("force");
    let earlier = is_forced.then(|| Earlier::read(&path)).transpose().map_err(Failure::Settings)?;
    if let Some(earlier) = &earlier {
        config = earlier.beneath(levels).map_err(Failure::Settings)?;
    }
    config.manta.resolve().map_err(Failure::Settings)?;
    let mut files = bundle::files(&config, &path).map_err(Failure::Settings)?;

    // All are checked before any is written, so that a refusal changes nothing.
    let mut paths = files.iter().map(|file| given.join(&file.path));
    if !is_forced && let Some(path) = paths.find(|path| path.symlink_metadata().is_ok()) {
        return Err(Failure::Settings(format!(
            "{} exists; pass --force to overwrite it and keep a copy, or give another folder",
            path.display()
        )));
    }
    let own_files = earlier.map(|earlier| earlier.keep_targets(&config, &mut files));
    let own_files = own_files.transpose().map_err(Failure::Settings)?.unwrap_or_default();
    let folder = BundleFolder::new(path);
    let replaced = folder.write(&files).map_err(Failure::Settings)?;
    let edited = replaced.iter().filter(|old| !own_files.iter().any(|own| old.was(own)));
    let list = edited.map(|old| old.path).collect::<Vec<_>>().join("\n  ");
    let mut notes = String::new();
    if !list.is_empty() {
        let backup = given.join(folder.backup);
        writeln!(
            notes,
            "\nThese files were replaced. If you had edited them, merge your edits back from {}:\n\n  \
             {list}",
            backup.display()
        )
        .ok();
    }
    print(&(next_steps(&config, files.len(), given) + &notes))?;
    Ok(ExitCode::SUCCESS)
}

fn next_steps(config: &Config, count: usize, folder: &Path) -> String {
    let program = if cfg!(target_os = "linux") { "image/swarmscope" } else { "PATH_TO_SWARMSCOPE" };
    let mut text = format!(
        "Wrote {count} files to {}. In that folder, start everything on this machine with\n\n  \
           docker compose up -d\n\n\
         or start each program yourself:\n\n  \
           swarmscope --config.file=swarmscope.yml    # as a service: sudo systemd/install.sh {program}\n  \
           prometheus --config.file=prometheus/prometheus.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:9090\n  \
           grafana server --config=\"$PWD/grafana/grafana.ini\" --homepath=/usr/share/grafana\n\n\
         With Homebrew, the home path is \"$(brew --prefix grafana)/share/grafana\".\n\
         The dashboards are then at http://localhost:3000.\n\n\
         Every other node needs its own exporter. On each, with a copy of the folder, run\n\n  \
           sudo systemd/install.sh --node {program}\n\n\
         or start `swarmscope --web.listen-address=:21900 --web.page=local` there, and list it in {}.\n",
        folder.display(),
        bundle::targets::PATH,
    );
    if config.web_config_file.is_some() {
        text += "\nFor --web.config.file, add the scheme and credentials to prometheus/prometheus.yml.\n";
    }
    if config.opens_page_on_purpose() {
        text += "\nThe service keeps its page local until /etc/swarmscope/environment has SWARMSCOPE_WEB_PAGE=everyone.\n";
    }
    if config.manta.address.is_some() && config.manta.token_file.is_none() {
        text += "\nNo token was copied. Set MANTA_TOKEN; for the service, in /etc/swarmscope/environment.\n";
    }
    for name in bundle::settings::needing_the_drop_in(config) {
        writeln!(text, "\nFor the service, --{name} needs the drop-in systemd/hub.conf.").ok();
    }
    text
}
