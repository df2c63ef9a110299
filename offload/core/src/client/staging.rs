//! Gets a client's data to where its server can reach it, and finds pool memory for that.

use std::ptr::NonNull;
use std::time::Duration;

use fatnode_node::clock::Tick;

use super::Segment;
use super::calls::Hold;
use super::engine::Engine;
use super::segment::Source;
use super::servers::Way;
use crate::pool::{Held, Lease, concatenate_past_the_cache, copy_for_another_core};
use crate::wire::Extent;
use crate::{Error, Result};

/// A call's segments, ready to go.
#[derive(Default)]
pub struct Staged {
    pub extents: Vec<Extent>,
    /// Where each extent lies in this process.
    pub memory: Vec<NonNull<[u8]>>,
    pub holds: Vec<Hold>,
}

impl Engine {
    pub fn stage<'now, 'call>(
        &mut self,
        way: Way,
        segments: impl Iterator<Item = Segment<'now, 'call>>,
    ) -> Result<Staged> {
        self.catch_up();
        let mut staged = Staged::default();
        for segment in segments {
            let (extent, memory, hold) = self.place(way, segment)?;
            staged.extents.push(extent);
            staged.memory.push(memory);
            staged.holds.push(hold);
        }
        for extent in &staged.extents {
            self.stats.bytes_sent += if extent.to_server() { extent.len } else { 0 };
            self.stats.bytes_received += if extent.to_client() { extent.len } else { 0 };
        }
        Ok(staged)
    }

    fn place(&mut self, way: Way, segment: Segment) -> Result<(Extent, NonNull<[u8]>, Hold)> {
        let mut extent = Extent { place: 0, len: 0, element_size: segment.element_size as u32, flags: segment.flags };
        let may_borrow = match way {
            Way::Local(position) => self.servers.local[position].link.may_borrow,
            Way::Remote => true,
        };
        let locate = |lease: &Lease| (lease.offset(), lease.as_raw());
        let ((place, memory), hold) = match segment.source {
            Source::Shared(lease) if lease.is_from(&self.end.pool) => (locate(&lease), Hold::Shared { _lease: lease }),
            Source::Given(lease) if lease.is_from(&self.end.pool) => (locate(&lease), Hold::Output(lease)),
            Source::Shared(_) | Source::Given(_) => {
                return Err(Error::Usage("the buffer belongs to another client".into()));
            }
            Source::Copied(bytes) => {
                let lease = self.copy(bytes)?;
                (locate(&lease), Hold::Copy { _lease: lease })
            }
            Source::Lent(bytes, owner) if may_borrow => {
                extent.flags |= Extent::BORROWED;
                ((bytes.cast::<u8>().as_ptr() as u64, bytes), Hold::Lent { _owner: owner })
            }
            Source::Lent(bytes, _owner) => {
                // SAFETY: the segment borrows the memory, or `_owner` keeps it.
                let lease = self.copy(unsafe { bytes.as_ref() })?;
                (
                    locate(&lease),
                    if extent.to_client() { Hold::Bounce { lease, to: bytes } } else { Hold::Copy { _lease: lease } },
                )
            }
        };
        Ok((Extent { place, len: memory.len() as u64, ..extent }, memory, hold))
    }

    fn copy(&mut self, bytes: &[u8]) -> Result<Lease> {
        let mut lease = self.lease(bytes.len())?;
        copy_for_another_core(bytes, &mut lease);
        Ok(lease)
    }

    pub fn copy_ahead<T: bytemuck::Pod>(&mut self, parts: &[&[T]]) -> Result<(Lease, Held)> {
        self.catch_up();
        let lease = self.handing_off(|engine| {
            let parts = parts.iter().map(|part| bytemuck::cast_slice::<T, u8>(part));
            let mut lease = engine.lease(parts.clone().map(<[u8]>::len).sum())?;
            concatenate_past_the_cache(parts, &mut lease);
            Ok::<_, Error>(lease)
        })?;
        Ok((lease, self.end.pool.hold(0)))
    }

    /// Counts the time of `work` as hand-off, but for the stalls that it counts itself.
    pub fn handing_off<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (start, stalled) = (Tick::now(), self.stats.stalls.total());
        let result = work(self);
        let stalled_otherwise = self.stats.stalls.total() - stalled;
        self.stats.stalls.hand_off += start.elapsed().saturating_sub(stalled_otherwise);
        result
    }

    pub fn buffer(&mut self, len: usize) -> Result<(Lease, Held)> {
        self.catch_up();
        let buffer = self.end.pool.try_hold(len).and_then(|held| Ok((self.lease(len)?, held)));
        buffer.inspect_err(|error| self.calls.remember(error))
    }

    pub fn reserve(&mut self, len: usize, count: usize) -> Result<usize> {
        self.catch_up();
        let leases = (0..count).map_while(|_| self.end.pool.try_lease(len).transpose());
        Ok(leases.collect::<Result<Vec<_>>>()?.len())
    }

    /// Prefers warm memory, then fresh memory, then waiting. Only a client with nothing left to
    /// wait for goes beyond the budget, so payloads that are too large pass one at a time.
    fn lease(&mut self, len: usize) -> Result<Lease> {
        let pool = self.end.pool.clone();
        loop {
            if let Some(lease) = pool.reuse(len) {
                return Ok(lease);
            }
            let (start, in_flight) = (Tick::now(), self.calls.with_segments);
            let fresh = if in_flight > 0 { pool.try_lease(len)? } else { Some(pool.overdraw(len)?) };
            self.stats.stalls.fresh_memory += start.elapsed();
            if let Some(lease) = fresh {
                return Ok(lease);
            }
            self.wait_until(
                |stalls| &mut stalls.pool_full,
                Duration::MAX,
                |engine| engine.calls.with_segments < in_flight,
            );
        }
    }
}
