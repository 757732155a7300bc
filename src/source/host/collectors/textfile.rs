//! Series that other programs leave in `*.prom` files. A bad file is skipped, and the rest are served.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::metrics::{Exposition, Merger, Samples, Skips, families};
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::fault::ReadError;
use crate::source::host::kernel_file::Reader;
use crate::source::host::system_calls;
use crate::supervisor::HEALTH_LOG;
use crate::text::printable;

families! {
    MODIFIED: Gauge "node_textfile_mtime_seconds" [file] "When a file that is served was written.";
    ERROR: Gauge "node_textfile_scrape_error" [] "1 if a file or folder is left out. The log says why.";
}

const MAX_FILES: usize = 1_000;
const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_TOTAL_BYTES: usize = 16 << 20;
/// Name prefixes that no file may use, because swarmscope may export such series at any time.
const RESERVED: [&str; 4] = [
    "swarmscope_",
    "node_scrape_collector_",
    "node_textfile_mtime_seconds",
    "node_textfile_scrape_error",
];

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    Box::new(Textfiles {
        patterns: setup.options.textfile_directories.clone(),
        skips: setup.skips.clone(),
        files: BTreeMap::new(),
        unreadable: BTreeMap::new(),
        merged: None,
        reported: BTreeMap::new(),
    })
}

/// Why each file or folder is left out.
type Faults = BTreeMap<PathBuf, String>;

struct Textfiles {
    patterns: Vec<PathBuf>,
    skips: Skips,
    files: BTreeMap<PathBuf, Textfile>,
    unreadable: Faults,
    /// The cached merge of all files. `None` once a file has changed.
    merged: Option<Merged>,
    reported: Faults,
}

struct Textfile {
    /// The content, kept to detect a change that the modification time is too coarse to show.
    bytes: Vec<u8>,
    modified: Option<f64>,
    parsed: Result<Exposition, String>,
}

struct Merged {
    text: Arc<str>,
    refused: Faults,
    /// The files that use one of swarmscope's own metric names. This can change while the files do not.
    clashes: Faults,
}

impl Collector for Textfiles {
    fn read(&mut self, reader: &mut Reader, _: &mut Samples) -> Result<(), ReadError> {
        self.unreadable.clear();
        let (mut earlier, mut room) = (std::mem::take(&mut self.files), MAX_TOTAL_BYTES);
        for path in self.find_files(reader) {
            reader.set_current_file(path.as_path().into());
            let (bytes, modified) = match read_file(&path, room) {
                Ok(read) => read,
                Err(why) => {
                    self.unreadable.insert(path, why);
                    continue;
                }
            };
            room -= bytes.len();
            let parsed = match earlier.remove(&path).filter(|file| file.bytes == bytes) {
                Some(unchanged) => unchanged.parsed,
                None => {
                    self.merged = None;
                    Exposition::parse(&bytes)
                }
            };
            self.files.insert(path, Textfile { bytes, modified, parsed });
        }
        if !earlier.is_empty() {
            self.merged = None;
        }
        Ok(())
    }

    fn complete(&mut self, others: &[Arc<Samples>], out: &mut Samples) {
        let clashes = self.find_clashes(others);
        if self.merged.as_ref().is_some_and(|merged| merged.clashes != clashes) {
            self.merged = None;
        }
        let merged = self.merged.get_or_insert_with(|| merge(&self.files, clashes));
        for (path, file) in
            self.files.iter().filter(|(path, _)| !merged.refused.contains_key(*path))
        {
            out.push_some(&MODIFIED, &[&path.to_string_lossy()], file.modified);
        }
        out.set_verbatim(merged.text.clone());

        let mut faults = self.unreadable.clone();
        faults.extend(merged.refused.clone());
        out.push(&ERROR, &[], (!faults.is_empty()).into());
        for (path, why) in faults.iter().filter(|(path, _)| !self.reported.contains_key(*path)) {
            let warning = printable(&explain(path, why));
            self.skips.count("textfile", &warning);
            tracing::warn!(target: HEALTH_LOG, reason = "textfile", "host: {warning}");
        }
        self.reported = faults;
    }

    fn warnings(&self) -> Vec<String> {
        self.reported.iter().map(|(path, why)| explain(path, why)).collect()
    }
}

impl Textfiles {
    fn find_files(&mut self, reader: &mut Reader) -> BTreeSet<PathBuf> {
        let mut files = BTreeSet::new();
        for pattern in &self.patterns {
            reader.set_current_file(pattern.as_path().into());
            let matches = glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten();
            let mut folders: Vec<_> = matches.filter(|folder| folder.is_dir()).collect();
            if folders.is_empty() {
                folders.push(pattern.clone());
            }
            for folder in folders {
                let Ok(names) = reader.list(&folder) else {
                    let why = "it is not a readable folder; check --collector.textfile.directory and its permissions";
                    self.unreadable.insert(folder, why.to_owned());
                    continue;
                };
                for name in names.iter().filter(|name| name.ends_with(".prom")) {
                    if files.len() == MAX_FILES {
                        let why = format!(
                            "only {MAX_FILES} files are read, so its remaining files are skipped; merge some files"
                        );
                        self.unreadable.insert(folder, why);
                        break;
                    }
                    files.insert(folder.join(name));
                }
            }
        }
        files
    }

    fn find_clashes(&self, others: &[Arc<Samples>]) -> Faults {
        if self.files.is_empty() {
            return Faults::new();
        }
        let own: foldhash::HashSet<_> =
            others.iter().flat_map(|part| part.names()).map(|named| named.name).collect();
        let is_taken = |name: &&str| {
            own.contains(name) || RESERVED.iter().any(|start| name.starts_with(start))
        };
        let clash = |(path, file): (&PathBuf, &Textfile)| {
            let name = file.parsed.as_ref().ok()?.names().find(is_taken)?;
            Some((
                path.clone(),
                format!("`{name}` is a name that swarmscope itself uses; rename it"),
            ))
        };
        self.files.iter().filter_map(clash).collect()
    }
}

fn explain(path: &Path, why: &str) -> String {
    format!("{} is left out: {why}", path.display())
}

/// Of two files that disagree, the first by name is served.
fn merge(files: &BTreeMap<PathBuf, Textfile>, clashes: Faults) -> Merged {
    let (mut merger, mut refused) = (Merger::default(), clashes.clone());
    for (path, file) in files.iter().filter(|(path, _)| !clashes.contains_key(*path)) {
        if let Err(why) =
            file.parsed.as_ref().map_err(String::clone).and_then(|parsed| merger.add(parsed))
        {
            refused.insert(path.clone(), why);
        }
    }
    Merged { text: merger.text().into(), refused, clashes }
}

/// The content, and when it was written.
fn read_file(path: &Path, room: usize) -> Result<(Vec<u8>, Option<f64>), String> {
    let unreadable = |error| format!("{error}; check its permissions");
    let file = system_calls::open_without_waiting(path).map_err(unreadable)?;
    let facts = file.metadata().map_err(unreadable)?;
    if !facts.is_file() {
        return Err("it is not a regular file; remove it".to_owned());
    }
    let most = MAX_FILE_BYTES.min(room as u64);
    let mut bytes = Vec::new();
    if facts.len() <= most {
        bytes.reserve_exact(facts.len() as usize);
        file.take(most + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    }
    if facts.len().max(bytes.len() as u64) > most {
        let (one, all) = (MAX_FILE_BYTES >> 20, MAX_TOTAL_BYTES >> 20);
        return Err(format!(
            "it is over the limit of {one} MiB for one file or {all} MiB for all files; write fewer series"
        ));
    }
    let age =
        facts.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    Ok((bytes, age.map(|age| age.as_secs() as f64)))
}
