//! What every kind of server must do. All cases run in one MPI job, each with a split of its own.

mod bulk;
mod calls;
mod collective;
mod memory;
mod rig;
mod routes;
mod setup;

use clap::Parser;
use fatnode::AnyResult;
use fatnode::mpi::traits::*;
use fatnode::mpi::{self, Threading};

use rig::{Options, Rig};

type Case = (&'static str, fn(&Rig) -> AnyResult<()>);

/// Lists functions with their names.
macro_rules! cases {
    ($($case:ident),* $(,)?) => { pub const CASES: &[crate::Case] = &[$((stringify!($case), $case)),*]; };
}
use cases;

fn main() {
    let options = Options::parse();
    let _universe = options.single_threaded.then(|| mpi::initialize_with_threading(Threading::Single));
    fatnode::with_mpi(|world| {
        if options.forbid_pulling {
            rig::forbid_pulling();
        }
        for (name, case) in
            [calls::CASES, bulk::CASES, memory::CASES, routes::CASES, collective::CASES, setup::CASES].concat()
        {
            if world.rank() == 0 {
                println!("{name}");
            }
            case(&Rig { world, options: &options, case: name })?;
            rig::barrier(world);
        }
        if world.rank() == 0 {
            println!("all cases passed");
        }
        Ok(())
    });
}
