//! Running an MPI job, and failing one so that no rank is left waiting.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use fatnode_node::records::report_failure_of;
use fatnode_node::settings;
use fatnode_offload_core::{AnyResult, explain};
use mpi::Threading;
use mpi::environment::{is_finalized, is_initialized};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use crate::finalize;

/// Long enough for other processes to get their turn on a busy node.
pub(crate) const SETTLE: Duration = Duration::from_millis(100);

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
        finalize::end_together();
        finalize::line_up();
    }
    value
}

/// Only threads that reach other nodes need `Multiple`, which slows some MPIs' small messages.
fn useful_threading() -> Threading {
    let server_on_each_node = matches!(settings::SERVERS_PER_NODE.get(), Ok(Some(1..)))
        && !matches!(settings::SHARED_MEMORY.get(), Ok(Some(false)));
    if server_on_each_node { Threading::Funneled } else { Threading::Multiple }
}

/// Says why, and ends the job.
pub(crate) fn fail(message: &str) -> ! {
    report_failure_of(is_running().then(|| SimpleCommunicator::world().rank()), message);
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
