//! The way of every ordinary MPI call through the shim.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::next::{Arguments, Next, Word};
use crate::progress::Visit;
use crate::traffic::{Effect, Reported};
use crate::{files, profile};

/// Whether any feature has work to do before and after calls.
static WATCHING: AtomicBool = AtomicBool::new(false);

/// Sends all further calls through [`watched`].
pub fn watch() {
    WATCHING.store(true, Relaxed);
}

/// Passes on a call that starts and completes nothing.
#[inline(always)]
pub unsafe fn forward<const N: usize>(next: &Next, arguments: [Word; N]) -> Word
where
    [Word; N]: Arguments,
{
    // SAFETY: the arguments are this function's.
    unsafe { tracked(next, arguments, Effect::None) }
}

/// Passes a call on. Unless calls are watched, this compiles to two tests and a jump.
#[inline(always)]
pub unsafe fn tracked<const N: usize>(next: &Next, arguments: [Word; N], effect: Effect) -> Word
where
    [Word; N]: Arguments,
{
    // SAFETY: the arguments are this function's, and the effect is in terms of them.
    unsafe {
        match next.known() {
            Some(address) if !WATCHING.load(Relaxed) => arguments.pass_to(address),
            // Programs test requests in tight loops, where passing all this on through memory would stall.
            _ if matches!(effect, Effect::Completes(..)) => surround(next, arguments, &effect),
            // With copies here, the first arm keeps everything in registers.
            _ => watched(next, std::array::from_fn::<Word, N, _>(|index| arguments[index]), &{ effect }),
        }
    }
}

/// Passes on a call of MPI-IO.
pub unsafe fn forward_io(next: &Next, arguments: impl Arguments) -> Word {
    // SAFETY: the arguments are this function's.
    unsafe { tracked_io(next, arguments, Effect::None) }
}

#[inline(never)]
pub unsafe fn tracked_io(next: &Next, arguments: impl Arguments, effect: Effect) -> Word {
    // SAFETY: the arguments are this function's.
    unsafe { watched(next, Io(arguments), &effect) }
}

struct Io<A>(A);

impl<A: Arguments> Arguments for Io<A> {
    unsafe fn pass_to(self, address: Word) -> Word {
        // SAFETY: the caller vouches for the function.
        profile::IN_MPI_IO.time(|| files::in_mpi_io(|| unsafe { self.0.pass_to(address) }))
    }
}

#[cold]
#[inline(never)]
unsafe fn watched(next: &Next, arguments: impl Arguments, effect: &Effect) -> Word {
    // SAFETY: the caller vouches for both.
    unsafe { surround(next, arguments, effect) }
}

/// All that happens around a call. MPI, tools and callbacks call back in, so this nests.
#[inline(always)]
unsafe fn surround(next: &Next, arguments: impl Arguments, effect: &Effect) -> Word {
    let waits = matches!(effect, Effect::Completes(.., Reported::All));
    let _timing = profile::in_mpi(waits);
    // SAFETY: the arguments are this function's, and the effect is in terms of them.
    unsafe {
        match Visit::begin() {
            Some(mut visit) => effect.track(&mut visit, || next.call(arguments)),
            None => next.call(arguments),
        }
    }
}
