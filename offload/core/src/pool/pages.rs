//! A pool's memory file: which of its ranges are free, and which of those have pages behind them.

use std::io;
use std::ops::Range;
use std::ptr::NonNull;

use nix::sys::resource::{Resource, getrlimit};

use super::arena::{self, Arena};
use super::budget::Account;
use super::ranges::Ranges;
use crate::shm::mapping::MemoryFile;

/// Pages come and go in these units, a multiple of every page size in use.
pub const GRANULE: u64 = 64 << 10;
const HUGE_PAGE: u64 = arena::HUGE_PAGE as u64;
const SMALLEST_ARENA: u64 = 64 << 20;

pub struct Pages {
    /// The file is mapped piece by piece as it grows, so that addresses stay put. Each piece comes
    /// with its offset; gaps between them keep free ranges from merging across.
    arenas: Vec<(u64, Arena)>,
    /// Free, with pages.
    pub warm: Ranges,
    /// Free, without.
    cold: Ranges,
    pub resident: Account,
}

impl Pages {
    pub fn new(resident: Account) -> Self {
        Self { arenas: Vec::new(), warm: Ranges::default(), cold: Ranges::default(), resident }
    }

    pub fn address(&self, offset: u64) -> NonNull<u8> {
        let (arena, within) = self.locate(offset);
        arena.at(within)
    }

    fn locate(&self, offset: u64) -> (&Arena, usize) {
        let (start, arena) = self.arenas.iter().rfind(|(start, _)| *start <= offset).expect("ranges lie in arenas");
        (arena, (offset - start) as usize)
    }

    /// Adds a warm range of at least `len`, if the budget allows or the caller insists.
    pub fn grow(&mut self, file: &MemoryFile, len: u64, overdraw: bool) -> io::Result<bool> {
        let len = len.next_multiple_of(GRANULE);
        // Warm pages that are too scattered to use make way, if that helps.
        let lacking = len.saturating_sub(self.resident.room());
        if lacking <= self.warm.total() || overdraw {
            self.shrink(file, lacking);
        }
        if !self.resident.try_charge(len) {
            if !overdraw {
                return Ok(false);
            }
            self.resident.charge(len);
        }
        self.fault_in(file, len).inspect_err(|_| self.resident.credit(len))?;
        Ok(true)
    }

    /// Gives about `bytes` of warm pages back to the system and the budget.
    pub fn shrink(&mut self, file: &MemoryFile, mut bytes: u64) {
        while let Some(range) = self.warm.take_aligned(GRANULE, bytes) {
            let len = range.end - range.start;
            self.cool(file, range);
            self.resident.credit(len);
            bytes = bytes.saturating_sub(len);
        }
    }

    fn cool(&mut self, file: &MemoryFile, range: Range<u64>) {
        file.discard(range.start, range.end - range.start).expect("a memfd can always give pages back");
        self.cold.give(range);
    }

    /// The calling thread touches the pages first, which puts them in its NUMA domain.
    fn fault_in(&mut self, file: &MemoryFile, len: u64) -> io::Result<()> {
        let range = loop {
            match self.cold.take(len) {
                Some(range) => break range,
                None => self.add_arena(file, len)?,
            }
        };
        let (arena, within) = self.locate(range.start);
        let bytes = within..within + len as usize;
        arena.prefer_huge_pages(bytes.clone());
        let reserved = file.reserve(range.start, len).map(|()| arena.populate(bytes));
        reserved.inspect_err(|_| self.cool(file, range.clone()))?;
        self.warm.give(range);
        Ok(())
    }

    /// Address space is cheap: a roomy arena lets later ranges merge with this one.
    fn add_arena(&mut self, file: &MemoryFile, at_least: u64) -> io::Result<()> {
        let start =
            self.arenas.last().map_or(0, |(start, arena)| (start + arena.len() as u64 + 1).next_multiple_of(HUGE_PAGE));
        let len = (4 * at_least).max(start).max(SMALLEST_ARENA).next_multiple_of(HUGE_PAGE);
        // The kernel would answer with a signal.
        let room = getrlimit(Resource::RLIMIT_FSIZE)?.0.saturating_sub(start) / GRANULE * GRANULE;
        if room < at_least {
            return Err(io::Error::other("pools count as files; raise `ulimit -f`"));
        }
        let len = len.min(room);
        file.file().set_len(start + len)?;
        self.arenas.push((start, Arena::map(file, start, len as usize)?));
        self.cold.give(start..start + len);
        Ok(())
    }
}
