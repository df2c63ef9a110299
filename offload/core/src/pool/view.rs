//! A client's pool as its server sees it. Offsets are checked here.

use std::io;
use std::os::fd::OwnedFd;
use std::ptr::NonNull;
use std::sync::Arc;

use super::arena::Arena;
use crate::shm::mapping::MemoryFile;
use crate::{Error, Result};

pub struct PoolView {
    file: MemoryFile,
    /// The whole file, as long as it was at the last look.
    map: Arc<Arena>,
}

/// Bytes in a client's pool, which stay mapped even if the client dies.
pub struct Window {
    pub bytes: NonNull<[u8]>,
    _map: Arc<Arena>,
}

impl PoolView {
    pub fn open(fd: OwnedFd) -> io::Result<Self> {
        let file = MemoryFile::adopt(fd)?;
        Ok(Self { map: map_all(&file)?, file })
    }

    pub fn window(&mut self, offset: u64, len: u64) -> Result<Window> {
        let end = offset.saturating_add(len.max(1));
        if end > self.map.len() as u64 {
            self.map = map_all(&self.file).map_err(Error::system("map a client's pool"))?;
        }
        if end > self.map.len() as u64 {
            return Err(Error::Damaged("a segment lies outside the pool"));
        }
        let start = self.map.at(offset as usize);
        Ok(Window { bytes: NonNull::slice_from_raw_parts(start, len as usize), _map: self.map.clone() })
    }
}

fn map_all(file: &MemoryFile) -> io::Result<Arc<Arena>> {
    Arena::map(file, 0, file.file().metadata()?.len() as usize).map(Arc::new)
}
