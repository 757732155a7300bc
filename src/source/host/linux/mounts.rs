//! The mount table, read as bytes: a mount point need not be UTF-8.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::kernel_file::{Buffer, KernelFile};
use crate::config::Paths;

/// node_exporter's defaults.
const IGNORED_TYPES: &str = "autofs binfmt_misc bpf cgroup cgroup2 configfs debugfs devpts \
    devtmpfs erofs fusectl hugetlbfs iso9660 mqueue nsfs overlay proc procfs pstore rpc_pipefs \
    securityfs selinuxfs squashfs sysfs tracefs";
const IGNORED_TREES: [&str; 3] = ["/dev", "/proc", "/sys"];
const IGNORED_BELOW: [&str; 3] =
    ["/run/credentials/", "/var/lib/docker/", "/var/lib/containers/storage/"];

#[derive(Debug)]
pub struct Mount {
    /// What to ask the kernel about: the raw bytes, below `--path.rootfs`.
    pub path: PathBuf,
    pub device: String,
    pub fstype: String,
    pub mountpoint: String,
    pub read_only: bool,
}

pub struct MountTable {
    /// PID 1's comes first, because a sandboxed service sees every mount as read-only.
    candidates: [KernelFile; 3],
    rootfs: PathBuf,
    last_text: Vec<u8>,
    last_mounts: Arc<[Mount]>,
}

impl MountTable {
    pub fn new(paths: &Paths) -> Self {
        Self {
            candidates: ["1/mounts", "mounts", "self/mounts"]
                .map(|name| KernelFile::new(paths.procfs.join(name))),
            rootfs: paths.rootfs.clone(),
            last_text: Vec::new(),
            last_mounts: Arc::default(),
        }
    }

    pub fn read(&mut self, buffer: &mut Buffer) -> Arc<[Mount]> {
        for file in &mut self.candidates {
            let Some(text) = file.bytes(buffer) else { continue };
            if text != self.last_text {
                self.last_text = text.to_vec();
                self.last_mounts = parse(text, &self.rootfs).into();
            }
            return self.last_mounts.clone();
        }
        Arc::default()
    }
}

pub fn parse(table: &[u8], rootfs: &Path) -> Vec<Mount> {
    // Of mounts stacked on one point, the last is on top, and is the one that statvfs describes.
    let mut seen = HashSet::new();
    let lines = table.rsplit(|&byte| byte == b'\n');
    let mut mounts: Vec<_> = lines
        .filter_map(|line| parse_line(line, rootfs))
        .filter(|mount| seen.insert(mount.mountpoint.clone()) && !is_ignored(mount))
        .collect();
    mounts.reverse();
    mounts
}

fn parse_line(line: &[u8], rootfs: &Path) -> Option<Mount> {
    let mut fields = line.split(|&byte| byte == b' ');
    let [device, point, fstype, options] = [(); 4].map(|()| fields.next());
    let point = unescape(point?);
    let point = Path::new(OsStr::from_bytes(&point));
    let inside = point.strip_prefix(rootfs).or_else(|_| point.strip_prefix("/")).ok()?;
    Some(Mount {
        path: rootfs.join(inside),
        device: String::from_utf8_lossy(&unescape(device?)).into_owned(),
        fstype: String::from_utf8_lossy(fstype?).into_owned(),
        mountpoint: format!("/{}", inside.display()),
        read_only: options?.split(|&byte| byte == b',').any(|option| option == b"ro"),
    })
}

fn is_ignored(mount: &Mount) -> bool {
    IGNORED_TYPES.split(' ').any(|ignored| ignored == mount.fstype)
        || IGNORED_TREES.iter().any(|tree| Path::new(&mount.mountpoint).starts_with(tree))
        || IGNORED_BELOW.iter().any(|folder| mount.mountpoint.starts_with(folder))
}

/// The kernel writes space, tab, newline and backslash as three octal digits.
fn unescape(mut field: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(field.len());
    loop {
        field = match field {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                out.push((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'));
                rest
            }
            [byte, rest @ ..] => {
                out.push(*byte);
                rest
            }
            [] => return out,
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{prop_assert_eq, proptest};

    use super::*;

    #[test]
    fn only_whole_path_components_are_ignored_or_stripped() {
        let table =
            b"a /system ext4 rw\nb /sys/x tmpfs rw\nc /host/data xfs ro\nd /hostel xfs rw\n";
        let mounts = parse(table, Path::new("/host"));
        let points: Vec<_> = mounts.iter().map(|m| (&*m.mountpoint, m.read_only)).collect();
        assert_eq!(points, [("/system", false), ("/data", true), ("/hostel", false)]);
        assert_eq!(mounts[2].path, Path::new("/host/hostel"));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_mount_point_reaches_the_kernel_byte_for_byte(
            name in proptest::string::bytes_regex("(?-u)[^/\\x00]{1,20}").unwrap(),
        ) {
            let mut table = b"dev /mnt/x".to_vec();
            for &byte in &name {
                match byte {
                    b' ' | b'\t' | b'\n' | b'\\' => table.extend(format!("\\{byte:03o}").bytes()),
                    _ => table.push(byte),
                }
            }
            table.extend(b" ext4 rw 0 0\n");
            let mounts = parse(&table, Path::new("/"));
            prop_assert_eq!(mounts[0].path.as_os_str().as_bytes(), [b"/mnt/x", &*name].concat());
        }
    }
}
