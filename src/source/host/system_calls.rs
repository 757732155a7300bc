//! The calls that only some systems have. The collectors build everywhere, because the portable
//! back end shares their families.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

/// A filesystem's size, free and available bytes, then its inodes and free inodes.
pub type Usage = [f64; 5];

#[cfg(unix)]
pub fn statvfs(path: &Path) -> Option<Usage> {
    let stat = rustix::fs::statvfs(path).ok()?;
    let bytes = |blocks: u64| blocks as f64 * stat.f_frsize as f64;
    let [size, free, available] = [stat.f_blocks, stat.f_bfree, stat.f_bavail].map(bytes);
    Some([size, free, available, stat.f_files as f64, stat.f_ffree as f64])
}

#[cfg(not(unix))]
pub fn statvfs(_: &Path) -> Option<Usage> {
    None
}

/// The domain, machine, host name, release, system and version.
#[cfg(unix)]
pub fn uname() -> Option<[String; 6]> {
    let name = rustix::system::uname();
    #[cfg(target_os = "linux")]
    let domain = name.domainname();
    #[cfg(not(target_os = "linux"))]
    let domain = c"";
    let parts =
        [domain, name.machine(), name.nodename(), name.release(), name.sysname(), name.version()];
    Some(parts.map(|part| part.to_string_lossy().into_owned()))
}

#[cfg(not(unix))]
pub fn uname() -> Option<[String; 6]> {
    None
}

/// Whether the kernel makes the file's content at each read.
#[cfg(target_os = "linux")]
pub fn is_generated(file: &File) -> bool {
    const PROC_SYSFS_CGROUP_CGROUP2: [u32; 4] = [0x9fa0, 0x6265_6572, 0x27_e0eb, 0x6367_7270];
    rustix::fs::fstatfs(file)
        .is_ok_and(|filesystem| PROC_SYSFS_CGROUP_CGROUP2.contains(&(filesystem.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
pub fn is_generated(_: &File) -> bool {
    false
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, buffer, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_read(file, buffer, offset);
}

pub fn path_from(bytes: Vec<u8>) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(&bytes).into_owned().into();
}
