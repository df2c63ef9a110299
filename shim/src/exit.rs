//! The end of the process, where a deferred `MPI_Finalize` takes place.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering::SeqCst};

use fatnode_node::records::Record;

use crate::stage::Stage;
use crate::{files, finish, output};

/// The process that started MPI. Its forked children have a copy of the shim's state, but are no ranks.
static RANK_PROCESS: AtomicU32 = AtomicU32::new(0);
static STATUS: AtomicU8 = AtomicU8::new(0);
static DESTRUCTOR_HAS_RUN: AtomicBool = AtomicBool::new(false);

/// A preloaded library's destructor runs after the program's exit handlers and destructors, and before MPI's.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = destructor;

extern "C" fn destructor() {
    files::will_exit();
    DESTRUCTOR_HAS_RUN.store(true, SeqCst);
    close(output::flush);
}

/// Looks out for the end of this process, which is a rank.
pub fn watch() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn note_status(status: c_int, _: *mut c_void) {
        STATUS.store(status as u8, SeqCst);
    }
    RANK_PROCESS.store(std::process::id(), SeqCst);
    // SAFETY: a preloaded library is never unloaded, so the handler stays valid.
    unsafe { on_exit(note_status, std::ptr::null_mut()) };
}

/// For a library that finalizes MPI in a destructor that runs after the shim's.
pub fn close_if_overdue() {
    if DESTRUCTOR_HAS_RUN.load(SeqCst) {
        close(output::flush);
    }
}

fn close(write_output: fn()) {
    let rank_process = RANK_PROCESS.load(SeqCst);
    if rank_process == 0 || rank_process != std::process::id() {
        return;
    }
    #[cfg(sessions)]
    if crate::sessions::all_closed() && Stage::SessionsOnly.leave_for(Stage::Finalized) {
        finish::stop_clock();
    }
    if Stage::Finalized.leave_for(Stage::Closed) {
        write_output();
        Record::Exiting(STATUS.load(SeqCst)).send();
        // SAFETY: the program has finalized, and MPI has not.
        unsafe { finish::close() };
    }
    #[cfg(not(open_mpi))]
    if Stage::Closed.is_current() {
        crate::family::exit_handlers::run();
    }
}

/// This runs no destructors, and a rank that skipped the real `MPI_Finalize` would end the job.
#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    // The child of a `vfork` shares this memory, but the rank's own exit overwrites the status.
    STATUS.store(status as u8, SeqCst);
    files::will_exit();
    close(|| ());
    loop {
        // SAFETY: this is all that libc's function does, and looking that up is not safe in a signal handler.
        unsafe { libc::syscall(libc::SYS_exit_group, status) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn _Exit(status: c_int) -> ! {
    _exit(status)
}
