//! Runs the progress engine for an unmodified program.
//!
//! MPI is started at `MPI_THREAD_SERIALIZED` at least, and a gate keeps the engine's polls apart
//! from the program's calls. A poll tests a receive of the shim's own that nothing ever matches.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use fatnode_node::records::Record;
use fatnode_progress_engine::{Alarm, Caller, Gate, Size, Source, Table};

use crate::next::{Next, Word};
use crate::{call, family, mpi, report};

const THREAD_SERIALIZED: c_int = 2;
const NOT_RAISED: c_int = -1;

static GATE: Gate = Gate::new();
static ALARM: OnceLock<Arc<Alarm>> = OnceLock::new();
static ENGINE: Mutex<Option<Engine>> = Mutex::new(None);
/// Whether the program has started transfers whose end it does not wait for.
static UNTRACKED: AtomicBool = AtomicBool::new(false);
/// The thread level that the program has asked for, if MPI has been given a higher one.
static OWN_LEVEL: AtomicI32 = AtomicI32::new(NOT_RAISED);

thread_local! {
    static THREAD: Thread = const { Thread { inside: Cell::new(false), caller: Cell::new(Caller::Guest) } };
}

struct Thread {
    /// MPI, tools and callbacks call back in. Only a thread's outermost call passes the gate.
    inside: Cell<bool>,
    /// The thread that has started MPI owns the gate.
    caller: Cell<Caller>,
}

struct Engine {
    source: Source,
    comm: Word,
    receive: Word,
}

/// Starts MPI at a thread level that allows the engine, and tells the program the one it asked for.
pub unsafe fn init_thread(next: &Next, [argc, argv, asked, provided]: [Word; 4]) -> Word {
    let (asked, provided) = (asked as c_int, provided as *mut c_int);
    // SAFETY: the arguments are the caller's, with another level.
    unsafe {
        let status = next.call([argc, argv, asked.max(THREAD_SERIALIZED) as Word, provided as Word]);
        if mpi::succeeded(status) && *provided > asked {
            OWN_LEVEL.store(asked, Relaxed);
            *provided = asked;
        }
        status
    }
}

pub unsafe fn query_thread(next: &Next, [level]: [Word; 1]) -> Word {
    // SAFETY: `level` is an `int` that the caller wants filled in.
    unsafe {
        let status = call::forward(next, [level]);
        if OWN_LEVEL.load(Relaxed) != NOT_RAISED {
            *(level as *mut c_int) = OWN_LEVEL.load(Relaxed);
        }
        status
    }
}

/// Call when MPI has just started.
pub unsafe fn start() {
    let (mut level, mut comm, mut receive): (c_int, Word, Word) = (0, 0, 0);
    // SAFETY: MPI is running, and the receive has no buffer.
    unsafe {
        mpi!(PMPI_Query_thread(&raw mut level));
        mpi!(PMPI_Comm_dup(family::myself(), &raw mut comm));
        mpi!(PMPI_Irecv(0, 0, family::int(), 0, 0, comm, &raw mut receive));
    }
    if level < THREAD_SERIALIZED {
        report::fail(
            "this MPI does not provide MPI_THREAD_SERIALIZED, which the progress engine needs: run without --progress"
                .into(),
        );
    }
    let test = move || {
        let (mut request, mut done): (Word, c_int) = (receive, 0);
        // SAFETY: the receive is pending until the engine has stopped, and the gate keeps other threads out.
        unsafe {
            mpi!(PMPI_Test(&raw mut request, &raw mut done, family::STATUS_IGNORE));
            #[cfg(not(open_mpi))]
            family::file_requests::poll();
        }
    };
    GATE.allow_unfenced_calls();
    THREAD.with(|thread| thread.caller.set(Caller::Owner));
    let source = Source::attach(move || {
        THREAD.with(|thread| thread.inside.set(true));
        GATE.poll(UNTRACKED.load(Relaxed), test)
    });
    let source = source.unwrap_or_else(|error| report::fail(format!("cannot start the progress engine: {error}")));
    ALARM.get_or_init(|| source.alarm().clone());
    *ENGINE.lock().expect("no panic under this lock") = Some(Engine { source, comm, receive });
    call::watch();
}

/// Call when the program has finished with MPI.
pub unsafe fn stop() {
    let Some(Engine { source, mut comm, mut receive }) = ENGINE.lock().expect("no panic under this lock").take() else {
        return;
    };
    Record::Progress(source.stats()).send();
    drop(source);
    // SAFETY: both handles are the shim's own, and nothing else uses them any more.
    unsafe {
        mpi!(PMPI_Cancel(&raw mut receive));
        mpi!(PMPI_Wait(&raw mut receive, family::STATUS_IGNORE));
        mpi!(PMPI_Comm_free(&raw mut comm));
    }
}

#[unsafe(export_name = "fatnode_progress_v1")]
static TABLE: Table = Table { stats };

extern "C" fn stats(figures: &mut [u64; 2]) -> bool {
    let stats = ENGINE.lock().expect("no panic under this lock").as_ref().map(|engine| engine.source.stats());
    stats.map(|stats| *figures = [stats.polls, stats.cpu.as_nanos() as u64]).is_some()
}

/// Whether there is an engine, and this thread is in the middle of an MPI call.
#[cfg(not(open_mpi))]
pub fn is_inside() -> bool {
    THREAD.with(|thread| thread.inside.get())
}

/// One outermost call of the program's, during which the engine stays out of MPI.
pub struct Visit {
    alarm: &'static Alarm,
    thread: &'static Thread,
    operations: i64,
    started: Option<Size>,
}

impl Visit {
    /// `None` if there is no engine, or the thread is inside MPI already.
    #[inline(always)]
    pub fn begin() -> Option<Self> {
        let alarm = ALARM.get()?;
        // SAFETY: the variable has no destructor, and a visit cannot leave its thread. Each look-up is a call.
        let thread = unsafe { &*THREAD.with(std::ptr::from_ref) };
        if thread.inside.replace(true) {
            return None;
        }
        GATE.enter(thread.caller.get());
        Some(Self { alarm, thread, operations: 0, started: None })
    }

    /// The call has started so many operations that the program will complete.
    pub fn started(&mut self, operations: usize, size: Size) {
        self.operations += operations as i64;
        self.started = Some(size);
    }

    /// The call has started something whose end the shim will not see.
    pub fn started_untracked(&mut self, size: Size) {
        UNTRACKED.store(true, Relaxed);
        self.started(0, size);
    }

    pub fn ended(&mut self, operations: usize) {
        self.operations -= operations as i64;
    }
}

impl Drop for Visit {
    #[inline(always)]
    fn drop(&mut self) {
        GATE.leave(self.thread.caller.get(), self.operations);
        self.thread.inside.set(false);
        self.started.inspect(|&size| self.alarm.ring(size));
    }
}
