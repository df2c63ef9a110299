//! The start and the end of an MPI job, and failing one so that no rank is left waiting.

use std::ffi::{c_int, c_void};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, Once};
use std::time::Duration;

use fatnode_node::records::Record;
use fatnode_node::settings;
use fatnode_offload_core::{AnyResult, explain};
use mpi::environment::{is_finalized, is_initialized};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi::{Threading, ffi};

use crate::Comm;
use crate::comm::quiet_barrier;

/// Long enough for other processes to get their turn on a busy node.
const SETTLE: Duration = Duration::from_millis(100);

/// Runs `main` with the world communicator, between initialising and finalising MPI. If the program
/// has initialised MPI itself, finalising is left to it too.
///
/// An error or a panic in `main` is reported and ends the whole job, where simply returning would
/// leave the other ranks waiting for this one.
pub fn with_mpi<T>(main: impl FnOnce(&SimpleCommunicator) -> AnyResult<T>) -> T {
    let universe = mpi::initialize_with_threading(useful_threading());
    let value = match catch_unwind(AssertUnwindSafe(|| main(&SimpleCommunicator::world()))) {
        Ok(Ok(value)) => value,
        Ok(Err(error)) => fail(&explain(&*error)),
        Err(_) => fail("the program panicked"),
    };
    if universe.is_some() {
        end_together();
        line_up_for_finalize();
    }
    value
}

/// MPICH 4.0 on UCX can hang in `MPI_Finalize` over TCP, in any program, if one rank enters it while
/// another is still making MPI calls. So all ranks leave MPI alone for a moment first.
fn line_up_for_finalize() {
    let (world, library) = (SimpleCommunicator::world(), mpi::environment::library_version().unwrap_or_default());
    let on_one_node = std::env::var("MPI_LOCALNRANKS").map_or(true, |ranks| ranks == world.size().to_string());
    if library.starts_with("MPICH Version:\t4.0") && library.contains("ch4:ucx") && !on_one_node {
        quiet_barrier(&world);
        std::thread::sleep(SETTLE);
    }
}

/// Only threads that reach other nodes need `Multiple`, which slows some MPIs' small messages.
fn useful_threading() -> Threading {
    let server_on_each_node = matches!(settings::SERVERS_PER_NODE.get(), Ok(Some(1..)))
        && !matches!(settings::SHARED_MEMORY.get(), Ok(Some(false)));
    if server_on_each_node { Threading::Funneled } else { Threading::Multiple }
}

/// Says why, and ends the job.
pub(crate) fn fail(message: &str) -> ! {
    if !Record::Failure(message.to_owned()).send() {
        let rank = if is_running() { format!("rank {}: ", SimpleCommunicator::world().rank()) } else { String::new() };
        // One write, so that the lines of several ranks do not mix.
        let _ = std::io::stderr().write_all(format!("fatnode: {rank}{message}\n").as_bytes());
    }
    abort()
}

/// Ends the job. An agent first lets the servers finish, and so does the exit of a lone process.
/// `MPI_Abort` would not.
pub(crate) fn abort() -> ! {
    let _ = std::io::stdout().flush();
    if is_running() && SimpleCommunicator::world().size() > 1 && !matches!(settings::AGENT.get(), Ok(Some(_))) {
        // MPICH's launcher drops the output that it has not forwarded when it hears of an abort.
        std::thread::sleep(SETTLE);
        SimpleCommunicator::world().abort(1);
    }
    std::process::exit(1)
}

/// Returns as soon as MPI lets this thread in.
pub(crate) fn probe() {
    if is_running() {
        SimpleCommunicator::self_comm().any_process().immediate_probe();
    }
}

pub(crate) fn is_running() -> bool {
    is_initialized() && !is_finalized()
}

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
pub(crate) fn finalize_together(all: &Comm) {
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

fn end_together() {
    run_last_tasks();
    WHOLE_JOB.lock().expect("no panic under this lock").take().inspect(|all| quiet_barrier(all));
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
