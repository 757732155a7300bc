//! The Compose stack outside a checkout: its image is made from this very program.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;

use super::{BundleFile, DEFAULT_HUB, shipped};
use crate::config::{Config, Given};

const HOST_MOUNT: &str = "      - /:/host:ro,rslave\n";
const BUILD: &str = "    build: .\n";
const ENVIRONMENT: &str = "    environment:\n";
const LOCAL_PAGE: &str = "WEB_PAGE:-local";
const LAST_STAGE: &str = "\nFROM ";
const COPY_PROGRAM: &str = "COPY --from=build /out/bin/swarmscope";
const COPY_CERTIFICATES: &str = "COPY --from=build /etc/ssl/certs/ca-certificates.crt";
const SYSTEM_CERTIFICATES: [&str; 2] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];

pub fn files(config: &Config) -> Result<Vec<BundleFile>, String> {
    let mut files = vec![BundleFile::new("docker-compose.yml", compose_file(config))];
    // Elsewhere this program cannot run in a Linux container, and the image is built in a checkout.
    if cfg!(target_os = "linux") {
        let program = std::env::current_exe().and_then(std::fs::read);
        let program = program
            .map_err(|error| format!("cannot read this program: {error}; check its permissions"))?;
        let certificates = SYSTEM_CERTIFICATES.iter().find_map(|path| std::fs::read(path).ok());
        files.extend([
            BundleFile { is_program: true, ..BundleFile::new("image/swarmscope", program) },
            BundleFile::new("image/ca-certificates.crt", certificates.unwrap_or_default()),
            BundleFile::new("image/Dockerfile", dockerfile()),
        ]);
    }
    Ok(files)
}

fn dockerfile() -> String {
    let whole = shipped!("Dockerfile");
    let last_stage = &whole[whole.rfind(LAST_STAGE).map_or(0, |at| at + 1)..];
    last_stage
        .replace(COPY_PROGRAM, "COPY swarmscope")
        .replace(COPY_CERTIFICATES, "COPY ca-certificates.crt")
}

fn compose_file(config: &Config) -> String {
    let mut mounts =
        format!("{HOST_MOUNT}      - ./swarmscope.yml:/etc/swarmscope/swarmscope.yml:ro\n");
    for (path, read_only) in paths_to_mount(config) {
        // Compose expands `$`.
        let path = path.to_string_lossy().replace('$', "$$");
        mounts += &format!(
            "      - {}\n",
            json!({"type": "bind", "source": path, "target": path, "read_only": read_only})
        );
    }
    let build = if cfg!(target_os = "linux") { "    build: image\n" } else { "" };
    let settings =
        format!("{ENVIRONMENT}      SWARMSCOPE_CONFIG_FILE: /etc/swarmscope/swarmscope.yml\n");
    let is_open = config.opens_page_on_purpose();
    shipped!("docker-compose.yml")
        .replace(LOCAL_PAGE, if is_open { "WEB_PAGE:-everyone" } else { LOCAL_PAGE })
        .replace(DEFAULT_HUB, &format!("\"{}\"", config.listen))
        .replace(HOST_MOUNT, &mounts)
        .replace(BUILD, &format!("{build}{}", user_line()))
        .replacen(ENVIRONMENT, &settings, 1)
}

/// Each path that a setting names, and whether it is only read.
fn paths_to_mount(config: &Config) -> BTreeMap<&Path, bool> {
    let mut paths = BTreeMap::new();
    for (&name, given) in config
        .given
        .iter()
        .filter(|(name, _)| **name != "config.file" && !name.starts_with("path."))
    {
        let mounts: Vec<&Path> = match given {
            Given::Files(files) => files.iter().map(|file| mount_for(file)).collect(),
            Given::Folders(folders) => folders.iter().map(|folder| above_glob(folder)).collect(),
            _ => continue,
        };
        for path in mounts {
            *paths.entry(path).or_insert(true) &= name != "sd.file";
        }
    }
    paths
}

/// The textfiles' folder may be a glob, which Docker would create as it is spelled.
fn above_glob(folder: &Path) -> &Path {
    folder.ancestors().find(|above| !above.to_string_lossy().contains(['*', '?'])).unwrap_or(folder)
}

/// A file's folder is mounted, since a mounted file stays the old one when it is replaced.
fn mount_for(file: &Path) -> &Path {
    // Mounting these would hide the image's own.
    let reserved = ["/", "/etc", "/etc/swarmscope"].map(Path::new);
    file.parent().filter(|folder| !reserved.contains(folder)).unwrap_or(file)
}

/// The container runs as this user, who can read the files that the settings name, but never as root.
fn user_line() -> String {
    #[cfg(unix)]
    if let user @ 1.. = rustix::process::getuid().as_raw() {
        return format!("    user: \"{user}:{}\"\n", rustix::process::getgid().as_raw());
    }
    String::new()
}
