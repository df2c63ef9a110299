//! How far the program has come, which is not always how far MPI has.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

use crate::next::{Next, Word};
use crate::{mpi, report, request};

#[derive(Clone, Copy)]
pub enum Stage {
    /// The shim has not started MPI. With no request, it never does.
    Idle,
    /// Inside the real `MPI_Init`.
    Starting,
    /// The shim has started MPI for a program that has so far only opened sessions.
    #[cfg(sessions)]
    SessionsOnly,
    Running,
    /// Inside the program's `MPI_Finalize`.
    Finalizing,
    /// The program's `MPI_Finalize` has returned, and the real one is still due.
    Finalized,
    /// MPI is ending or has ended.
    Closed,
}

static STAGE: AtomicU8 = AtomicU8::new(Stage::Idle as u8);

impl Stage {
    pub fn is_current(self) -> bool {
        STAGE.load(SeqCst) == self as u8
    }

    pub fn enter(self) {
        STAGE.store(self as u8, SeqCst);
    }

    /// Moves on to `next` if this is the current stage, and says whether it was.
    pub fn leave_for(self, next: Stage) -> bool {
        STAGE.compare_exchange(self as u8, next as u8, SeqCst, SeqCst).is_ok()
    }
}

/// Fails if MPI was started behind the shim's back, before the program gets to use the shared world.
pub fn check_not_bypassed() {
    if Stage::Idle.is_current() && mpi::is_running() && request::get().is_some() {
        report::fail(
            "the program started MPI without passing through fatnode's shim, \
             as with ctypes or RTLD_DEEPBIND: run it with --isolate and without --profile"
                .to_owned(),
        );
    }
}

pub unsafe fn initialized(next: &Next, [flag]: [Word; 1]) -> Word {
    #[cfg(sessions)]
    if Stage::SessionsOnly.is_current() {
        // SAFETY: the flag is the caller's.
        return unsafe { answer(flag, false) };
    }
    // SAFETY: as above.
    unsafe { ask(next, flag) }
}

pub unsafe fn finalized(next: &Next, [flag]: [Word; 1]) -> Word {
    // SAFETY: the flag is the caller's.
    unsafe { if Stage::Finalized.is_current() { answer(flag, true) } else { ask(next, flag) } }
}

/// Libraries that work with or without MPI look these functions up, and find the shim's even where there is no MPI.
unsafe fn ask(next: &Next, flag: Word) -> Word {
    // SAFETY: the flag is the caller's.
    unsafe { if next.find().is_some() { next.call([flag]) } else { answer(flag, false) } }
}

unsafe fn answer(flag: Word, value: bool) -> Word {
    // SAFETY: the flag is an `int` that the caller wants filled in.
    unsafe { *(flag as *mut c_int) = value.into() };
    mpi::SUCCESS
}
