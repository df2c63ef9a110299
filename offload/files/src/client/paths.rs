//! Calls that name a file. They find it by its inode, so any of its names will do.

use std::ffi::CStr;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, StatxFlags};
use rustix::io::Errno;

use super::{Client, all_known};
use crate::closing_lock;
use crate::identity::{Identity, Key};

/// A path as the `…at` calls take it.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// Where a relative path begins. With an empty path, this is the file itself.
    pub directory: BorrowedFd<'a>,
    /// The path.
    pub path: &'a CStr,
    /// Whether a symbolic link at its end stands for its target.
    pub follows: bool,
}

/// What a call will do with a file.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    /// Open, examine or change it.
    Use,
    /// Give it a new name, under which it must be complete.
    Publish,
    /// Remove or replace it, so that it no longer matters if it has failed.
    Remove,
}

impl Client {
    /// Call before a call on `place`. An error is that of an earlier write to the file.
    #[inline(never)]
    pub fn will_touch(&self, place: Place, intent: Intent) -> Result<(), Errno> {
        let board = self.board();
        if !self.access.several_nodes && board.in_use().next().is_none() {
            return Ok(());
        }
        let identify = |flags| Identity::at(place.directory, place.path, flags | AtFlags::EMPTY_PATH);
        let Some(named) = identify(AtFlags::SYMLINK_NOFOLLOW) else { return Ok(()) };
        let is_linked = named.kind == FileType::Symlink && place.follows;
        let Some(file) = (if is_linked { identify(AtFlags::empty()) } else { Some(named) }) else { return Ok(()) };
        match file.kind {
            FileType::Directory if intent == Intent::Publish => return self.settle_finished(),
            FileType::RegularFile => {}
            _ => return Ok(()),
        }
        let outcome = board.settle(file.key);
        let may_match = || {
            is_linked
                || file.has_other_names
                || place.path.is_empty()
                || self.patterns.by_name(place.path.to_bytes()) != 0
        };
        if self.access.several_nodes && outcome.is_ok() && may_match() {
            self.await_other_nodes_at(place, file.key);
        }
        if intent == Intent::Remove {
            board.forgive(file.key);
            return Ok(());
        }
        outcome
    }

    fn await_other_nodes_at(&self, Place { directory, path, .. }: Place, key: Key) {
        let wait = |file: BorrowedFd| {
            self.board().waiting.fetch_add(closing_lock::wait(file).as_nanos() as u64, Relaxed);
            // NFS may have cached the size from before.
            let _ = rustix::fs::statx(file, c"", AtFlags::EMPTY_PATH | AtFlags::STATX_FORCE_SYNC, StatxFlags::SIZE);
        };
        // Closing another descriptor of the file would drop this process's record locks.
        if let Some(own) = all_known().find(|descriptor| descriptor.key() == key && !self.is_guest()) {
            wait(own.file());
        } else if let Ok(file) = rustix::fs::openat(directory, path, OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty())
        {
            wait(file.as_fd());
        }
    }
}
