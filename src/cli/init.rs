//! `swarmscope init`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, value_parser};

use super::stdout::print;
use crate::app::Failure;
use crate::bundle::{self, BundleFile};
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
            .help("Overwrite files that exist"),
    ]
}

pub fn run(config: &Config, matches: &ArgMatches) -> Result<ExitCode, Failure> {
    let given = matches.get_one::<PathBuf>("DIR").expect("clap requires it");
    let unwritable = |path: &Path, error: io::Error| {
        Failure::Settings(format!(
            "cannot write {}: {error}; give a folder that you may write to",
            path.display()
        ))
    };
    let folder = std::path::absolute(given).map_err(|error| unwritable(given, error))?;
    config.manta.resolve().map_err(Failure::Settings)?;
    let files = bundle::files(config, &folder).map_err(Failure::Settings)?;

    // All are checked before any is written, so that a refusal changes nothing.
    let mut existing = files
        .iter()
        .map(|file| given.join(&file.path))
        .filter(|path| path.symlink_metadata().is_ok());
    if let Some(path) = existing.next().filter(|_| !matches.get_flag("force")) {
        let path = path.display();
        return Err(Failure::Settings(format!(
            "{path} exists; pass --force to overwrite, or give another folder"
        )));
    }
    for file in &files {
        let path = folder.join(&file.path);
        write(&path, file).map_err(|error| unwritable(&path, error))?;
    }
    print(&format!(
        "Wrote {} files to {}. In that folder, start everything with\n\n  \
           docker compose up -d\n\n\
         or start each program yourself:\n\n  \
           swarmscope --config.file=swarmscope.yml\n  \
           prometheus --config.file=prometheus/prometheus.yml --web.listen-address=127.0.0.1:9090\n  \
           grafana server --config=\"$PWD/grafana/grafana.ini\" --homepath=/usr/share/grafana\n\n\
         With Homebrew, the home path is \"$(brew --prefix grafana)/share/grafana\".\n\
         The dashboards are then at http://localhost:3000.\n",
        files.len(),
        given.display(),
    ))?;
    if config.web_config_file.is_some() {
        print(
            "\nFor --web.config.file, add the scheme and credentials to prometheus/prometheus.yml.\n",
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

fn write(path: &Path, file: &BundleFile) -> io::Result<()> {
    // Prometheus and Grafana run as other users, whatever this user's umask.
    let set_mode = |_path: &Path, _mode: u32| {
        #[cfg(unix)]
        fs::set_permissions(_path, std::os::unix::fs::PermissionsExt::from_mode(_mode))?;
        io::Result::Ok(())
    };
    let missing: Vec<_> = path.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
    for folder in missing.into_iter().rev() {
        fs::create_dir(folder)?;
        set_mode(folder, 0o755)?;
    }
    // Removing first replaces a link instead of following it, and works on a running program.
    fs::remove_file(path).ok();
    fs::write(path, &file.content)?;
    set_mode(path, if file.is_program { 0o755 } else { 0o644 })
}
