//! How other nodes learn that a closed file is still being written.
//!
//! `close` locks a byte far beyond any data. The lock belongs to the open file description, which the server shares,
//! so it lasts until the server has written all. It is never held while the program has the file open, so a wait for
//! it always ends.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::{Duration, Instant};

const BYTE: i64 = i64::MAX - 7;

fn control(file: BorrowedFd, command: i32, kind: i32) -> Option<libc::flock> {
    let mut lock = libc::flock { l_type: kind as i16, l_whence: 0, l_start: BYTE, l_len: 1, l_pid: 0 };
    // SAFETY: these commands take this structure. The shim stands in for libc's `fcntl`.
    (unsafe { libc::syscall(libc::SYS_fcntl, file.as_raw_fd(), command, &raw mut lock) } == 0).then_some(lock)
}

pub fn try_take(file: BorrowedFd) -> bool {
    control(file, libc::F_OFD_SETLK, libc::F_WRLCK).is_some()
}

pub fn release(file: BorrowedFd) {
    control(file, libc::F_OFD_SETLK, libc::F_UNLCK);
}

/// Waits until nobody holds it, and returns how long that took if anybody did.
/// It only looks: a lock of its own could get in the way of the program's.
pub fn wait(file: BorrowedFd) -> Duration {
    let is_ours = |lock: libc::flock| lock.l_type == libc::F_WRLCK as i16 && lock.l_start == BYTE;
    let (start, mut waited) = (Instant::now(), Duration::ZERO);
    while control(file, libc::F_OFD_GETLK, libc::F_RDLCK).is_some_and(is_ours) {
        crate::spool::nap((waited / 8).clamp(Duration::from_micros(200), Duration::from_millis(500)));
        waited = start.elapsed();
    }
    waited
}
