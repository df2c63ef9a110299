//! Lets a stream's owner read what it has written without waiting, as HDF5 and NetCDF do with their own metadata.

use std::cell::Cell;
use std::os::fd::BorrowedFd;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::fence;

use super::log::HEADER;
use super::{Pool, Stream};

/// A read looks at every pending record. With more than so many, waiting is cheaper in the long run.
const MOST_RECORDS: usize = 2048;
/// From this many on, the server should shorten the log.
const MANY_RECORDS: usize = 64;
const TRIES: usize = 3;

/// Fills `into` from the file at `offset`, and applies the pending records to it. This thread must have the stream to
/// itself. `None` means that the file has to be settled instead.
#[inline(never)]
pub fn read_through(pool: Pool, stream: &Stream, file: BorrowedFd, offset: u64, into: &[Cell<u8>]) -> Option<()> {
    // SAFETY: the cells are this thread's, and are not used otherwise during this call.
    let into = unsafe { std::slice::from_raw_parts_mut(into.as_ptr().cast::<u8>().cast_mut(), into.len()) };
    for _ in 0..TRIES {
        let freed = stream.freed.load(SeqCst);
        let mut filled = 0;
        while let len @ 1.. = rustix::io::pread(file, &mut into[filled..], offset + filled as u64).ok()? {
            filled += len;
            if filled == into.len() {
                break;
            }
        }
        into[filled..].fill(0);
        if replay(pool, stream, freed, offset, into)? > MANY_RECORDS {
            stream.hurry.signal();
        }
        // A block that was freed meanwhile may have held anything.
        fence(Acquire);
        if stream.freed.load(SeqCst) == freed {
            return Some(());
        }
    }
    None
}

/// Applies the records behind the `freed` blocks in their order, and returns their number.
fn replay(pool: Pool, stream: &Stream, freed: u64, offset: u64, into: &mut [u8]) -> Option<usize> {
    let (tail, end, block_len) = (stream.tail.load(SeqCst), stream.head().end(), pool.ledger.block_len() as u64);
    let mut blocks = [0u16; MOST_RECORDS];
    let blocks = blocks.get_mut(..((tail >> 32) - freed) as usize)?;
    let before = |&block: &u16| Some(pool.ledger.previous[block as usize].load(Relaxed) as u16);
    blocks
        .iter_mut()
        .rev()
        .zip(std::iter::successors(Some(tail as u16), before))
        .for_each(|(cell, block)| *cell = block);

    let mut records = 0;
    for (&block, number) in blocks.iter().zip(freed..) {
        let (mut record, limit) = (number * block_len, end.min((number + 1) * block_len));
        while record + HEADER < limit {
            let header = pool.header(block.into(), record);
            let (start, record_end) =
                (header.offset.load(Relaxed), header.end.load(Relaxed).clamp(record + HEADER, limit));
            let from = start.max(offset);
            let to = start.saturating_add(record_end - record - HEADER).min(offset + into.len() as u64);
            if from < to {
                let (data, place) =
                    (pool.at(block.into(), record + HEADER + (from - start)), &mut into[(from - offset) as usize..]);
                // SAFETY: the range lies in the block and fits the place. The caller discards it if it has changed.
                unsafe { data.copy_to_nonoverlapping(place.as_mut_ptr(), (to - from) as usize) };
            }
            (record, records) = (pool.record_after(record_end), records + 1);
            if records > MOST_RECORDS {
                return None;
            }
        }
    }
    Some(records)
}
