//! What happens when the program finalises MPI.

use std::ffi::{c_int, c_void};
use std::sync::{Mutex, Once};

use mpi::ffi;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use crate::Comm;
use crate::comm::quiet_barrier;
use crate::job::SETTLE;

type Task = Box<dyn FnOnce() + Send>;
static LAST_TASKS: Mutex<Vec<Task>> = Mutex::new(Vec::new());
static WHOLE_JOB: Mutex<Option<Comm>> = Mutex::new(None);

/// Runs `task` when the program finalises MPI, while MPI still works. Tasks run in order.
pub(crate) fn at_finalize(task: impl FnOnce() + Send + 'static) {
    hook_into_finalize();
    LAST_TASKS.lock().expect("no panic under this lock").push(Box::new(task));
}

fn hook_into_finalize() {
    static HOOK: Once = Once::new();
    // SAFETY: MPI is running, and the callback ignores its arguments. The standard deletes the
    // attributes of MPI_COMM_SELF before anything else in MPI_Finalize.
    HOOK.call_once(|| unsafe {
        let mut key = 0;
        ffi::MPI_Comm_create_keyval(Some(do_not_copy), Some(finalizing), &raw mut key, std::ptr::null_mut());
        ffi::MPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, std::ptr::null_mut());
    });
}

/// Has the ranks of `all` wait for each other after their last tasks, if they are the whole job.
/// Open MPI 4's launcher can hang if one rank ends the job while another is in its `MPI_Finalize`.
pub(crate) fn together(all: &Comm) {
    if all.size() == SimpleCommunicator::world().size() {
        WHOLE_JOB.lock().expect("no panic under this lock").get_or_insert_with(|| all.clone());
        hook_into_finalize();
    }
}

pub(crate) fn run_last_tasks() {
    // A task may add others.
    let take = || Some(std::mem::take(&mut *LAST_TASKS.lock().expect("no panic under this lock")));
    while let Some(tasks) = take().filter(|tasks| !tasks.is_empty()) {
        tasks.into_iter().for_each(|task| task());
    }
}

pub(crate) fn end_together() {
    run_last_tasks();
    WHOLE_JOB.lock().expect("no panic under this lock").take().inspect(|all| quiet_barrier(all));
}

/// MPICH 4.0 on UCX can hang in `MPI_Finalize` over TCP, in any program, if one rank enters it while
/// another is still making MPI calls. So all ranks leave MPI alone for a moment first.
pub(crate) fn line_up() {
    let (world, library) = (SimpleCommunicator::world(), mpi::environment::library_version().unwrap_or_default());
    let on_one_node = std::env::var("MPI_LOCALNRANKS").map_or(true, |ranks| ranks == world.size().to_string());
    if library.starts_with("MPICH Version:\t4.0") && library.contains("ch4:ucx") && !on_one_node {
        quiet_barrier(&world);
        std::thread::sleep(SETTLE);
    }
}

extern "C" fn finalizing(_: ffi::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    end_together();
    ffi::MPI_SUCCESS as c_int
}

unsafe extern "C" fn do_not_copy(
    _: ffi::MPI_Comm,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    copied: *mut c_int,
) -> c_int {
    // SAFETY: MPI passes a place for the answer.
    unsafe { copied.write(0) };
    ffi::MPI_SUCCESS as c_int
}
