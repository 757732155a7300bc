//! A small file that is read again at every scrape.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: usize = 64 << 20;
/// The kernel gives these a page at a time, so a short read is not their end. Its other files come
/// whole, and asking once more would double the calls.
const LISTINGS: [&str; 4] = ["vmstat", "net/dev", "diskstats", "mounts"];

pub struct KernelFile {
    path: PathBuf,
    kept_open: Option<File>,
    is_listing: bool,
}

/// Scratch space that only grows, so that it is zeroed once.
#[derive(Default)]
pub struct Buffer(Vec<u8>);

impl KernelFile {
    pub fn new(path: PathBuf) -> Self {
        let is_listing = LISTINGS.iter().any(|name| path.ends_with(name));
        Self { path, kept_open: None, is_listing }
    }

    /// `None` if the file is missing or unreadable, which costs only its own series.
    pub fn bytes<'a>(&mut self, buffer: &'a mut Buffer) -> Option<&'a [u8]> {
        let (file, keep) = match self.kept_open.take() {
            Some(file) => (file, true),
            None => {
                let file = File::open(&self.path).ok()?;
                let keep = is_generated(&file);
                (file, keep)
            }
        };
        let length = read_from_start(&file, &mut buffer.0, keep && !self.is_listing).ok()?;
        self.kept_open = keep.then_some(file);
        Some(&buffer.0[..length])
    }

    pub fn text<'a>(&mut self, buffer: &'a mut Buffer) -> Option<Cow<'a, str>> {
        // The strict check is several times faster than the lossy conversion.
        let bytes = self.bytes(buffer)?;
        Some(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed))
    }
}

/// The trimmed content of a file that is not worth keeping open.
pub fn read_once(path: &Path) -> Option<String> {
    let mut buffer = Buffer::default();
    Some(KernelFile::new(path.to_owned()).text(&mut buffer)?.trim().to_owned())
}

/// A folder's entries, sorted. Names that are not UTF-8 are no device's.
pub fn list(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|e| e.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// The kernel's own files give fresh content at every read, so they can stay open, which saves a
/// third of a reading's cost. A plain file may be replaced, and is opened each time.
#[cfg(target_os = "linux")]
fn is_generated(file: &File) -> bool {
    const PROC_SYSFS_CGROUP_CGROUP2: [u32; 4] = [0x9fa0, 0x6265_6572, 0x27_e0eb, 0x6367_7270];
    rustix::fs::fstatfs(file)
        .is_ok_and(|filesystem| PROC_SYSFS_CGROUP_CGROUP2.contains(&(filesystem.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
fn is_generated(_: &File) -> bool {
    false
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
        match file.read_at(&mut buffer[length..], length as u64) {
            Ok(0) => return Ok(length),
            Ok(read) if comes_whole && length + read < buffer.len() => return Ok(length + read),
            Ok(read) => length += read,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}
