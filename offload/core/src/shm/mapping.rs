//! Memory that processes share through sealed `memfd`s, which vanish with their last user.

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::ops::Deref;
use std::os::fd::OwnedFd;

use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, FcntlArg, SealFlag, fallocate, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::doorbell::Doorbell;
use super::ring::Line;
use super::sync::AtomicU64;

/// A file in memory that can grow but not shrink, so that no mapping of it loses its pages.
pub struct MemoryFile(File);

impl MemoryFile {
    /// An empty one. The name shows in `/proc`.
    pub fn new(name: &str) -> io::Result<Self> {
        let file = File::from(memfd_create(name, MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?);
        fcntl(&file, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_SEAL))?;
        Ok(Self(file))
    }

    /// Takes a peer's file, having checked its seal.
    pub fn adopt(fd: OwnedFd) -> io::Result<Self> {
        if !SealFlag::from_bits_retain(fcntl(&fd, FcntlArg::F_GET_SEALS)?).contains(SealFlag::F_SEAL_SHRINK) {
            return Err(io::Error::other("the peer's memory is not sealed"));
        }
        Ok(Self(fd.into()))
    }

    /// The file, to map it or pass it on.
    pub fn file(&self) -> &File {
        &self.0
    }

    /// Backs a range with pages now: touching one that cannot be had would raise SIGBUS.
    pub fn reserve(&self, offset: u64, len: u64) -> io::Result<()> {
        self.fallocate(FallocateFlags::empty(), offset, len)
    }

    /// Gives a range's pages back to the system.
    pub(crate) fn discard(&self, offset: u64, len: u64) -> io::Result<()> {
        self.fallocate(FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE, offset, len)
    }

    fn fallocate(&self, mode: FallocateFlags, offset: u64, len: u64) -> io::Result<()> {
        // An interrupted call undoes its work, so a profiler's timer would starve one long call.
        const STEP: u64 = 1 << 20;
        for start in (offset..offset + len).step_by(STEP as usize) {
            while let Err(errno) = fallocate(&self.0, mode, start as i64, STEP.min(offset + len - start) as i64) {
                if errno != Errno::EINTR {
                    return Err(errno.into());
                }
            }
        }
        Ok(())
    }
}

/// Types that can lie in memory which another process also writes.
///
/// # Safety
/// The type must consist of atomic integers, so that any contents are valid at any time.
pub unsafe trait Shareable: Sync {}
// SAFETY: it is an atomic integer.
unsafe impl Shareable for AtomicU64 {}
// SAFETY: it holds atomic integers only.
unsafe impl Shareable for Line {}
// SAFETY: it holds an atomic integer only.
unsafe impl Shareable for Doorbell {}

/// A non-empty slice in shared memory.
pub struct Shared<T> {
    map: MmapRaw,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Shareable> Shared<T> {
    /// `len` zeroed elements, and the descriptor that lets others [`open`](Self::open) them.
    pub fn new(name: &str, len: usize) -> io::Result<(Self, OwnedFd)> {
        let memory = MemoryFile::new(name)?;
        memory.reserve(0, (len * size_of::<T>()) as u64)?;
        Ok((Self::map(&memory)?, memory.0.into()))
    }

    /// Maps what another process has made with [`new`](Self::new).
    pub fn open(fd: OwnedFd) -> io::Result<Self> {
        Self::map(&MemoryFile::adopt(fd)?)
    }

    fn map(memory: &MemoryFile) -> io::Result<Self> {
        let map = MmapOptions::new().populate().map_raw(memory.file())?;
        if map.len() < size_of::<T>() {
            return Err(io::Error::other("the peer's memory is too small"));
        }
        Ok(Self { len: map.len() / size_of::<T>(), map, element: PhantomData })
    }
}

impl<T: Shareable> Deref for Shared<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the mapping is page-aligned, lives as long as `self` and cannot shrink, and any
        // contents are valid for a `Shareable`.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr().cast(), self.len) }
    }
}
