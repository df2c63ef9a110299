//! Keeps the engine out of a library while the program is in it, and counts what is outstanding.
//!
//! The program's threads never exclude each other, so one that blocks in the library shuts nobody out.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crate::Traffic;

const POLLING: i64 = 1;
const ONE_CALL: i64 = 2;
const ONE_OPERATION: i64 = 1 << 24;

/// One word: whether the engine is polling, the program's open calls, and its outstanding operations.
#[derive(Default)]
#[repr(align(128))]
pub struct Gate(AtomicI64);

impl Gate {
    /// An open gate with nothing outstanding.
    pub const fn new() -> Self {
        Self(AtomicI64::new(0))
    }

    /// The program enters the library. It waits for one poll at most.
    #[inline]
    pub fn enter(&self) {
        if self.0.fetch_add(ONE_CALL, Acquire) & POLLING != 0 {
            self.await_poll();
        }
    }

    #[cold]
    fn await_poll(&self) {
        // The engine may need this very core to finish.
        while self.0.load(Acquire) & POLLING != 0 {
            std::thread::yield_now();
        }
    }

    /// The program leaves, with so many more operations outstanding, or fewer.
    #[inline]
    pub fn leave(&self, operations: i64) {
        self.0.fetch_add(operations * ONE_OPERATION - ONE_CALL, SeqCst);
    }

    /// Calls `poll` if the program is outside the library and something is outstanding, or may be.
    pub fn poll(&self, untracked_traffic: bool, poll: impl FnOnce()) -> Traffic {
        let state = self.0.load(SeqCst);
        // An operation whose start was missed must not hide the next one.
        let open = state.max(0);
        match state % ONE_OPERATION {
            0 if state == 0 && !untracked_traffic => Traffic::None,
            0 if self.0.compare_exchange(state, open | POLLING, Acquire, Relaxed).is_ok() => {
                poll();
                self.0.fetch_and(!POLLING, Release);
                if open > 0 { Traffic::Outstanding } else { Traffic::Possible }
            }
            _ if state < ONE_OPERATION && !untracked_traffic => Traffic::None,
            _ => Traffic::Attended,
        }
    }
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
        gate.enter();
        gate.leave(operations);
    }

    #[test]
    fn the_engine_polls_only_while_something_is_outstanding_and_nobody_is_inside() {
        let gate = Gate::new();
        assert_eq!(look(&gate), (Traffic::None, false));
        call(&gate, 2);
        assert_eq!(look(&gate), (Traffic::Outstanding, true));
        gate.enter();
        call(&gate, -1);
        assert_eq!(look(&gate), (Traffic::Attended, false));
        gate.leave(-1);
        assert_eq!(look(&gate), (Traffic::None, false));
        assert_eq!(gate.poll(true, || ()), Traffic::Possible);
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
        let (gate, inside, done) = (Gate::new(), AtomicUsize::new(0), AtomicBool::new(false));
        call(&gate, 1);
        std::thread::scope(|scope| {
            let program = || {
                while !done.load(SeqCst) {
                    gate.enter();
                    inside.fetch_add(1, SeqCst);
                    inside.fetch_sub(1, SeqCst);
                    gate.leave(0);
                    std::thread::yield_now();
                }
            };
            let _threads = [scope.spawn(program), scope.spawn(program)];
            let (mut polls, mut overlaps) = (0, 0);
            while polls < 200_000 {
                gate.poll(false, || {
                    (polls, overlaps) = (polls + 1, overlaps + (0..20).map(|_| inside.load(SeqCst)).sum::<usize>())
                });
            }
            done.store(true, SeqCst);
            assert_eq!(overlaps, 0);
        });
    }
}
