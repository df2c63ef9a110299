//! Hands callbacks `MPI_COMM_WORLD` where MPI would hand them its stand-in.
//!
//! MPI is given a relay in place of each callback. C function pointers carry no state, so there is a fixed set of
//! relays, each with a slot that says what it calls.

use std::ops::Range;
use std::sync::OnceLock;

use crate::next::{Arguments, Next, Word};
use crate::{call, family, world};

/// How a callback receives its communicator.
#[derive(Clone, Copy, PartialEq)]
pub enum Passing {
    /// As its first argument.
    Value,
    /// As a pointer in its first argument.
    Pointer,
    /// The same, with a Fortran handle.
    #[cfg(open_mpi)]
    FortranPointer,
    /// As its second argument. The first is a callback in another language, which this one calls.
    #[cfg(not(open_mpi))]
    Proxy,
}

/// No callback has more arguments. One that has fewer ignores the rest, as the relay does their values.
type Words = [Word; 8];
type Relay = unsafe extern "C-unwind" fn(Word, Word, Word, Word, Word, Word, Word, Word) -> Word;

macro_rules! relays {
    ($($row:literal)*) => { [$(relays!(@row $row: 0 1 2 3 4 5 6 7)),*] };
    (@row $row:literal: $($column:literal)*) => { [$(relay::<{ 8 * $row + $column }> as Relay),*] };
}

static RELAYS: &[Relay] = relays!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15).as_flattened();
static SLOTS: [OnceLock<(Word, Passing)>; RELAYS.len()] = [const { OnceLock::new() }; RELAYS.len()];

/// What MPI is to call in place of `callback`. Without a free relay that is the callback itself, which then
/// gets a communicator that works as the world but does not equal it.
fn relayed(callback: Word, passing: Passing) -> Word {
    if callback == 0 || !world::is_split() || original(callback) != callback {
        return callback;
    }
    let slot = SLOTS.iter().position(|slot| *slot.get_or_init(|| (callback, passing)) == (callback, passing));
    slot.map_or(callback, |slot| RELAYS[slot] as Word)
}

/// The callback behind `function`, if that is a relay.
fn original(function: Word) -> Word {
    let slot = RELAYS.iter().position(|&relay| relay as Word == function);
    slot.and_then(|slot| SLOTS[slot].get()).map_or(function, |&(callback, _)| callback)
}

unsafe extern "C-unwind" fn relay<const SLOT: usize>(
    a: Word,
    b: Word,
    c: Word,
    d: Word,
    e: Word,
    f: Word,
    g: Word,
    h: Word,
) -> Word {
    // SAFETY: MPI calls a relay as it would the callback in its slot.
    unsafe { deliver(SLOT, [a, b, c, d, e, f, g, h]) }
}

#[inline(never)]
unsafe fn deliver(slot: usize, mut arguments: Words) -> Word {
    let &(callback, passing) = SLOTS[slot].get().expect("a relay is handed out after its slot is filled");
    let first = arguments[0];
    let mut handle = 0;
    // A C++ callback is passed an object, so a pointer is only replaced if it points at a stand-in.
    let mut pointer_to = |given: Word, visible: Word| {
        handle = visible;
        if visible == given { first } else { &raw mut handle as Word }
    };
    // SAFETY: `passing` says what the arguments are, and `handle` outlives the call.
    unsafe {
        match passing {
            Passing::Value => arguments[0] = world::visible(first),
            Passing::Pointer => {
                let comm = *(first as *const family::Handle) as Word;
                arguments[0] = pointer_to(comm, world::visible(comm));
            }
            #[cfg(open_mpi)]
            Passing::FortranPointer => {
                let comm = *(first as *const u32) as Word;
                arguments[0] = pointer_to(comm, family::visible_in_fortran(comm));
            }
            #[cfg(not(open_mpi))]
            Passing::Proxy => (arguments[0], arguments[1]) = (original(first), world::visible(arguments[1])),
        }
        arguments.pass_to(callback)
    }
}

pub unsafe fn create_keyval<const N: usize>(next: &Next, arguments: [Word; N]) -> Word
where
    [Word; N]: Arguments,
{
    // SAFETY: the first two arguments are the copy and delete callbacks.
    unsafe { register(next, arguments, 0..2, Passing::Value) }
}

pub unsafe fn create_errhandler(next: &Next, arguments: [Word; 2]) -> Word {
    // SAFETY: the first argument is the handler.
    unsafe { register(next, arguments, 0..1, Passing::Pointer) }
}

#[cfg(extended_callbacks)]
pub unsafe fn create_extended_errhandler(next: &Next, arguments: [Word; 4]) -> Word {
    // SAFETY: the first argument is the handler.
    unsafe { register(next, arguments, 0..1, Passing::Value) }
}

/// Passes on a call in which the arguments at `callbacks` are callbacks.
pub unsafe fn register<const N: usize>(
    next: &Next,
    mut arguments: [Word; N],
    callbacks: Range<usize>,
    passing: Passing,
) -> Word
where
    [Word; N]: Arguments,
{
    for callback in &mut arguments[callbacks] {
        *callback = relayed(*callback, passing);
    }
    // SAFETY: the arguments are this function's, and a relay can be called as its callback can.
    unsafe { call::forward(next, arguments) }
}
