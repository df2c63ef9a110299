//! `MPI_Finalize` and `MPI_Abort`.
//!
//! The real `MPI_Finalize` waits for the whole job, but programs go on to write results after it. So in a
//! split world the program's call only ends that world, and the real one waits until the process exits.

use std::ffi::c_int;
use std::time::Duration;

use fatnode_node::records::Record;

use crate::next::{Next, Word};
use crate::stage::Stage;
use crate::{exit, family, mpi, output, profile, progress, start, symbols, world};

pub unsafe fn finalize(next: &Next, []: [Word; 0]) -> Word {
    if Stage::Running.leave_for(Stage::Finalizing) {
        stop_clock();
    }
    let is_deferred = Stage::Finalizing.is_current() && world::is_split();
    if !is_deferred || is_tool(next) {
        // SAFETY: the program has asked for this call.
        let status = unsafe { next.call([]) };
        if Stage::Finalizing.leave_for(Stage::Closed) && is_deferred {
            // The tool has made the real call behind the shim's back, so no rank waits for this one's exit.
            Record::Exiting(0).send();
        }
        return status;
    }
    // SAFETY: the program has finished with MPI.
    unsafe { world::end() };
    Stage::Finalized.enter();
    exit::close_if_overdue();
    mpi::SUCCESS
}

/// Whether `next` belongs to a profiling tool, which has a report to write before it calls `PMPI_Finalize`.
fn is_tool(next: &Next) -> bool {
    !symbols::same_library(next.find(), next!(PMPI_Finalize).find())
}

pub fn stop_clock() {
    // SAFETY: MPI is running, and the program has finished with it.
    unsafe { progress::stop() };
    let (files, profile, wall) = (profile::read_files(), profile::read(), start::elapsed());
    files.map(|files| Record::Files(files).send());
    Record::Finalizing { profile, wall }.send();
    output::flush();
}

/// Makes the real `MPI_Finalize` that the program has asked for, once the stage is `Closed`.
pub unsafe fn close() {
    world::rejoin();
    // SAFETY: MPI is running, and the program has finished with it.
    unsafe { next!(PMPI_Finalize).call([]) };
}

/// Makes the real `MPI_Finalize` sleep, not spin, until all ranks are in it. It begins by deleting the attributes
/// of `MPI_COMM_SELF`, so every rank takes part, even one whose tool finalizes behind the shim's back.
pub unsafe fn await_siblings_in_real_finalize() {
    extern "C" fn await_siblings(_comm: Word, _key: c_int, _value: Word, _state: Word) -> c_int {
        // SAFETY: MPI is still running while it deletes these attributes.
        unsafe {
            mpi::sleeping_barrier(family::world(), Duration::MAX);
            #[cfg(not(open_mpi))]
            family::line_up_for_finalize();
        }
        0
    }
    extern "C" fn never_copy(
        _comm: Word,
        _key: c_int,
        _state: Word,
        _from: Word,
        _to: Word,
        copy: &mut c_int,
    ) -> c_int {
        *copy = 0;
        0
    }
    let mut key: c_int = 0;
    // SAFETY: MPI is running, and the callbacks have the types that it expects.
    unsafe {
        mpi!(PMPI_Comm_create_keyval(never_copy as *const (), await_siblings as *const (), &raw mut key, 0));
        mpi!(PMPI_Comm_set_attr(family::myself(), key, 0));
    }
}

pub unsafe fn abort(next: &Next, [comm, code]: [Word; 2]) -> Word {
    if !Stage::Idle.is_current() && !Stage::Closed.is_current() {
        Stage::Closed.enter();
        Record::Aborting(code as c_int).send();
        output::flush();
    }
    let _engine_stays_out = progress::Visit::begin();
    // SAFETY: the handle is the program's. Only the real world is sure to take the whole job with it.
    unsafe { next.call([world::visible(comm), code]) }
}
