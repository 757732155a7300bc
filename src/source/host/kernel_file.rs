//! Reads the kernel's small files, and tracks the current one so that a hang can be blamed on it.

use std::borrow::Cow;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::background::CYCLE;
use super::fault::{ReadError, ReadErrorKind};
use super::system_calls::{has_changed, is_generated, read_at};
use super::words::{count, hexadecimal};
use crate::metrics::{Family, Samples};

const MAX_FILE_BYTES: usize = 64 << 20;
/// The kernel gives an attribute at most a page, and those that we read are far shorter.
const ATTRIBUTE_BYTES: usize = 4096;

thread_local! {
    /// Scratch space for all collectors on a thread. It only grows, so that it is zeroed once.
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// A file that is read again at every scrape.
pub struct KernelFile {
    path: Arc<Path>,
    kept_open: Option<File>,
    is_single_record: bool,
    is_steady: bool,
    announces_changes: bool,
    /// A steady file's content, and when it was read.
    remembered: Option<(Box<[u8]>, Instant)>,
}

impl KernelFile {
    /// A file that is read until end of file, because the kernel returns a list one page at a time.
    pub fn new(path: PathBuf) -> Self {
        Self {
            path: path.into(),
            kept_open: None,
            is_single_record: false,
            is_steady: false,
            announces_changes: false,
            remembered: None,
        }
    }

    /// A file that the kernel writes in one piece whatever its size, such as a `/sys` attribute. A
    /// short read then means the end, which halves the number of system calls.
    pub fn single_record(path: PathBuf) -> Self {
        Self { is_single_record: true, ..Self::new(path) }
    }

    /// Caches the content for one cycle. For limits, settings and gauges that are expensive to read.
    pub fn steady(self) -> Self {
        Self { is_steady: true, ..self }
    }

    /// For a mount table. It is read again when `poll` reports a change, and also once a cycle, since
    /// a file system that turns read-only after an error reports none.
    pub fn mount_table(path: PathBuf) -> Self {
        Self { announces_changes: true, ..Self::new(path).steady() }
    }

    /// The kernel's own files give fresh content at every read, so they stay open, which saves a
    /// third of a reading's cost. A plain file may be replaced, and is opened each time.
    fn read(&mut self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let (file, keep) = match self.kept_open.take() {
            Some(file) => (file, true),
            None => {
                let file = File::open(&self.path)?;
                let keep = is_generated(&file);
                (file, keep)
            }
        };
        let length = read_from_start(&file, buffer, keep && self.is_single_record)?;
        self.kept_open = keep.then_some(file);
        if keep && self.is_steady {
            self.remembered = Some((buffer[..length].into(), Instant::now()));
        }
        Ok(length)
    }
}

/// The file that a collector accessed last. A scrape that finds the collector stuck names it.
#[derive(Default)]
pub struct CurrentFile(Mutex<Option<Arc<Path>>>);

impl CurrentFile {
    pub fn fault(&self, cause: ReadErrorKind) -> ReadError {
        ReadError { cause, file: self.0.lock().clone() }
    }
}

/// One collector's access to files during one reading.
pub struct Reader<'a> {
    place: &'a CurrentFile,
    deadline: Instant,
    buffer: Vec<u8>,
}

impl<'a> Reader<'a> {
    pub fn new(place: &'a CurrentFile, deadline: Instant) -> Self {
        Self { place, deadline, buffer: BUFFER.take() }
    }

    /// When the scrape stops waiting.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Records the file to blame if the next call hangs. The reading methods do this themselves.
    pub fn set_current_file(&self, path: Arc<Path>) {
        *self.place.0.lock() = Some(path);
    }

    /// The error to return when the last file read held none of the collector's figures.
    pub fn found_nothing(&self) -> ReadError {
        self.place.fault(ReadErrorKind::Empty)
    }

    pub fn bytes(&mut self, file: &mut KernelFile) -> Result<&[u8], ReadError> {
        self.set_current_file(file.path.clone());
        let is_due =
            file.remembered.as_ref().is_some_and(|(_, at)| self.deadline >= *at + CYCLE.period);
        if is_due || (file.announces_changes && file.kept_open.as_ref().is_some_and(has_changed)) {
            file.remembered = None;
        }
        if let Some((content, _)) = &file.remembered {
            // The cached content may have been read on another thread, so this buffer may be too small.
            self.buffer.resize(self.buffer.len().max(content.len()), 0);
            self.buffer[..content.len()].copy_from_slice(content);
            return Ok(&self.buffer[..content.len()]);
        }
        let length =
            file.read(&mut self.buffer).map_err(|error| ReadError::of(&file.path, &error))?;
        Ok(&self.buffer[..length])
    }

    pub fn text(&mut self, file: &mut KernelFile) -> Result<Cow<'_, str>, ReadError> {
        self.bytes(file).map(decode)
    }

    /// The trimmed content of a file that is not worth keeping open.
    pub fn once(&mut self, path: &Path) -> Result<String, ReadError> {
        self.start_of(path, MAX_FILE_BYTES)
    }

    /// Like [`Self::once`], but reads only the start of a file that is expensive to generate in full.
    pub fn start_of(&mut self, path: &Path, most_bytes: usize) -> Result<String, ReadError> {
        let mut bytes = Vec::new();
        self.attempt(path, || File::open(path)?.take(most_bytes as u64).read_to_end(&mut bytes))?;
        Ok(decode(&bytes).trim().to_owned())
    }

    /// A device's file, trimmed. Which files exist and can be read depends on the driver and the
    /// device's state, so `None` is not a fault. The read is not retried, even on `EAGAIN`.
    pub fn attribute(&mut self, folder: &Path, name: &str) -> Option<String> {
        let path = Arc::<Path>::from(folder.join(name));
        self.set_current_file(path.clone());
        if self.buffer.len() < ATTRIBUTE_BYTES {
            self.buffer.resize(ATTRIBUTE_BYTES, 0);
        }
        let length = File::open(path).ok()?.read(&mut self.buffer[..ATTRIBUTE_BYTES]).ok()?;
        Some(decode(&self.buffer[..length]).trim().to_owned())
    }

    /// An attribute that is an integer, which may be negative or begin with `0x`.
    pub fn number(&mut self, folder: &Path, name: &str) -> Option<f64> {
        let text = self.attribute(folder, name)?;
        match (text.strip_prefix("0x"), text.strip_prefix('-')) {
            (Some(digits), _) => hexadecimal(digits),
            (_, Some(digits)) => count(digits).map(|value| -value),
            _ => count(&text),
        }
    }

    /// Gives each family the one number in its file.
    pub fn push_counts(
        &mut self,
        files: &mut [(&'static Family, KernelFile)],
        out: &mut Samples,
    ) -> Result<(), ReadError> {
        files.iter_mut().try_for_each(|(family, file)| {
            self.text(file).map(|text| out.push_some(family, &[], count(text.trim())))
        })
    }

    /// The name and the path of each entry that begins with `prefix`.
    pub fn folders(
        &mut self,
        parent: &Path,
        prefix: &str,
    ) -> Result<Vec<(String, PathBuf)>, ReadError> {
        let names = self.list(parent)?.into_iter().filter(|name| name.starts_with(prefix));
        Ok(names.map(|name| (name.clone(), parent.join(name))).collect())
    }

    /// The number and the path of each entry such as `cpu12`.
    pub fn numbered(
        &mut self,
        parent: &Path,
        prefix: &str,
    ) -> Result<Vec<(String, PathBuf)>, ReadError> {
        let mut folders = self.folders(parent, prefix)?;
        folders.retain_mut(|(name, _)| {
            name.drain(..prefix.len());
            count(name).is_some()
        });
        Ok(folders)
    }

    /// A folder's entries, sorted. Names that are not UTF-8 are skipped, since no device has one.
    pub fn list(&mut self, folder: &Path) -> Result<Vec<String>, ReadError> {
        let entries = self.attempt(folder, || folder.read_dir())?.flatten();
        let mut names: Vec<_> = entries.filter_map(|e| e.file_name().into_string().ok()).collect();
        names.sort();
        Ok(names)
    }

    fn attempt<T>(
        &self,
        path: &Path,
        call: impl FnOnce() -> io::Result<T>,
    ) -> Result<T, ReadError> {
        let path = Arc::<Path>::from(path);
        self.set_current_file(path.clone());
        call().map_err(|error| ReadError::of(&path, &error))
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        BUFFER.set(std::mem::take(&mut self.buffer));
    }
}

/// A file that is read once a scrape, however many collectors parse it.
#[derive(Clone)]
pub struct SharedFile {
    path: Arc<Path>,
    latest: Arc<Mutex<Latest>>,
}

struct Latest {
    file: KernelFile,
    text: String,
    /// The deadline of the scrape that `text` was read for.
    scrape: Option<Instant>,
}

impl SharedFile {
    pub fn new(file: KernelFile) -> Self {
        let path = file.path.clone();
        Self {
            path,
            latest: Arc::new(Mutex::new(Latest { file, text: String::new(), scrape: None })),
        }
    }

    pub fn parse(&self, reader: &mut Reader, parse: impl FnOnce(&str)) -> Result<(), ReadError> {
        // The lock is held for as long as another collector is stuck on the file.
        reader.set_current_file(self.path.clone());
        let latest = &mut *self.latest.lock();
        if latest.scrape != Some(reader.deadline) {
            (*reader.text(&mut latest.file)?).clone_into(&mut latest.text);
            latest.scrape = Some(reader.deadline);
        }
        parse(&latest.text);
        Ok(())
    }
}

/// Several times faster than `String::from_utf8_lossy`, with the same result.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

fn read_from_start(file: &File, buffer: &mut Vec<u8>, comes_whole: bool) -> io::Result<usize> {
    let mut length = 0;
    loop {
        if length == buffer.len() {
            if length >= MAX_FILE_BYTES {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            buffer.resize((length * 2).max(4096), 0);
        }
        match read_at(file, &mut buffer[length..], length as u64) {
            Ok(0) => return Ok(length),
            Ok(read) if comes_whole && length + read < buffer.len() => return Ok(length + read),
            Ok(read) => length += read,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_steady_file_is_read_again_after_one_cycle() {
        let path = "/proc/sys/kernel/random/uuid".into();
        let (place, mut file) = (CurrentFile::default(), KernelFile::single_record(path).steady());
        let mut read =
            |deadline| Reader::new(&place, deadline).text(&mut file).unwrap().to_string();
        let start = Instant::now();
        let first = read(start);
        assert_eq!(read(start), first);
        assert_ne!(read(Instant::now() + CYCLE.period), first);
    }

    #[test]
    fn a_file_that_comes_a_page_at_a_time_is_read_to_its_end() {
        let (place, mut file) =
            (CurrentFile::default(), KernelFile::new("/proc/self/smaps".into()));
        let mut reader = Reader::new(&place, Instant::now());
        for _ in 0..2 {
            let text = reader.text(&mut file).unwrap();
            assert!(text.len() > 8192 && text.contains("[stack]"), "{text}");
        }
    }
}
