//! Makes SQLite read files that are already open.
//!
//! SQLite opens a database and the files beside it by name. It would follow a link that was swapped
//! in after our check, and wait on a FIFO. It also changes their owner and mode, and deletes a log
//! that it takes for stale. So while files are lent to it, those system calls are replaced.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int};
use std::fs::File;
use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

use nix::errno::Errno;
use rusqlite::ffi;

/// The open files of one database.
struct Loan {
    name: Vec<u8>,
    /// Each file with the suffix that it adds to the database's name, such as `-wal`.
    files: Vec<(&'static str, File)>,
}

thread_local! {
    static LOAN: RefCell<Option<Loan>> = const { RefCell::new(None) };
}

/// Runs `read`, which must open the path that it is given and close it again. In that time, SQLite
/// can open only `files` on this thread, and can change nothing.
pub fn lend<T>(
    path: &Path,
    files: Vec<(&'static str, File)>,
    read: impl FnOnce(&Path) -> T,
) -> io::Result<T> {
    static IS_INSTALLED: LazyLock<bool> = LazyLock::new(install);
    if !*IS_INSTALLED {
        return Err(io::Error::other(
            "this build's SQLite cannot be restricted to the files that swarmscope has opened",
        ));
    }
    // SQLite resolves links itself, and asks for the files by their real names.
    let real = path.canonicalize()?;
    LOAN.set(Some(Loan { name: real.as_os_str().as_bytes().to_owned(), files }));
    let outcome = read(&real);
    LOAN.set(None);
    Ok(outcome)
}

fn install() -> bool {
    let calls = [
        (c"open", open as *const ()),
        (c"unlink", unlink as *const ()),
        (c"fchmod", fchmod as *const ()),
        (c"fchown", fchown as *const ()),
    ];
    // SAFETY: the default VFS is static, and each function has the signature with which SQLite calls
    // the system call of that name. No other thread is in SQLite, since all reads wait for this.
    unsafe {
        let vfs = ffi::sqlite3_vfs_find(std::ptr::null());
        let Some(set) = vfs.as_ref().and_then(|vfs| vfs.xSetSystemCall) else { return false };
        calls.into_iter().all(|(name, call)| {
            let call = std::mem::transmute::<*const (), unsafe extern "C" fn()>(call);
            set(vfs, name.as_ptr(), Some(call)) == ffi::SQLITE_OK
        })
    }
}

fn is_lending() -> bool {
    LOAN.with_borrow(Option::is_some)
}

fn fail(error: Errno) -> c_int {
    error.set();
    -1
}

unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    // SAFETY: SQLite passes a C string.
    let name = unsafe { CStr::from_ptr(path) }.to_bytes();
    LOAN.with_borrow(|loan| {
        // SAFETY: these are the arguments that SQLite meant for this call.
        let Some(loan) = loan else { return unsafe { libc::open(path, flags, mode) } };
        let suffix = name.strip_prefix(&*loan.name);
        match loan.files.iter().find(|(own, _)| Some(own.as_bytes()) == suffix) {
            Some((_, file)) => file.try_clone().map_or(-1, File::into_raw_fd),
            None => fail(Errno::ENOENT),
        }
    })
}

unsafe extern "C" fn unlink(path: *const c_char) -> c_int {
    // SAFETY: this is the argument that SQLite meant for this call.
    if is_lending() { fail(Errno::EROFS) } else { unsafe { libc::unlink(path) } }
}

unsafe extern "C" fn fchmod(file: c_int, mode: libc::mode_t) -> c_int {
    // SAFETY: these are the arguments that SQLite meant for this call.
    if is_lending() { fail(Errno::EROFS) } else { unsafe { libc::fchmod(file, mode) } }
}

unsafe extern "C" fn fchown(file: c_int, user: libc::uid_t, group: libc::gid_t) -> c_int {
    // SAFETY: these are the arguments that SQLite meant for this call.
    if is_lending() { fail(Errno::EROFS) } else { unsafe { libc::fchown(file, user, group) } }
}
