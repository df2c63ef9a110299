//! Holds back the exit handlers that MPICH registers as it starts, until the real `MPI_Finalize` has been made.
//!
//! MPICH 5 says goodbye to its launcher in such a handler, and only if it has been finalized by then.
//! Without the goodbye, the launcher takes the rank's exit for a crash.

use std::sync::Mutex;

use crate::next::{Arguments, Next, Word};
use crate::stage::Stage;
use crate::{request, symbols};

/// Each handler, with its argument.
static HELD: Mutex<Vec<(Word, Word)>> = Mutex::new(Vec::new());

export!(__cxa_atexit(handler, argument, library) => register[handler, argument, library]);

unsafe fn register(next: &Next, arguments: [Word; 3]) -> Word {
    let [handler, argument, _library] = arguments;
    if Stage::Starting.is_current()
        && request::get().is_some_and(|request| request.app.is_some())
        && symbols::same_library(Some(handler), symbols::function(super::OWN_FUNCTION))
    {
        HELD.lock().expect("nothing panics under the lock").push((handler, argument));
        return 0;
    }
    // SAFETY: the arguments are this function's.
    unsafe { next.call(arguments) }
}

pub fn run() {
    let held = std::mem::take(&mut *HELD.lock().expect("nothing panics under the lock"));
    for (handler, argument) in held.into_iter().rev() {
        // SAFETY: MPICH asked for this call at exit, and is still loaded.
        unsafe { [argument].pass_to(handler) };
    }
}
