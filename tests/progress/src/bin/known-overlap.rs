//! Measures transfers whose overlap is known by construction. All that takes time here is sleep.

use std::thread::sleep;
use std::time::{Duration, Instant};

use fatnode::mpi::traits::*;

/// Long beside the delays of a busy scheduler.
const UNIT: Duration = Duration::from_millis(90);

fn main() {
    fatnode::with_mpi(|world| {
        // Only the last rank is slow to communicate, and only the first to compute.
        let transfer = if world.rank() == world.size() - 1 { UNIT } else { UNIT / 3 };
        let compute = || sleep(if world.rank() == 0 { UNIT } else { UNIT / 3 });
        let report = |name: &str, communicate: &mut dyn FnMut(&mut dyn FnMut())| {
            let found = fatnode::measure_overlap(world, 5, compute, communicate)?;
            if world.rank() == 0 {
                println!("{name} {} {}", found.off.percent, found.fatnode.expect("the level is multiple").percent);
            }
            Ok::<_, fatnode::ProgressError>(())
        };
        report("blocking", &mut |meanwhile| {
            sleep(transfer);
            world.barrier();
            meanwhile();
        })?;
        report("hidden", &mut |meanwhile| {
            let end = Instant::now() + transfer;
            meanwhile();
            sleep(end.saturating_duration_since(Instant::now()));
        })?;
        Ok(report("harmful", &mut |meanwhile| {
            sleep(transfer);
            world.barrier();
            meanwhile();
            meanwhile();
        })?)
    });
}
