//! Times something that all ranks do together. The slowest rank counts.

use std::time::Instant;

use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

/// Shorter actions are repeated, or the barrier's skew would be all that is measured.
const SHORTEST_SAMPLE_S: f64 = 300e-6;

/// Collective. The seconds that one `action` takes, in a batch of so many.
pub fn sample(comm: &SimpleCommunicator, batch: u32, mut action: impl FnMut()) -> f64 {
    comm.barrier();
    let start = Instant::now();
    (0..batch).for_each(|_| action());
    slowest(comm, start.elapsed().as_secs_f64()) / f64::from(batch)
}

/// Collective. Warms `action` up, and finds how many of it make a sample.
pub fn batch_for(comm: &SimpleCommunicator, mut action: impl FnMut()) -> u32 {
    action();
    let mut batch = 1;
    while batch < 1 << 16 && sample(comm, batch, &mut action) * f64::from(batch) < SHORTEST_SAMPLE_S {
        batch *= 2;
    }
    batch
}

pub fn slowest(comm: &SimpleCommunicator, own: f64) -> f64 {
    let mut all = 0f64;
    comm.all_reduce_into(&own, &mut all, SystemOperation::max());
    all
}
