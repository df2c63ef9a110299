//! The table of a client's calls, from their start until their requests are gone.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::pool::Lease;
use crate::wire::{self, MAX_IN_FLIGHT};
use crate::{Error, Result};

/// Keeps one segment's memory in place while its call is in flight.
pub enum Hold {
    Shared {
        _lease: Arc<Lease>,
    },
    Copy {
        _lease: Lease,
    },
    Lent {
        _owner: Option<Box<dyn Any>>,
    },
    /// Stands in for an output that the server cannot reach, and is copied there at the end.
    Bounce {
        lease: Lease,
        to: NonNull<[u8]>,
    },
    /// Goes back to the program.
    Output(Lease),
}

#[derive(Default)]
pub struct Slot {
    pub in_flight: bool,
    /// Whether a request still refers to the slot.
    wanted: bool,
    pub handler: u16,
    pub server: usize,
    /// Its part of [`MAX_IN_FLIGHT`]. Long messages count for several, which bounds a server's queues.
    weight: usize,
    /// Counts the slot's uses, to tell a call from a later one with the same id.
    pub generation: u64,
    pub holds: Vec<Hold>,
    reply: Vec<u8>,
    pub error: Option<Box<Error>>,
    /// Whether `finish` has reported the error.
    told: bool,
    next_free: u32,
}

const MESSAGE_BYTES_PER_WEIGHT: usize = 1024;
const REPLY_ROOM_KEPT: usize = 256;

#[derive(Default)]
pub struct Calls {
    slots: Vec<Slot>,
    /// The first free slot, or `slots.len()`.
    free: u32,
    /// Of all calls in flight together.
    weight: usize,
    /// Calls in flight that have segments, and so may free pool memory.
    pub with_segments: usize,
    /// Failures of calls whose requests were dropped: the first, and how many.
    unclaimed: Option<(Error, usize)>,
    pub first_failure: Option<Error>,
}

impl Calls {
    #[inline]
    pub fn slot(&self, id: u32) -> &Slot {
        &self.slots[id as usize]
    }

    pub fn any_in_flight(&self) -> bool {
        self.weight > 0
    }

    #[inline]
    pub fn are_several(&self) -> bool {
        self.weight > 1
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.weight >= MAX_IN_FLIGHT
    }

    #[inline(always)]
    pub fn open(&mut self, handler: u16, server: usize, message_len: usize, holds: Option<Vec<Hold>>) -> u32 {
        let id = self.free;
        if id as usize == self.slots.len() {
            self.slots.push(Slot { next_free: id + 1, ..Slot::default() });
        }
        let slot = &mut self.slots[id as usize];
        self.free = slot.next_free;
        (slot.in_flight, slot.wanted, slot.handler, slot.server) = (true, true, handler, server);
        slot.weight = 1 + message_len / MESSAGE_BYTES_PER_WEIGHT;
        slot.generation += 1;
        self.weight += slot.weight;
        if let Some(holds) = holds {
            self.with_segments += 1;
            slot.holds = holds;
        }
        id
    }

    /// The call that a reply names, provided that it is in flight.
    #[inline]
    pub fn in_flight(&self, id: u32) -> Option<&Slot> {
        self.slots.get(id as usize).filter(|slot| slot.in_flight)
    }

    pub fn is_running(&self, id: u32, generation: u64) -> bool {
        self.in_flight(id).is_some_and(|slot| slot.generation == generation)
    }

    pub fn in_flight_to(&self, server: usize) -> Vec<u32> {
        (0..self.slots.len() as u32)
            .filter(|&id| self.in_flight(id).is_some_and(|slot| slot.server == server))
            .collect()
    }

    #[inline(always)]
    pub fn complete(&mut self, id: u32, reply: &[u8]) {
        let slot = &mut self.slots[id as usize];
        slot.in_flight = false;
        self.weight -= slot.weight;
        if !slot.holds.is_empty() {
            self.with_segments -= 1;
            release(&mut slot.holds, slot.error.is_none());
        }
        if !slot.wanted {
            self.close(id);
        } else if !reply.is_empty() {
            slot.reply.extend_from_slice(reply);
        }
    }

    #[cold]
    pub fn fail(&mut self, id: u32, error: Error) {
        self.remember(&error);
        let slot = &mut self.slots[id as usize];
        (slot.error, slot.told) = (Some(Box::new(error)), false);
        self.complete(id, &[]);
    }

    #[cold]
    pub fn remember(&mut self, failure: &Error) {
        self.first_failure.get_or_insert_with(|| failure.clone());
    }

    /// The outcome of a completed call, whose error no longer counts as overlooked.
    #[inline]
    pub fn claim(&mut self, id: u32) -> Result<(&[u8], &mut Vec<Hold>)> {
        let slot = &mut self.slots[id as usize];
        match slot.error.take() {
            Some(error) => Err(*error),
            None => Ok((&slot.reply, &mut slot.holds)),
        }
    }

    /// The request is gone. The call goes on, if it is in flight.
    #[inline(always)]
    pub fn forget(&mut self, id: u32) {
        let slot = &mut self.slots[id as usize];
        slot.wanted = false;
        if !slot.in_flight {
            self.close(id);
        }
    }

    #[inline(always)]
    fn close(&mut self, id: u32) {
        let slot = &mut self.slots[id as usize];
        if slot.error.is_some() || !slot.holds.is_empty() {
            self.discard_outcome(id);
        }
        let slot = &mut self.slots[id as usize];
        if !slot.reply.is_empty() {
            wire::recycle(&mut slot.reply, REPLY_ROOM_KEPT);
        }
        slot.next_free = std::mem::replace(&mut self.free, id);
    }

    #[cold]
    fn discard_outcome(&mut self, id: u32) {
        let slot = &mut self.slots[id as usize];
        slot.holds.clear();
        if let Some(error) = slot.error.take().filter(|_| !slot.told) {
            self.unclaimed.get_or_insert((*error, 0)).1 += 1;
        }
    }

    /// All errors that nobody has waited for, as one.
    pub fn overlooked(&mut self) -> Result<()> {
        for slot in &mut self.slots {
            if let Some(error) = slot.error.as_deref().filter(|_| !slot.told) {
                self.unclaimed.get_or_insert_with(|| (error.clone(), 0)).1 += 1;
                slot.told = true;
            }
        }
        self.unclaimed.take().map_or(Ok(()), |(first, count)| Err(first.first_of(count)))
    }
}

/// Lets go of everything but the outputs of a successful call.
fn release(holds: &mut Vec<Hold>, succeeded: bool) {
    holds.retain_mut(|hold| {
        if let (Hold::Bounce { lease, to }, true) = (&mut *hold, succeeded) {
            // SAFETY: the program lent this memory exclusively until the call completes, which is now.
            unsafe { to.as_mut() }.copy_from_slice(lease);
        }
        succeeded && matches!(hold, Hold::Output(_))
    });
}
