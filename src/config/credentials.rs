//! Tokens and certificates. They come from files or the environment, never from flags.

use std::fmt;
use std::path::{Path, PathBuf};

use super::manta::MantaProfile;
use crate::text::read_small_file;

/// Keeps a token out of debug output.
#[derive(Clone, PartialEq)]
pub struct Secret(String);

impl Secret {
    /// Takes a token as people paste it: in quotes, after `Bearer`, or with a final newline.
    pub(super) fn from_pasted(text: &str) -> Result<Self, &'static str> {
        let token = text.trim().trim_matches(['"', '\'']);
        let token = token.strip_prefix("Bearer ").unwrap_or(token).trim();
        if token.is_empty() || (token.starts_with('<') && token.ends_with('>')) {
            Err("holds no token; sign in and put the token there")
        } else if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            Err("holds more than a token; keep only the token, on one line")
        } else {
            Ok(Self(token.to_owned()))
        }
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Secret(hidden)")
    }
}

/// Where a token is read from, each time that it is needed.
#[derive(Clone, Debug)]
pub enum TokenSource {
    None,
    File(PathBuf),
    Variable(&'static str),
    MantaProfile(PathBuf),
}

impl TokenSource {
    /// A file if one is given, else the variable if it is set.
    pub fn file_or_variable(file: Option<&Path>, variable: &'static str) -> Option<Self> {
        let is_set = std::env::var_os(variable).is_some_and(|value| !value.is_empty());
        file.map(|file| Self::File(file.to_owned())).or(is_set.then_some(Self::Variable(variable)))
    }

    pub fn read(&self) -> Result<Option<Secret>, String> {
        let text = match self {
            Self::None => return Ok(None),
            Self::File(file) => read_file(file, "token")?,
            Self::Variable(name) => std::env::var(name).unwrap_or_default(),
            Self::MantaProfile(file) => MantaProfile::read(file)?.token,
        };
        Secret::from_pasted(&text).map(Some).map_err(|problem| format!("{self} {problem}"))
    }
}

impl fmt::Display for TokenSource {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::None => out.write_str("nowhere"),
            Self::File(file) | Self::MantaProfile(file) => file.display().fmt(out),
            Self::Variable(name) => out.write_str(name),
        }
    }
}

/// The files for a client's side of TLS.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClientTls {
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

impl ClientTls {
    /// `None` means the system's roots.
    pub fn read_ca(&self) -> Result<Option<String>, String> {
        self.ca_file.as_deref().map(|file| read_pem(file, "CERTIFICATE")).transpose()
    }

    /// The client's certificate and key.
    pub fn read_identity(&self) -> Result<Option<(String, String)>, String> {
        match (&self.cert_file, &self.key_file) {
            (Some(cert), Some(key)) => {
                Ok(Some((read_pem(cert, "CERTIFICATE")?, read_pem(key, "PRIVATE KEY")?)))
            }
            (None, None) => Ok(None),
            _ => {
                Err("mutual TLS needs a certificate and its key; give both cert-file and key-file"
                    .into())
            }
        }
    }
}

fn read_file(file: &Path, what: &str) -> Result<String, String> {
    read_small_file(file).map_err(|error| {
        format!(
            "cannot read the {what} in {}: {error}; check the path and its permissions",
            file.display()
        )
    })
}

pub(super) fn read_pem(file: &Path, kind: &str) -> Result<String, String> {
    let what = kind.to_lowercase();
    let pem = read_file(file, &what)?;
    match pem.contains(&format!("{kind}-----")) && !pem.contains("ENCRYPTED") {
        true => Ok(pem),
        false => Err(format!("{} holds no {what}; give an unencrypted PEM file", file.display())),
    }
}
