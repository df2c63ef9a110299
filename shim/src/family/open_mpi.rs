//! The binary interface of Open MPI, and the back doors that its Fortran bindings use.

#[path = "shared_names.rs"]
mod shared_names;

use std::ffi::{CStr, c_int};
use std::ops::Range;

use crate::callbacks::{self, Passing};
use crate::next::{Next, Word};
use crate::{attributes, symbols, world};

pub const NAME: &str = "Open MPI";
/// A function that only this family has.
pub const OWN_FUNCTION: &CStr = c"ompi_mpi_init";

pub type Handle = Word;

pub const STATUS_IGNORE: Word = 0;
pub const KEYS_ONLY_ON_REAL_WORLD: Range<c_int> = 0..UNIVERSE_SIZE;
pub const APPNUM: c_int = 4;
pub const UNIVERSE_SIZE: c_int = 6;

pub fn world() -> Word {
    handle(c"ompi_mpi_comm_world")
}

pub fn myself() -> Word {
    handle(c"ompi_mpi_comm_self")
}

pub fn request_null() -> Handle {
    handle(c"ompi_request_null")
}

pub fn int() -> Word {
    handle(c"ompi_mpi_int")
}

fn handle(variable: &CStr) -> Word {
    symbols::variable(variable).expect("the library was checked to be Open MPI")
}

// Programs compare what they convert with `MPI_COMM_WORLD`. The Fortran bindings, which use the `PMPI_` name,
// reach into it for attributes, so they get the stand-in.
export!(MPI_Comm_f2c(comm) => visible_from_fortran[comm]);
export!(PMPI_Comm_f2c(comm) => own_from_fortran[comm]);
export!(MPI_Comm_c2f(comm) => Next::call[world::visible(comm)]);
export!(PMPI_Comm_c2f(comm) => Next::call[world::visible(comm)]);

unsafe fn visible_from_fortran(next: &Next, arguments: [Word; 1]) -> Word {
    // SAFETY: the arguments are this function's.
    world::visible(unsafe { next.call(arguments) })
}

unsafe fn own_from_fortran(next: &Next, arguments: [Word; 1]) -> Word {
    // SAFETY: the arguments are this function's.
    world::own(unsafe { next.call(arguments) })
}

/// The Fortran handle by which the program knows the communicator with the Fortran handle `comm`.
pub fn visible_in_fortran(comm: Word) -> Word {
    // SAFETY: MPI is running. It converts any integer, to null if it is no handle.
    unsafe {
        let given = next!(PMPI_Comm_f2c).call([comm]);
        let visible = world::visible(given);
        if visible == given { comm } else { next!(PMPI_Comm_c2f).call([visible]) as u32 as Word }
    }
}

export!(ompi_attr_get_aint(table, key, value, found) => get_wide_attr[table, key, value, found]);
export!(ompi_attr_get_fint(table, key, value, found) => get_narrow_attr[table, key, value, found]);

unsafe fn get_wide_attr(next: &Next, arguments: [Word; 4]) -> Word {
    let [_table, key, value, found] = arguments;
    // SAFETY: the arguments are this function's, and `value` points at an address-sized integer.
    unsafe { attributes::amend(next.call(arguments), key, value, found, |&number| number as isize) }
}

unsafe fn get_narrow_attr(next: &Next, arguments: [Word; 4]) -> Word {
    let [_table, key, value, found] = arguments;
    // SAFETY: the arguments are this function's, and `value` points at an `int`.
    unsafe { attributes::amend(next.call(arguments), key, value, found, |&number| number) }
}

export!(ompi_attr_create_keyval_aint(kind, copy, delete, a, b, c, d) => create_keyval[kind, copy, delete, a, b, c, d]);
export!(ompi_attr_create_keyval_fint(kind, copy, delete, a, b, c, d) => create_keyval[kind, copy, delete, a, b, c, d]);
export!(ompi_errhandler_create(kind, handler, language) => create_errhandler[kind, handler, language]);

unsafe fn create_keyval(next: &Next, arguments: [Word; 7]) -> Word {
    // SAFETY: the arguments are this function's.
    unsafe { callbacks::register(next, arguments, if_for_comm(arguments[0], 1..3), Passing::FortranPointer) }
}

/// C's handlers come here too, but are relays by then.
unsafe fn create_errhandler(next: &Next, arguments: [Word; 3]) -> Word {
    // SAFETY: the arguments are this function's.
    unsafe { callbacks::register(next, arguments, if_for_comm(arguments[0], 1..2), Passing::FortranPointer) }
}

/// The same functions register callbacks for windows, files and datatypes.
fn if_for_comm(kind: Word, callbacks: Range<usize>) -> Range<usize> {
    const COMM: c_int = 1;
    if kind as c_int == COMM { callbacks } else { 0..0 }
}
