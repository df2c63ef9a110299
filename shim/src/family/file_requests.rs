//! MPICH's non-blocking file calls are extended generalized requests, which only a test of that very
//! request advances. The engine may not test the program's requests, so it calls their poll functions.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use super::Handle;
use crate::next::{Arguments, Next, Word};
use crate::{call, mpi, progress};

struct Known {
    /// The poll function of each class that MPI has made for itself.
    classes: BTreeMap<Handle, Word>,
    /// Incomplete requests of those classes, each with its poll function and that function's state.
    pending: BTreeMap<Handle, [Word; 2]>,
}

fn known() -> MutexGuard<'static, Known> {
    static KNOWN: Mutex<Known> = Mutex::new(Known { classes: BTreeMap::new(), pending: BTreeMap::new() });
    KNOWN.lock().expect("no panic under this lock")
}

pub unsafe fn create_class(next: &Next, arguments @ [.., poll, _wait, class]: [Word; 6]) -> Word {
    // The program's own functions do not expect the engine's thread.
    let is_from_mpi = progress::is_inside();
    // SAFETY: the arguments are this function's, and on success `class` has been filled in.
    unsafe {
        let status = call::forward(next, arguments);
        if is_from_mpi && mpi::succeeded(status) && poll != 0 {
            known().classes.insert(*(class as *const Handle), poll);
        }
        status
    }
}

pub unsafe fn allocate(next: &Next, arguments @ [class, state, request]: [Word; 3]) -> Word {
    // SAFETY: the arguments are this function's, and on success `request` has been filled in.
    unsafe {
        let status = call::forward(next, arguments);
        let mut known = known();
        if let Some(&poll) = known.classes.get(&(class as Handle)).filter(|_| mpi::succeeded(status)) {
            known.pending.insert(*(request as *const Handle), [poll, state]);
        }
        status
    }
}

pub unsafe fn complete(next: &Next, [request]: [Word; 1]) -> Word {
    known().pending.remove(&(request as Handle));
    // SAFETY: the argument is this function's.
    unsafe { call::forward(next, [request]) }
}

/// Advances each request once. No thread of the program may be in MPI.
pub unsafe fn poll() {
    let mut from = 0;
    // A poll starts and completes other requests, so the lock is not held during it.
    let next = |from| known().pending.range(from..).next().map(|(&request, &call)| (request, call));
    while let Some((request, [poll, state])) = next(from) {
        let mut status = [0u64; 8];
        // SAFETY: the request is incomplete, so its state is live, and no status is this large.
        unsafe { [state, status.as_mut_ptr() as Word].pass_to(poll) };
        from = request + 1;
    }
}
