//! Four small MPI programs, each limited by one resource, that check their own results.
//!
//! The ranks share a fixed amount of work, so a probe can be studied like any other program.

mod all_to_all;
mod arithmetic;
mod bandwidth;
mod random_access;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};

use crate::report::print;

/// The probes' subcommands.
pub const NAMES: [&str; 4] = ["arithmetic", "bandwidth", "random-access", "all-to-all"];
/// Takes the time from the line that a probe prints.
pub const TIME_PATTERN: &str = r"checked: (\S+) s";

#[derive(Subcommand)]
pub enum Probe {
    /// Floating-point arithmetic that stays in registers
    Arithmetic(Work),
    /// Streaming through 96 MiB on each rank
    Bandwidth(Work),
    /// Updates at random places in 64 MiB on each rank
    RandomAccess(Work),
    /// MPI_Alltoall of 4 MiB from each rank
    AllToAll(Work),
    #[command(flatten)]
    Doctor(crate::doctor::Probe),
}

#[derive(Args)]
pub struct Work {
    /// The work that the ranks share; one unit takes one core about a second
    #[arg(long, value_name = "UNITS", default_value_t = 1.0, value_parser = units)]
    work: f64,
}

/// What one rank of a probe does.
trait Kernel {
    /// The steps in one unit of work.
    const STEPS_PER_UNIT: f64;
    /// What `amount` counts, in billions a second.
    const RATE: &str;

    fn new(world: &SimpleCommunicator) -> Self;
    fn step(&mut self, world: &SimpleCommunicator);
    /// What one step gets done.
    fn amount(&self) -> usize;
    /// Whether the state is what that many steps must give.
    fn is_right_after(&self, steps: u64) -> bool;
}

impl Probe {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Arithmetic(work) => work.time::<arithmetic::Rotations>(),
            Self::Bandwidth(work) => work.time::<bandwidth::Triad>(),
            Self::RandomAccess(work) => work.time::<random_access::Updates>(),
            Self::AllToAll(work) => work.time::<all_to_all::Exchange>(),
            Self::Doctor(experiment) => experiment.run(),
        }
    }
}

impl Work {
    fn time<K: Kernel>(self) -> Result<()> {
        let universe = mpi::initialize().context("MPI is in use")?;
        let world = universe.world();
        let ranks = f64::from(world.size());
        let steps = (self.work * K::STEPS_PER_UNIT / ranks).ceil() as u64;
        let mut kernel = K::new(&world);

        world.barrier();
        let began = Instant::now();
        (0..steps).for_each(|_| kernel.step(&world));
        world.barrier();
        let seconds = began.elapsed().as_secs_f64();

        let mut wrong = 0;
        world.all_reduce_into(&i32::from(!kernel.is_right_after(steps)), &mut wrong, SystemOperation::sum());
        if world.rank() > 0 {
            return Ok(());
        }
        ensure!(wrong == 0, "the probe's result is wrong on {wrong} of {ranks} ranks; have these nodes checked");
        let rate = kernel.amount() as f64 * steps as f64 * ranks / seconds / 1e9;
        print(&format!("checked: {seconds:.6} s, {rate:.3} {}", K::RATE))
    }
}

pub fn units(text: &str) -> Result<f64, &'static str> {
    let units = text.trim().parse().ok().filter(|&units| units > 0.0 && units <= 1e9);
    units.ok_or("expected a number above 0 and at most 1e9, such as 0.5 or 64")
}
