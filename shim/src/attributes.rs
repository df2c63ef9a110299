//! The predefined attributes, which Open MPI keeps only on the real world, and some of which describe the job.

use std::ffi::c_int;
use std::sync::OnceLock;

use crate::next::{Next, Word};
use crate::{call, family, mpi, world};

static UNIVERSE_SIZE: OnceLock<c_int> = OnceLock::new();

/// The rest of the job's universe is taken by other applications.
pub fn set_universe_size(size: c_int) {
    UNIVERSE_SIZE.get_or_init(|| size);
}

/// The value of `key` in a split world, if the shim has to supply it.
fn predefined(key: c_int) -> Option<&'static c_int> {
    match key {
        _ if !world::is_split() => None,
        family::APPNUM => Some(&0),
        family::UNIVERSE_SIZE => UNIVERSE_SIZE.get(),
        _ if family::KEYS_ONLY_ON_REAL_WORLD.contains(&key) => {
            let (mut value, mut found): (Option<&c_int>, c_int) = (None, 0);
            // SAFETY: MPI is running, and a predefined attribute is the address of an `int` that lasts as long.
            unsafe { mpi!(PMPI_Comm_get_attr(family::world(), key, &raw mut value, &raw mut found)) };
            value.filter(|_| found != 0)
        }
        _ => None,
    }
}

/// Corrects the answer to a query for `key` that ended with `status`. `value` must point at a `T`.
///
/// Duplicates of the world inherit these attributes, so they are given for any communicator, as MPICH does.
pub unsafe fn amend<T>(status: Word, key: Word, value: Word, found: Word, form: fn(&'static c_int) -> T) -> Word {
    if mpi::succeeded(status)
        && let Some(predefined) = predefined(key as c_int)
    {
        // SAFETY: the query's success shows that the pointers are valid.
        unsafe { (*(value as *mut T), *(found as *mut c_int)) = (form(predefined), 1) };
    }
    status
}

pub unsafe fn get(next: &Next, arguments: [Word; 4]) -> Word {
    let [_comm, key, value, found] = arguments;
    // SAFETY: the arguments are this function's, and C is given the value's address.
    unsafe { amend(call::forward(next, arguments), key, value, found, std::ptr::from_ref) }
}
