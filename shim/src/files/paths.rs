//! Calls that name a file. They wait for what has been written to it.

use std::ffi::{CStr, c_int};
use std::os::fd::BorrowedFd;

use fatnode_offload_files::Intent::{self, Publish, Remove, Use};
use fatnode_offload_files::{Errno, Place};

use super::{CLIENT, Real, fail, timing};
use crate::next::Word;

pub(super) const HERE: Word = libc::AT_FDCWD as Word;
const ITSELF: Word = libc::AT_SYMLINK_NOFOLLOW as Word;

stand_in! {
    stat | stat64 | utime | utimes(path, a) real => touch(HERE, path, Use, real);
    // A stream that begins meanwhile may have seen the old size.
    truncate | truncate64(path, len) real => match touch(HERE, path, Use, real) as c_int {
        0 => touch(HERE, path, Use, || 0),
        failed => failed as Word,
    };
    lstat | lstat64 | lutimes(path, a) real => touch_as(ITSELF, HERE, path, Use, real);
    fstatat | fstatat64 | utimensat(directory, path, a, flags) real => touch_as(flags, directory, path, Use, real);
    futimesat(directory, path, times) real => touch(directory, path, Use, real);
    statx(directory, path, flags, wanted, status) real => touch_as(flags, directory, path, Use, real);
    __xstat | __xstat64(version, path, status) real => touch(HERE, path, Use, real);
    __lxstat | __lxstat64(version, path, status) real => touch_as(ITSELF, HERE, path, Use, real);
    __fxstatat | __fxstatat64(version, directory, path, status, flags) real => touch_as(flags, directory, path, Use, real);

    unlink | remove(path) real => touch_as(ITSELF, HERE, path, Remove, real);
    unlinkat(directory, path, flags) real => touch_as(ITSELF, directory, path, Remove, real);
    link(old, new) real => touch(HERE, old, Publish, real);
    linkat(from, old, to, new, flags) real => touch(from, old, Publish, real);
    rename(old, new) real => move_file([HERE, old, HERE, new], Remove, real);
    renameat(from, old, to, new) real => move_file([from, old, to, new], Remove, real);
    renameat2(from, old, to, new, flags) real =>
        move_file([from, old, to, new], if flags as u32 == 0 { Remove } else { Publish }, real);

    sync() real => {
        let _ = CLIENT.get().map(|client| client.settle_all());
        real()
    };
    syncfs(fd) real => CLIENT.get().map_or(Ok(()), |client| client.settle_all()).map_or_else(fail, |()| real());
}

pub(super) unsafe fn text<'a>(start: Word) -> Option<&'a CStr> {
    // SAFETY: the caller vouches for the string.
    (start != 0).then(|| unsafe { CStr::from_ptr(start as *const _) })
}

pub(super) unsafe fn touch(directory: Word, path: Word, intent: Intent, real: impl Real) -> Word {
    // SAFETY: the arguments are the caller's.
    unsafe { touch_as(0, directory, path, intent, real) }
}

unsafe fn touch_as(flags: Word, directory: Word, path: Word, intent: Intent, real: impl Real) -> Word {
    // SAFETY: the arguments are the caller's.
    timing::on_path(move || unsafe { wait(flags, directory, path, intent) }.map_or_else(fail, |()| real()))
}

unsafe fn move_file([from, old, to, new]: [Word; 4], fate_of_new: Intent, real: impl Real) -> Word {
    // SAFETY: the arguments are the caller's.
    let wait = move || unsafe { wait(ITSELF, from, old, Publish).and_then(|()| wait(ITSELF, to, new, fate_of_new)) };
    timing::on_path(move || wait().map_or_else(fail, |()| real()))
}

unsafe fn wait(flags: Word, directory: Word, path: Word, intent: Intent) -> Result<(), Errno> {
    let Some(client) = CLIENT.get() else { return Ok(()) };
    let directory = Some(directory as c_int).filter(|&fd| fd >= 0).unwrap_or(libc::AT_FDCWD);
    // SAFETY: the caller vouches for the path. With a wrong descriptor, calls fail as the program's will.
    let (directory, path) = unsafe { (BorrowedFd::borrow_raw(directory), text(path).unwrap_or_default()) };
    client.will_touch(Place { directory, path, follows: flags & ITSELF == 0 }, intent)
}
