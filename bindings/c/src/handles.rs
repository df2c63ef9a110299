//! Numbers that stand for objects, so that one which is stale or of another kind is noticed.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::status::{Failure, Result, misuse};

/// A handle is a slot's index below a stamp.
const INDEX_BITS: u32 = 26;
const INDEX: u64 = (1 << INDEX_BITS) - 1;

/// Gives out stamps. Each series starts far from the others, of this thread and of all others.
pub struct Stamps(u64);

impl Stamps {
    pub const fn new() -> Self {
        Self(0)
    }

    /// Never 0.
    #[inline(always)]
    pub fn next(&mut self) -> u64 {
        static SERIES: AtomicU64 = AtomicU64::new(1);
        if self.0 == 0 {
            self.0 = SERIES.fetch_add(1, Relaxed).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        }
        self.0 = self.0.wrapping_add(1 << INDEX_BITS);
        (self.0 & !INDEX) | 1 << 63
    }
}

pub struct Table<T> {
    kind: &'static str,
    /// Each object with its handle.
    slots: Vec<(u64, Option<T>)>,
    free: Vec<u32>,
    stamps: Stamps,
}

impl<T> Table<T> {
    pub const fn new(kind: &'static str) -> Self {
        Self { kind, slots: Vec::new(), free: Vec::new(), stamps: Stamps::new() }
    }

    #[inline(always)]
    pub fn insert(&mut self, object: T) -> u64 {
        let index = self.free.pop().map_or_else(|| self.grow(), |index| index as usize);
        let handle = self.stamps.next() | index as u64;
        self.slots[index] = (handle, Some(object));
        handle
    }

    #[cold]
    fn grow(&mut self) -> usize {
        assert!(self.slots.len() as u64 <= INDEX, "more than {INDEX} {} handles are open", self.kind);
        self.slots.push((0, None));
        self.slots.len() - 1
    }

    #[inline(always)]
    pub fn get(&mut self, handle: u64) -> Result<&mut T> {
        match self.slots.get_mut((handle & INDEX) as usize) {
            Some((own, Some(object))) if *own == handle => Ok(object),
            _ => Err(stale(self.kind)),
        }
    }

    pub fn peek(&self, handle: u64) -> Result<&T> {
        let slot = self.slots.get((handle & INDEX) as usize).filter(|(own, _)| *own == handle);
        slot.and_then(|(_, object)| object.as_ref()).ok_or_else(|| stale(self.kind))
    }

    #[inline(always)]
    pub fn remove(&mut self, handle: u64) -> Result<T> {
        let index = (handle & INDEX) as usize;
        let object = self.slots.get_mut(index).filter(|(own, _)| *own == handle).and_then(|(_, object)| object.take());
        object.inspect(|_| self.free.push(index as u32)).ok_or_else(|| stale(self.kind))
    }

    /// Removes and returns the objects that are `unwanted`.
    pub fn extract(&mut self, unwanted: impl Fn(&T) -> bool) -> Vec<T> {
        let found = self.slots.iter().filter(|(_, object)| object.as_ref().is_some_and(&unwanted));
        let handles: Vec<_> = found.map(|(handle, _)| *handle).collect();
        handles.into_iter().filter_map(|handle| self.remove(handle).ok()).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().filter_map(|(_, object)| object.as_ref())
    }
}

#[cold]
fn stale(kind: &str) -> Failure {
    misuse(format!("the {kind} handle is stale, was never set, or belongs to another thread"))
}
