//! The progress engine, and the measurement of what it gains.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use fatnode::mpi::ffi::MPI_Comm;
use fatnode::{Progress, foreign};

use crate::objects::enter;
use crate::pointers::{Target, given, offer};
use crate::status::{guard, misuse};

/// A thread that keeps non-blocking MPI moving while the program computes.
pub type fatnode_progress = u64;

pub(crate) struct Engine {
    progress: Progress,
    /// One for each `fatnode_progress_begin` that has not ended.
    guards: Vec<fatnode::Moving>,
}

/// Starts the thread, asleep. It needs MPI_THREAD_MULTIPLE, or `fatnode run --progress`. No other rank takes part.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_progress_start(progress: Option<&mut MaybeUninit<fatnode_progress>>) -> c_int {
    enter("fatnode_progress_start", |objects| {
        let place = given(progress, "progress")?;
        place.write(objects.engines.insert(Engine { progress: Progress::start()?, guards: Vec::new() }));
        Ok(())
    })
}

/// Keeps MPI moving from now on. Call it after starting a transfer. Pairs with `fatnode_progress_end` may nest.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_progress_begin(progress: fatnode_progress) -> c_int {
    enter("fatnode_progress_begin", |objects| {
        objects.engines.get(progress).map(|Engine { progress, guards }| guards.push(progress.moving()))
    })
}

/// Lets the thread sleep again. Call it before waiting for the transfer.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_progress_end(progress: fatnode_progress) -> c_int {
    enter("fatnode_progress_end", |objects| {
        let guard = objects.engines.get(progress)?.guards.pop();
        guard.map(drop).ok_or_else(|| misuse("this must come after fatnode_progress_begin"))
    })
}

/// The engine's calls into MPI and its processor time so far. Either pointer may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_progress_stats(
    progress: fatnode_progress,
    polls: Option<&mut MaybeUninit<u64>>,
    cpu_s: Option<&mut MaybeUninit<f64>>,
) -> c_int {
    enter("fatnode_progress_stats", |objects| {
        let stats = objects.engines.get(progress)?.progress.stats();
        offer(polls, stats.polls);
        offer(cpu_s, stats.cpu.as_secs_f64());
        Ok(())
    })
}

/// Ends the thread. Call it before MPI_Finalize.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_progress_stop(progress: fatnode_progress) -> c_int {
    enter("fatnode_progress_stop", |objects| objects.engines.remove(progress).map(drop))
}

/// One step of a measurement.
pub type fatnode_action = Option<extern "C" fn(context: *mut c_void)>;

/// How far a computation hides a communication. Times are medians, on the slowest rank.
#[repr(C)]
pub struct fatnode_overlap {
    /// The computation alone.
    pub compute_s: f64,
    /// The communication alone.
    pub network_s: f64,
    /// The percentage that is hidden with no engine.
    pub off_percent: f64,
    /// The same with fatnode's, or NaN below MPI_THREAD_MULTIPLE.
    pub fatnode_percent: f64,
}

/// Measures `repeats` times how far `compute`, a fixed amount of work, hides the transfers between `start` and `wait`.
/// All ranks of `comm` call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fatnode_measure_overlap(
    comm: MPI_Comm,
    repeats: usize,
    start: fatnode_action,
    compute: fatnode_action,
    wait: fatnode_action,
    context: Target,
    overlap: Option<&mut MaybeUninit<fatnode_overlap>>,
) -> c_int {
    guard("fatnode_measure_overlap", || {
        let [start, compute, wait] = [given(start, "start")?, given(compute, "compute")?, given(wait, "wait")?];
        // SAFETY: the program passes a communicator.
        let (comm, place) = (unsafe { foreign::communicator(comm)? }, given(overlap, "overlap")?);
        let communicate = |meanwhile: &mut dyn FnMut()| {
            start(context.address());
            meanwhile();
            wait(context.address());
        };
        let found = fatnode::measure_overlap(&comm, repeats, || compute(context.address()), communicate)?;
        place.write(fatnode_overlap {
            compute_s: found.off.compute_s,
            network_s: found.off.network_s,
            off_percent: found.off.percent,
            fatnode_percent: found.fatnode.map_or(f64::NAN, |on| on.percent),
        });
        Ok(())
    })
}
