//! A queue of messages from one thread to another, made of cache lines.
//!
//! Each line says itself whether it is filled, so a short message moves one line between the cores
//! and nothing else. Longer ones take several, and may be longer than the ring.

use std::mem::MaybeUninit;
use std::ops::Deref;

use super::sync::{AtomicU64, Ordering, prefetch, prefetch_to_write};

const WORDS: usize = 7;
/// Bytes of a message that one line holds.
pub const PAYLOAD: usize = WORDS * 8;
/// Lines before the ring proper. The first stamp counts the lines that the reader has released;
/// the second line keeps the processor from fetching it together with a message.
pub const HEADER: usize = 2;
/// How far ahead the writer takes lines back from the reader's cache.
const WRITE_AHEAD: u64 = 6;
/// Successive lines lie on different pages, or the reader's processor would fetch those that the writer has
/// just taken back. It is odd, so every line has its turn.
pub const STRIDE: u64 = 67;

/// All zeros is an empty line.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Line {
    /// High half: the line's position in the stream, from 1. Low half: bytes left in its message.
    stamp: AtomicU64,
    words: [AtomicU64; WORDS],
}

/// One end's place in [`HEADER`] plus a power of two of lines.
struct Cursor<M> {
    memory: M,
    capacity: u64,
    position: u64,
}

impl<M: Deref<Target = [Line]>> Cursor<M> {
    fn new(memory: M) -> Option<Self> {
        let capacity = memory.len().checked_sub(HEADER)? as u64;
        capacity.is_power_of_two().then_some(Self { memory, capacity, position: 0 })
    }

    #[inline]
    fn line(&self, ahead: u64) -> &Line {
        &self.memory[HEADER + ((self.position + ahead).wrapping_mul(STRIDE) & (self.capacity - 1)) as usize]
    }

    #[inline]
    fn mark(&self) -> u32 {
        (self.position + 1) as u32
    }

    #[inline]
    fn released(&self) -> &AtomicU64 {
        &self.memory[0].stamp
    }
}

/// The writing end.
pub struct Writer<M> {
    cursor: Cursor<M>,
    /// The position up to which lines were free at the last look.
    limit: u64,
}

impl<M: Deref<Target = [Line]>> Writer<M> {
    pub fn new(memory: M) -> Option<Self> {
        Cursor::new(memory).map(|cursor| Self { limit: cursor.capacity, cursor })
    }

    #[inline]
    pub fn has_room(&mut self) -> bool {
        if self.cursor.position == self.limit {
            self.limit = self.cursor.released().load(Ordering::Acquire).wrapping_add(self.cursor.capacity);
        }
        self.cursor.position < self.limit
    }

    /// Writes as much of a message as fits, and returns the rest, which must be written next.
    #[inline(always)]
    pub fn write<'m>(&mut self, mut message: &'m [u8]) -> &'m [u8] {
        while !message.is_empty() && self.has_room() {
            let stamp = u64::from(self.cursor.mark()) << 32 | message.len() as u64;
            let line = self.cursor.line(0);
            let (part, rest) = message.split_at(message.len().min(PAYLOAD));
            let (whole, tail) = part.as_chunks::<8>();
            for (word, bytes) in line.words.iter().zip(whole) {
                word.store(u64::from_le_bytes(*bytes), Ordering::Relaxed);
            }
            if !tail.is_empty() {
                let last = tail.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
                line.words[whole.len()].store(last, Ordering::Relaxed);
            }
            line.stamp.store(stamp, Ordering::Release);
            prefetch_to_write(self.cursor.line(WRITE_AHEAD));
            self.cursor.position += 1;
            message = rest;
        }
        message
    }
}

/// The reading end.
pub struct Reader<M> {
    cursor: Cursor<M>,
}

impl<M: Deref<Target = [Line]>> Reader<M> {
    pub fn new(memory: M) -> Option<Self> {
        Cursor::new(memory).map(|cursor| Self { cursor })
    }

    #[inline]
    pub fn has_data(&self) -> bool {
        self.bytes_left().is_some()
    }

    #[inline]
    fn bytes_left(&self) -> Option<usize> {
        let stamp = self.cursor.line(0).stamp.load(Ordering::Acquire);
        ((stamp >> 32) as u32 == self.cursor.mark()).then_some(stamp as u32 as usize)
    }

    /// Appends what has come of the next message, and returns whether that completes it. Calls
    /// `made_room` after releasing lines, which a waiting writer needs to hear of.
    #[inline(always)]
    pub fn read(&mut self, message: &mut Vec<u8>, made_room: impl Fn()) -> bool {
        while let Some(left) = self.bytes_left() {
            if left > PAYLOAD {
                prefetch(self.cursor.line(1));
            }
            let len = left.min(PAYLOAD);
            message.reserve(PAYLOAD);
            let room = &mut message.spare_capacity_mut().as_chunks_mut::<8>().0[..len.div_ceil(8)];
            for (place, word) in room.iter_mut().zip(&self.cursor.line(0).words) {
                *place = word.load(Ordering::Relaxed).to_le_bytes().map(MaybeUninit::new);
            }
            // SAFETY: at least `len` bytes have just been written behind the old end.
            unsafe { message.set_len(message.len() + len) };
            self.cursor.position += 1;
            // In quarters, so that the count's line seldom changes hands.
            if self.cursor.position & ((self.cursor.capacity - 1) >> 2) == 0 {
                self.cursor.released().store(self.cursor.position, Ordering::Release);
                made_room();
            }
            if left <= PAYLOAD {
                return true;
            }
        }
        false
    }
}
