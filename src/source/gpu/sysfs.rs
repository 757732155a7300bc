//! Folders of the kernel's one-value files.

use std::io;
use std::path::PathBuf;

/// A folder in sysfs. A file that cannot be read, or holds something else, has no value.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SysfsFolder(pub PathBuf);

impl SysfsFolder {
    pub fn below(&self, path: &str) -> Self {
        Self(self.0.join(path))
    }

    pub fn name(&self) -> &str {
        self.0.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub fn has(&self, file: &str) -> bool {
        self.0.join(file).exists()
    }

    /// The entries whose names begin with `start`, sorted.
    pub fn children(&self, start: &str) -> Vec<Self> {
        let all = self.0.read_dir().into_iter().flatten().flatten().map(|entry| Self(entry.path()));
        let mut children: Vec<_> = all.filter(|child| child.name().starts_with(start)).collect();
        children.sort();
        children
    }

    /// The file's trimmed content, without the zero byte that ends strings from a device tree.
    pub fn read(&self, file: &str) -> io::Result<String> {
        let text = std::fs::read_to_string(self.0.join(file))?;
        Ok(text.trim_end_matches('\0').trim().to_owned())
    }

    pub fn text(&self, file: &str) -> Option<String> {
        self.read(file).ok().filter(|text| !text.is_empty())
    }

    pub fn count(&self, file: &str) -> Option<u64> {
        self.text(file)?.parse().ok()
    }

    /// A whole number, divided by the number of the file's units in our base unit.
    pub fn scaled(&self, file: &str, per_unit: f64) -> Option<f64> {
        Some(self.text(file)?.parse::<i64>().ok()? as f64 / per_unit)
    }
}

/// The rest of the line that begins with `key`.
pub fn value_of<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(key)).map(str::trim)
}
