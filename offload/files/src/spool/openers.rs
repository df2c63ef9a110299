//! Which processes of the node have which matching files open. A file is taken over only from its sole descriptor.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::is_alive;
use crate::identity::Key;

const BUCKETS: usize = 1024;
/// Linux has no larger process ids.
const PROCESS: u64 = (1 << 22) - 1;

/// An entry is the high bits of a key and a process id, so that it comes and goes in one step.
#[repr(C)]
pub struct Openers([Bucket; BUCKETS]);

#[repr(C)]
struct Bucket {
    entries: [AtomicU64; 31],
    /// Descriptors that found no room. While there are any, no file of this bucket counts as having a sole one.
    unlisted: AtomicU64,
}

fn entry(key: Key, process: i32) -> u64 {
    key & !PROCESS | process as u64
}

fn replace(cell: &AtomicU64, old: u64, new: u64) -> bool {
    cell.load(SeqCst) == old && cell.compare_exchange(old, new, SeqCst, SeqCst).is_ok()
}

/// Clears the entry of a process that has ended without closing its file, and says whether it was one.
fn clear_if_dead(cell: &AtomicU64, entry: u64) -> bool {
    !is_alive((entry & PROCESS) as i32) && replace(cell, entry, 0)
}

impl Openers {
    fn bucket(&self, key: Key) -> &Bucket {
        &self.0[key as usize % BUCKETS]
    }

    pub fn add(&self, key: Key, process: i32) {
        let (Bucket { entries, unlisted }, own) = (self.bucket(key), entry(key, process));
        let is_listed = entries.iter().any(|cell| replace(cell, 0, own))
            || entries.iter().any(|cell| clear_if_dead(cell, cell.load(SeqCst)) && replace(cell, 0, own));
        if !is_listed {
            unlisted.fetch_add(1, SeqCst);
        }
    }

    pub fn remove(&self, key: Key, process: i32) {
        let Bucket { entries, unlisted } = self.bucket(key);
        if !entries.iter().any(|cell| replace(cell, entry(key, process), 0)) {
            let _ = unlisted.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
        }
    }

    fn of(&self, key: Key) -> impl Iterator<Item = (&AtomicU64, u64)> {
        let entries = self.bucket(key).entries.iter().map(|cell| (cell, cell.load(SeqCst)));
        entries.filter(move |(_, entry)| entry & !PROCESS == key & !PROCESS)
    }

    pub fn has_any(&self, key: Key) -> bool {
        self.of(key).next().is_some()
    }

    /// Whether the file has one descriptor, and `process` has that.
    pub fn is_sole(&self, key: Key, process: i32) -> bool {
        let own = entry(key, process);
        let mut live = self.of(key).filter(|&(cell, entry)| entry == own || !clear_if_dead(cell, entry));
        live.next().is_some_and(|(_, first)| first == own)
            && live.next().is_none()
            && self.bucket(key).unlisted.load(SeqCst) == 0
    }
}
