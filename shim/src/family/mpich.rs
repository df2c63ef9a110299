//! The binary interface of MPICH and its derivatives, and the back doors that their Fortran bindings use.

#[path = "exit_handlers.rs"]
pub mod exit_handlers;
#[path = "file_requests.rs"]
pub mod file_requests;

use std::ffi::{CStr, c_int};
use std::ops::Range;
use std::time::Duration;

use crate::callbacks::{self, Passing};
use crate::next::{Next, Word};
use crate::{attributes, call, mpi, world};

pub const NAME: &str = "MPICH";
/// A function that only this family has.
pub const OWN_FUNCTION: &CStr = c"MPIR_Dup_fn";

pub type Handle = u32;

pub const STATUS_IGNORE: Word = 1;
pub const KEYS_ONLY_ON_REAL_WORLD: Range<c_int> = 0..0;
pub const UNIVERSE_SIZE: c_int = 0x6440_0009;
pub const APPNUM: c_int = 0x6440_000d;

pub fn world() -> Word {
    0x4400_0000
}

pub fn myself() -> Word {
    0x4400_0001
}

pub fn request_null() -> Handle {
    0x2c00_0000
}

pub fn int() -> Word {
    0x4c00_0405
}

/// MPICH over UCX hangs in `MPI_Finalize` if a rank still answers messages when another begins to disconnect.
/// Ranks wake from a long wait at different times, so they meet again, and pause until all have left MPI.
pub unsafe fn line_up_for_finalize() {
    // SAFETY: MPI is running.
    unsafe { mpi::sleeping_barrier(world(), Duration::MAX) };
    std::thread::sleep(Duration::from_millis(20));
}

export!(MPII_Comm_set_attr(comm, key, value, kind) => call::forward[world::own(comm), key, value, kind]);
export!(MPII_Comm_get_attr(comm, key, value, found, kind) => get_attr[world::own(comm), key, value, found, kind]);
export!(MPII_Keyval_set_proxy(key, copy, delete) => set_proxy[key, copy, delete]);

unsafe fn get_attr(next: &Next, arguments: [Word; 5]) -> Word {
    let [_comm, key, value, found, _kind] = arguments;
    // Fortran's key for a predefined attribute is C's plus one.
    let key_in_c = key.wrapping_sub(1);
    // SAFETY: the arguments are this function's, and Fortran is given an address-sized integer.
    unsafe { attributes::amend(call::forward(next, arguments), key_in_c, value, found, |&number| number as isize) }
}

unsafe fn set_proxy(next: &Next, arguments: [Word; 3]) -> Word {
    // SAFETY: the last two arguments are the proxies for copying and deleting.
    unsafe { callbacks::register(next, arguments, 1..3, Passing::Proxy) }
}
