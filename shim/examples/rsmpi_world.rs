//! An ordinary rsmpi program, which the tests run under the shim.

use mpi::collective::SystemOperation;
use mpi::traits::{Communicator, CommunicatorCollectives};

fn main() {
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    let mut ranks = 0;
    world.all_reduce_into(&1, &mut ranks, SystemOperation::sum());
    assert_eq!(ranks, world.size());
    println!("rank {} of {ranks}", world.rank());
}
