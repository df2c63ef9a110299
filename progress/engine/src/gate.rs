//! Keeps the engine out of a library while the program is in it, and counts what is outstanding.
//!
//! The program's threads never exclude each other, so one that blocks in the library shuts nobody out.
//!
//! One thread, the owner, passes without an atomic operation, which would make it wait for all its
//! pending stores. When the engine wants to poll, it has the owner take fences from then on.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, compiler_fence, fence};

use crate::Traffic;

const ONE_CALL: i64 = 1;
const ONE_OPERATION: i64 = 1 << 24;
/// An owner that makes so many calls between two looks keeps the library moving by itself.
const BUSY_CALLS: u32 = 1000;

/// Which of the program's threads passes.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    /// Always the same one.
    Owner,
    /// Any other.
    Guest,
}

/// The two counts of a caller are in one word: open calls, and outstanding operations above them.
#[repr(align(128))]
pub struct Gate {
    owner: AtomicI64,
    guests: AtomicI64,
    owner_calls: AtomicU32,
    /// The rest is written by the engine alone.
    polling: AtomicBool,
    owner_fences: AtomicBool,
    may_drop_fences: AtomicBool,
    calls_at_last_look: AtomicU32,
}

impl Default for Gate {
    fn default() -> Self {
        Self::new()
    }
}

impl Gate {
    /// An open gate with nothing outstanding.
    pub const fn new() -> Self {
        Self {
            owner: AtomicI64::new(0),
            guests: AtomicI64::new(0),
            owner_calls: AtomicU32::new(0),
            polling: AtomicBool::new(false),
            owner_fences: AtomicBool::new(true),
            may_drop_fences: AtomicBool::new(false),
            calls_at_last_look: AtomicU32::new(0),
        }
    }

    /// Lets the owner go without fences while the engine does not poll, if the kernel can make up for them.
    pub fn allow_unfenced_calls(&self) {
        let is_possible = membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
        self.may_drop_fences.store(is_possible, Relaxed);
        self.owner_fences.store(!is_possible, Relaxed);
    }

    /// The program enters the library. It waits for one poll at most.
    #[inline]
    pub fn enter(&self, caller: Caller) {
        if caller == Caller::Owner {
            self.owner.store(self.owner.load(Relaxed) + ONE_CALL, Relaxed);
            self.owner_calls.store(self.owner_calls.load(Relaxed).wrapping_add(1), Relaxed);
            compiler_fence(SeqCst);
            if !self.owner_fences.load(Acquire) {
                return;
            }
        } else {
            self.guests.fetch_add(ONE_CALL, Relaxed);
        }
        // Pairs with the fence in `poll`: the engine sees this call, or this call sees the engine.
        fence(SeqCst);
        // The engine may need this very core to finish.
        while self.polling.load(Acquire) {
            std::thread::yield_now();
        }
    }

    /// The program leaves, with so many more operations outstanding, or fewer.
    #[inline]
    pub fn leave(&self, caller: Caller, operations: i64) {
        let change = operations * ONE_OPERATION - ONE_CALL;
        match caller {
            Caller::Owner => self.owner.store(self.owner.load(Relaxed) + change, Release),
            Caller::Guest => _ = self.guests.fetch_add(change, Release),
        }
    }

    /// Calls `poll` if the program is outside the library and something is outstanding, or may be.
    pub fn poll(&self, untracked_traffic: bool, poll: impl FnOnce()) -> Traffic {
        let calls = self.owner_calls.load(Relaxed);
        let is_busy = calls.wrapping_sub(self.calls_at_last_look.swap(calls, Relaxed)) > BUSY_CALLS;
        let (inside, outstanding) = self.counts();
        if outstanding < 0 && !inside {
            // An operation whose start was missed must not hide the next one.
            self.guests.fetch_add(-outstanding * ONE_OPERATION, Relaxed);
        }
        let is_wanted = outstanding > 0 || untracked_traffic;
        if inside || is_busy || !is_wanted {
            self.owner_fences.store(!self.may_drop_fences.load(Relaxed), Release);
            return if is_wanted { Traffic::Attended } else { Traffic::None };
        }
        // After the barrier, the owner either is seen inside, or sees that it has to fence.
        if !self.owner_fences.swap(true, SeqCst) && !membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) {
            self.may_drop_fences.store(false, Relaxed);
            return Traffic::Attended;
        }
        self.polling.store(true, Relaxed);
        fence(SeqCst);
        let polled = (!self.counts().0).then(poll);
        self.polling.store(false, Release);
        match polled {
            None => Traffic::Attended,
            Some(()) if outstanding > 0 => Traffic::Outstanding,
            Some(()) => Traffic::Possible,
        }
    }

    /// Whether any thread is inside, and the outstanding operations.
    fn counts(&self) -> (bool, i64) {
        let sum = self.owner.load(Acquire) + self.guests.load(Acquire);
        (sum.rem_euclid(ONE_OPERATION) != 0, sum.div_euclid(ONE_OPERATION))
    }
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call takes no pointers.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, AtomicUsize};

    use super::*;

    fn look(gate: &Gate) -> (Traffic, bool) {
        let mut polled = false;
        (gate.poll(false, || polled = true), polled)
    }

    fn call(gate: &Gate, operations: i64) {
        gate.enter(Caller::Guest);
        gate.leave(Caller::Guest, operations);
    }

    #[test]
    fn the_engine_polls_only_while_something_is_outstanding_and_nobody_is_inside() {
        let gate = Gate::new();
        assert_eq!(look(&gate), (Traffic::None, false));
        call(&gate, 2);
        assert_eq!(look(&gate), (Traffic::Outstanding, true));
        gate.enter(Caller::Owner);
        call(&gate, -1);
        assert_eq!(look(&gate), (Traffic::Attended, false));
        gate.leave(Caller::Owner, -1);
        assert_eq!(look(&gate), (Traffic::None, false));
        assert_eq!(gate.poll(true, || ()), Traffic::Possible);
    }

    #[test]
    fn an_owner_that_calls_all_the_time_is_left_alone() {
        let gate = Gate::new();
        for operations in [1].into_iter().chain([0; BUSY_CALLS as usize]) {
            gate.enter(Caller::Owner);
            gate.leave(Caller::Owner, operations);
        }
        assert_eq!([look(&gate), look(&gate)], [(Traffic::Attended, false), (Traffic::Outstanding, true)]);
    }

    #[test]
    fn an_end_without_a_start_is_forgotten() {
        let gate = Gate::new();
        call(&gate, -3);
        look(&gate);
        call(&gate, 1);
        assert_eq!(look(&gate), (Traffic::Outstanding, true));
    }

    #[test]
    fn a_poll_never_overlaps_a_call() {
        let (gate, inside, done) = (Gate::new(), [0, 0].map(AtomicUsize::new), AtomicBool::new(false));
        gate.allow_unfenced_calls();
        call(&gate, 1);
        std::thread::scope(|scope| {
            let (gate, inside, done) = (&gate, &inside, &done);
            let program = |caller| {
                move || {
                    while !done.load(SeqCst) {
                        gate.enter(caller);
                        inside[caller as usize].store(1, Relaxed);
                        std::hint::spin_loop();
                        inside[caller as usize].store(0, Relaxed);
                        gate.leave(caller, 0);
                        std::thread::yield_now();
                    }
                }
            };
            let _threads = [Caller::Owner, Caller::Guest].map(|caller| scope.spawn(program(caller)));
            let (mut polls, mut overlaps) = (0, 0);
            while polls < 200_000 {
                gate.poll(false, || {
                    (polls, overlaps) =
                        (polls + 1, overlaps + (0..20).map(|look| inside[look % 2].load(SeqCst)).sum::<usize>())
                });
            }
            done.store(true, SeqCst);
            assert_eq!(overlaps, 0);
        });
    }
}
