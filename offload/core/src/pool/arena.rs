//! A mapping of some of a pool's file, placed so that it can have huge pages.

use std::io;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::ptr::NonNull;

use nix::errno::Errno;
use nix::libc::{self, c_int, c_void};
use nix::sys::mman::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};

use crate::shm::mapping::MemoryFile;

pub const HUGE_PAGE: usize = 2 << 20;
const MADV_COLLAPSE: c_int = 25;

pub struct Arena {
    /// The address space around it, which is one huge page longer.
    room: NonNull<c_void>,
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: it owns its mapping, and gives out only raw pointers.
unsafe impl Send for Arena {}
// SAFETY: as above.
unsafe impl Sync for Arena {}

impl Arena {
    /// `offset` is a multiple of [`HUGE_PAGE`].
    pub fn map(file: &MemoryFile, offset: u64, len: usize) -> io::Result<Self> {
        let room_len = NonZeroUsize::new(len + HUGE_PAGE).expect("it is at least a page");
        // SAFETY: the kernel chooses a free place.
        let room = unsafe { mmap_anonymous(None, room_len, ProtFlags::PROT_NONE, MapFlags::MAP_PRIVATE) }?;
        let start = room.map_addr(|address| address.saturating_add(address.get().wrapping_neg() % HUGE_PAGE));
        let arena = Self { room, start: start.cast(), len };
        if let Some(len) = NonZeroUsize::new(len) {
            let (access, flags) = (ProtFlags::PROT_READ | ProtFlags::PROT_WRITE, MapFlags::MAP_SHARED);
            // SAFETY: it replaces a part of `room`, which nothing uses.
            unsafe { mmap(Some(start.addr()), len, access, flags | MapFlags::MAP_FIXED, file.file(), offset as i64) }?;
        }
        let _ = arena.advise(libc::MADV_HUGEPAGE, 0..len);
        Ok(arena)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn at(&self, offset: usize) -> NonNull<u8> {
        self.start.map_addr(|address| address.saturating_add(offset))
    }

    /// Backs what it can of an unused `range` with huge pages, which come several times as fast as small ones.
    /// Few systems give them to shared memory unasked. Linux 6.1 makes one around a small page on request.
    pub fn prefer_huge_pages(&self, range: Range<usize>) {
        let whole = range.start.next_multiple_of(HUGE_PAGE)..range.end / HUGE_PAGE * HUGE_PAGE;
        let _ = whole.step_by(HUGE_PAGE).try_for_each(|start| {
            self.advise(libc::MADV_POPULATE_WRITE, start..start + 1)?;
            self.advise(MADV_COLLAPSE, start..start + HUGE_PAGE)
        });
    }

    /// Maps the pages of `range` now. Kernels before 5.14 refuse, and map them as they are touched.
    pub fn populate(&self, range: Range<usize>) {
        let _ = self.advise(libc::MADV_POPULATE_WRITE, range);
    }

    fn advise(&self, advice: c_int, range: Range<usize>) -> nix::Result<()> {
        assert!(range.end <= self.len);
        // SAFETY: the range is in the mapping, and none of the advice above changes its contents.
        Errno::result(unsafe { libc::madvise(self.at(range.start).as_ptr().cast(), range.len(), advice) }).map(drop)
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: whoever has pointers into it keeps it alive.
        let _ = unsafe { munmap(self.room, self.len + HUGE_PAGE) };
    }
}
