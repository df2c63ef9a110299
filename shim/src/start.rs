//! `MPI_Init`: where the features that were asked for begin.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use fatnode_node::records::Record;

use crate::next::{Next, Word};
use crate::request::{self, Request};
use crate::stage::Stage;
use crate::{exit, family, finish, mpi, profile, progress, report, world};

static STARTED: OnceLock<Instant> = OnceLock::new();

/// The time since the program got control back from `MPI_Init`.
pub fn elapsed() -> Duration {
    STARTED.get().map(Instant::elapsed).unwrap_or_default()
}

pub unsafe fn init(next: &Next, arguments: [Word; 2]) -> Word {
    #[cfg(sessions)]
    if Stage::SessionsOnly.leave_for(Stage::Running) {
        return mpi::SUCCESS;
    }
    if needs_thread_level() {
        const THREAD_SINGLE: Word = 0;
        let mut provided: c_int = 0;
        // SAFETY: this is what `MPI_Init` stands for.
        return unsafe {
            init_thread(next!(MPI_Init_thread), [arguments[0], arguments[1], THREAD_SINGLE, &raw mut provided as Word])
        };
    }
    // SAFETY: the arguments are this function's.
    with_features(|| unsafe { next.call(arguments) })
}

/// Whether this is the program's own call, not a tool's inside it, and the progress engine is to run.
fn needs_thread_level() -> bool {
    Stage::Idle.is_current() && request::get().is_some_and(|request| request.progress)
}

pub unsafe fn init_thread(next: &Next, arguments: [Word; 4]) -> Word {
    #[cfg(sessions)]
    if Stage::SessionsOnly.leave_for(Stage::Running) {
        let [.., provided] = arguments;
        // SAFETY: MPI is running, and the caller wants its thread level here.
        return unsafe { next!(PMPI_Query_thread).call([provided]) };
    }
    let raise = needs_thread_level();
    // SAFETY: the arguments are this function's.
    with_features(|| unsafe { if raise { progress::init_thread(next, arguments) } else { next.call(arguments) } })
}

/// Runs `init`, which starts MPI, and then sets the features up.
pub fn with_features(init: impl FnOnce() -> Word) -> Word {
    prepare_for_exceptions();
    let Some(request) = request::get() else { return init() };
    let status = if Stage::Idle.leave_for(Stage::Starting) {
        mpi::check_library().unwrap_or_else(|reason| report::fail(reason));
        Record::ShimStarting.send();
        request.in_init_env(init)
    } else {
        init()
    };
    // If a tool's `MPI_Init` calls `PMPI_Init`, the inner call gets here first, and the tool has the new world too.
    if mpi::succeeded(status) && Stage::Starting.leave_for(Stage::Running) {
        // SAFETY: the shim's own MPI has just started.
        unsafe { set_up(request) };
    }
    status
}

/// A C++ error handler may throw through the shim, whose own copy of the unwinder then helps to clean up.
/// That copy aborts unless it has filled in its tables, which it does at its first walk.
fn prepare_for_exceptions() {
    const END_OF_STACK: c_int = 5;
    unsafe extern "C" {
        fn _Unwind_Backtrace(visit: extern "C" fn(Word, Word) -> c_int, argument: Word) -> c_int;
    }
    extern "C" fn stop(_frame: Word, _argument: Word) -> c_int {
        END_OF_STACK
    }
    // SAFETY: it only reads this stack.
    unsafe { _Unwind_Backtrace(stop, 0) };
}

unsafe fn set_up(request: &Request) {
    exit::watch();
    if let Some(app) = request.app {
        // SAFETY: MPI is running, and the program has not used it yet.
        unsafe {
            await_all_ranks(request.join_timeout);
            // First, because MPICH sets attributes through a function that the shim translates.
            finish::await_siblings_in_real_finalize();
            world::split(app);
        }
    }
    // SAFETY: the world is live.
    let (rank, size) = unsafe { mpi::rank_and_size(world::own(family::world())) };
    Record::ShimActive { rank: rank as usize, size: size as usize }.send();
    if request.progress {
        // SAFETY: MPI has just started.
        unsafe { progress::start() };
    }
    if request.profile {
        profile::start();
    }
    STARTED.get_or_init(Instant::now);
}

/// A rank without the shim would leave the split hanging, or meet it with a collective of its own.
unsafe fn await_all_ranks(limit: Duration) {
    // SAFETY: MPI is running.
    if !unsafe { mpi::sleeping_barrier(family::world(), limit) } {
        report::fail(format!(
            "some ranks of the job started MPI without fatnode's shim and did not join within {} s; \
             their program may be linked statically or clear LD_PRELOAD: use --isolate",
            limit.as_secs()
        ));
    }
}
