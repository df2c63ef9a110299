//! Memory that servers on the node can see, faulted in once and reused, within the node's budget.

mod arena;
mod budget;
mod buffer;
mod copy;
mod pages;
mod ranges;
#[cfg(test)]
mod tests;
mod view;

use std::ops::{Deref, DerefMut, Range};
use std::os::fd::{AsFd, BorrowedFd};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard};

pub use budget::Budget;
pub use buffer::{Buffer, Frozen};
pub(crate) use copy::{concatenate_past_the_cache, copy_for_another_core};
pub use copy::{copy_for_this_core, copy_past_the_cache};
pub(crate) use view::{PoolView, Window};

use crate::shm::mapping::MemoryFile;
use crate::{Error, Result};
use budget::{Account, Measure};
use fatnode_node::size;
use pages::Pages;

/// Leases start on a cache line of their own.
const ALIGNMENT: u64 = 64;

/// One client's buffers, or the memory in which a server receives data.
#[derive(Clone)]
pub struct Pool(Arc<Inner>);

struct Inner {
    file: MemoryFile,
    pages: Mutex<Pages>,
    held: Mutex<Account>,
}

impl Pool {
    /// An empty pool. Only members of the budget have a guaranteed share.
    pub fn new(budget: &Budget, is_member: bool) -> Result<Self> {
        let file = MemoryFile::new("fatnode-pool").map_err(Error::system("create a buffer pool"))?;
        let pages = Mutex::new(Pages::new(Account::new(budget, Measure::Resident, is_member)));
        Ok(Self(Arc::new(Inner { file, pages, held: Mutex::new(Account::new(budget, Measure::Held, is_member)) })))
    }

    /// `len` bytes of memory that is already faulted in.
    pub(crate) fn reuse(&self, len: usize) -> Option<Lease> {
        self.take_warm(&mut self.pages(), len)
    }

    /// `len` bytes, if the budget has room.
    pub fn try_lease(&self, len: usize) -> Result<Option<Lease>> {
        self.take(len, false)
    }

    /// `len` bytes, beyond the budget if need be. Such memory is given back when it comes free.
    pub fn overdraw(&self, len: usize) -> Result<Lease> {
        Ok(self.take(len, true)?.expect("an overdraft is never refused"))
    }

    fn take(&self, len: usize, overdraw: bool) -> Result<Option<Lease>> {
        let mut pages = self.pages();
        if let Some(lease) = self.take_warm(&mut pages, len) {
            return Ok(Some(lease));
        }
        let refused = |error| Error::system(&format!("get {} of memory", size::show(len as u64)))(error);
        // The system would find out only by killing a process.
        if len as u64 > pages.resident.room() && overdraw && len as u64 > fatnode_node::memory::limit() {
            return Err(refused(std::io::Error::other("the job may not use that much on this node")));
        }
        let grown = pages.grow(&self.0.file, footprint(len), overdraw).map_err(refused)?;
        Ok(if grown { self.take_warm(&mut pages, len) } else { None })
    }

    fn take_warm(&self, pages: &mut Pages, len: usize) -> Option<Lease> {
        let range = pages.warm.take(footprint(len))?;
        let bytes = NonNull::slice_from_raw_parts(pages.address(range.start), len);
        Some(Lease { pool: self.clone(), range, bytes })
    }

    /// Counts `len` bytes as being in the program's hands, unless that exceeds the budget.
    pub(crate) fn try_hold(&self, len: usize) -> Result<Held> {
        let mut held = self.held();
        if !held.try_charge(len as u64) {
            return Err(held.refusal(len as u64));
        }
        Ok(Held { pool: self.clone(), len })
    }

    /// Counts memory that the program gets back, whatever the budget says.
    pub(crate) fn hold(&self, len: usize) -> Held {
        self.held().charge(len as u64);
        Held { pool: self.clone(), len }
    }

    fn pages(&self) -> MutexGuard<'_, Pages> {
        self.0.pages.lock().expect("no panic while the pool is locked")
    }

    fn held(&self) -> MutexGuard<'_, Account> {
        self.0.held.lock().expect("no panic while the pool is locked")
    }
}

impl AsFd for Pool {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.file.file().as_fd()
    }
}

fn footprint(len: usize) -> u64 {
    (len as u64).clamp(1, u64::MAX / 8).next_multiple_of(ALIGNMENT)
}

/// Sole use of some of a pool's memory, with whatever it held before.
pub struct Lease {
    pool: Pool,
    range: Range<u64>,
    bytes: NonNull<[u8]>,
}

// SAFETY: a lease owns its bytes, as a `Box<[u8]>` does.
unsafe impl Send for Lease {}
// SAFETY: as above.
unsafe impl Sync for Lease {}

impl Lease {
    pub(crate) fn offset(&self) -> u64 {
        self.range.start
    }

    /// The bytes, for someone who writes to them while the lease is merely kept.
    pub fn as_raw(&self) -> NonNull<[u8]> {
        self.bytes
    }

    pub(crate) fn is_from(&self, pool: &Pool) -> bool {
        Arc::ptr_eq(&self.pool.0, &pool.0)
    }
}

impl Deref for Lease {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the pool keeps the mapping alive, and gives these bytes to nobody else.
        unsafe { self.bytes.as_ref() }
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`.
        unsafe { self.bytes.as_mut() }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut pages = self.pool.pages();
        pages.warm.give(self.range.clone());
        let owed = pages.resident.owed();
        pages.shrink(&self.pool.0.file, owed);
    }
}

/// Memory that counts as being in the program's hands, until this is dropped.
pub(crate) struct Held {
    pool: Pool,
    len: usize,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.pool.held().credit(self.len as u64);
    }
}
