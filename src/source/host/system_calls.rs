//! The calls that only some systems have. The collectors build everywhere, because the portable
//! back end shares their families.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

/// A filesystem's size, free and available bytes, then its inodes and free inodes.
pub type FilesystemUsage = [f64; 5];

#[cfg(unix)]
pub fn statvfs(path: &Path) -> io::Result<FilesystemUsage> {
    let stat = rustix::fs::statvfs(path)?;
    let bytes = |blocks: u64| blocks as f64 * stat.f_frsize as f64;
    let [size, free, available] = [stat.f_blocks, stat.f_bfree, stat.f_bavail].map(bytes);
    Ok([size, free, available, stat.f_files as f64, stat.f_ffree as f64])
}

#[cfg(not(unix))]
pub fn statvfs(_: &Path) -> io::Result<FilesystemUsage> {
    Err(io::ErrorKind::Unsupported.into())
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

/// Whether the file is in procfs, sysfs or a cgroup file system, which generate content at each read.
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

/// Whether a mount table has changed since the last such call.
#[cfg(target_os = "linux")]
pub fn has_changed(file: &File) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    poll(&mut [PollFd::new(file, PollFlags::PRI)], Some(&Timespec::default())) != Ok(0)
}

#[cfg(not(target_os = "linux"))]
pub fn has_changed(_: &File) -> bool {
    true
}

/// The clock's state, and the kernel's figures on its synchronisation.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub fn adjtimex() -> io::Result<(i32, libc::timex)> {
    // SAFETY: `timex` holds only integers, so zeros are valid, and the call writes only to it.
    // With `modes` at zero it changes nothing.
    let (state, clock) = unsafe {
        let mut clock: libc::timex = std::mem::zeroed();
        (libc::adjtimex(&mut clock), clock)
    };
    if state < 0 { Err(io::Error::last_os_error()) } else { Ok((state, clock)) }
}

/// This process's CPU seconds, and its limits on address space and on open files.
#[cfg(target_os = "linux")]
pub fn own_time_and_limits() -> [Option<f64>; 3] {
    use rustix::process::{Resource, getrlimit};

    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    // Prometheus's clients give the kernel's own number for no limit.
    let limit = |resource| getrlimit(resource).current.unwrap_or(u64::MAX) as f64;
    let millis = time.tv_sec * 1000 + time.tv_nsec / 1_000_000;
    [millis as f64 / 1e3, limit(Resource::As), limit(Resource::Nofile)].map(Some)
}

#[cfg(not(target_os = "linux"))]
pub fn own_time_and_limits() -> [Option<f64>; 3] {
    [None; 3]
}

pub fn page_bytes() -> f64 {
    #[cfg(unix)]
    return rustix::param::page_size() as f64;
    #[cfg(not(unix))]
    return 4096.0;
}

/// Opens a file without blocking, because a named pipe would otherwise wait for a writer.
pub fn open_without_waiting(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(
        &mut options,
        libc::O_NONBLOCK | libc::O_NOCTTY,
    );
    options.read(true).open(path)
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
