//! Child processes, other programs, and the end of this one.

use std::io;
use std::os::fd::{BorrowedFd, RawFd};
use std::sync::atomic::Ordering::Relaxed;

use rustix::io::Errno;

use super::descriptor::State;
use super::{Client, all_known, own_process};
use crate::identity::{Identity, with_real_path};
use crate::spool::is_alive;

impl Client {
    /// Lists the descriptors that this program was started with. They may share their position with other processes'.
    pub(super) fn adopt_inherited(&self) -> io::Result<()> {
        let names = std::fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name());
        for fd in names.filter_map(|name| name.to_str()?.parse::<RawFd>().ok()) {
            // SAFETY: it is open, and the program has not begun.
            let file = unsafe { BorrowedFd::borrow_raw(fd) };
            let Some(Identity { key, .. }) = Identity::of_regular(file) else { continue };
            let matching = with_real_path(file, |path| self.patterns.by_path(self.patterns.by_name(path), path));
            if matching != 0 || self.board().openers.has_any(key) {
                self.enter(fd, key, State::Direct);
            }
        }
        Ok(())
    }

    /// Call in the child of a `fork`, before it does anything else.
    pub fn forked(&self) {
        self.process.store(own_process(), Relaxed);
        all_known().for_each(|descriptor| self.enter(descriptor.number(), descriptor.key(), State::Direct));
    }

    /// Settles all that this process may count on: its own files, and those that are closed. Call it before code runs
    /// that may look at any file out of the shim's sight, such as another program.
    pub fn settle_finished(&self) -> Result<(), Errno> {
        self.board().settle_all(|stream| {
            stream.owner() == self.process() || stream.head().is_stopped() || !is_alive(stream.owner())
        })
    }

    /// Settles every file of the node.
    pub fn settle_all(&self) -> Result<(), Errno> {
        self.board().settle_all(|_| true)
    }

    /// Call when the process ends. Other nodes would know nothing of the files that it leaves open.
    pub fn will_exit(&self) {
        if self.access.several_nodes && !self.is_guest() {
            all_known().for_each(|descriptor| _ = self.let_go(descriptor.number()));
        }
    }
}
