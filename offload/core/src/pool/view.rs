//! A client's pool as its server sees it. Offsets are checked here.

use std::io;
use std::os::fd::OwnedFd;
use std::ptr::NonNull;
use std::sync::Arc;

use memmap2::MmapRaw;

use crate::shm::mapping::MemoryFile;
use crate::{Error, Result};

pub struct PoolView {
    file: MemoryFile,
    /// The whole file, as long as it was at the last look.
    map: Arc<MmapRaw>,
}

/// Bytes in a client's pool, which stay mapped even if the client dies.
pub struct Window {
    pub bytes: NonNull<[u8]>,
    _map: Arc<MmapRaw>,
}

impl PoolView {
    pub fn open(fd: OwnedFd) -> io::Result<Self> {
        let file = MemoryFile::adopt(fd)?;
        Ok(Self { map: Arc::new(MmapRaw::map_raw(file.file())?), file })
    }

    pub fn window(&mut self, offset: u64, len: u64) -> Result<Window> {
        let end = offset.saturating_add(len.max(1));
        if end > self.map.len() as u64 {
            self.map = Arc::new(MmapRaw::map_raw(self.file.file()).map_err(Error::system("map a client's pool"))?);
        }
        if end > self.map.len() as u64 {
            return Err(Error::Damaged("a segment lies outside the pool"));
        }
        let start = NonNull::new(self.map.as_mut_ptr().wrapping_add(offset as usize)).expect("inside the mapping");
        Ok(Window { bytes: NonNull::slice_from_raw_parts(start, len as usize), _map: self.map.clone() })
    }
}
