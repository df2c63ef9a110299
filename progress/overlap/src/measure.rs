//! The overlap of a program's own computation and communication.

use fatnode_progress_engine::Table;
use mpi::topology::SimpleCommunicator;

use crate::stopwatch::{batch_for, sample, slowest};
use crate::{Overlap, Progress, ProgressError};

/// What [`measure_overlap`] has found.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Measurement {
    /// With no engine.
    pub off: Overlap,
    /// With fatnode's, if MPI is at `MPI_THREAD_MULTIPLE` on all ranks.
    pub fatnode: Option<Overlap>,
}

/// Measures how far `compute` hides `communicate`, `repeats` times. All ranks of `comm` call this.
///
/// `compute` does a fixed amount of work. `communicate` starts its transfers, calls the function that
/// it is given, and then waits for them.
pub fn measure_overlap(
    comm: &SimpleCommunicator,
    repeats: usize,
    mut compute: impl FnMut(),
    mut communicate: impl FnMut(&mut dyn FnMut()),
) -> Result<Measurement, ProgressError> {
    let on_any_rank = |holds: bool| slowest(comm, holds.into()) > 0.0;
    if on_any_rank(Table::stats_of_shim().is_some()) {
        return Err(ProgressError::AlwaysOn);
    }
    let engine = Progress::start().ok();
    let engine = (!on_any_rank(engine.is_none())).then_some(engine).flatten();
    let batch = batch_for(comm, || communicate(&mut compute));
    let [mut alone, mut network, mut off, mut on] = [const { Vec::new() }; 4];
    // In turns, so that a drift in the machine's speed meets all alike. The engine sleeps but for its own turn.
    for _ in 0..repeats.max(1) {
        alone.push(sample(comm, batch, &mut compute));
        network.push(sample(comm, batch, || communicate(&mut || ())));
        off.push(sample(comm, batch, || communicate(&mut compute)));
        if let Some(engine) = &engine {
            let mut guarded = || {
                let _moving = engine.moving();
                compute();
            };
            on.push(sample(comm, batch, || communicate(&mut guarded)));
        }
    }
    Ok(Measurement {
        off: Overlap::of(&alone, &network, &off),
        fatnode: engine.map(|_| Overlap::of(&alone, &network, &on)),
    })
}
