//! The ranks' side of `fatnode overlap`: times one case after another, under whatever engine the
//! process has been started with.

use std::time::Instant;

use fatnode_node::records::OverlapTimes;
use fatnode_node::{memory, size};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use serde::{Deserialize, Serialize};

use crate::Pattern;
use crate::exchange::{Exchange, peers};
use crate::matrix::Product;
use crate::metric::quantile;
use crate::stopwatch::{batch_for, sample, slowest};

/// A case that nobody asked for is left out if one communication would take longer than this.
const LONGEST_UNASKED_S: f64 = 0.12;
/// Unless a number is given, a case is repeated for about this long, within the bounds below.
const TIME_PER_CASE_S: f64 = 0.1;
const REPEATS: std::ops::RangeInclusive<usize> = 3..=31;

/// What to time.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Survey {
    /// By pattern, and then by size.
    pub cases: Vec<Case>,
    /// How often to time each, if the user has said.
    pub repeats: Option<usize>,
    /// Whether cases that would take long may be left out.
    pub may_skip: bool,
}

/// One pattern at one size.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Case {
    /// The pattern.
    pub pattern: Pattern,
    /// The size of each message: a multiple of 8.
    pub bytes: u64,
    /// The amount of computation. Without it, this is the run that calibrates it and measures C and N.
    pub work: Option<u64>,
}

/// A payload has arrived wrong.
#[derive(Debug, thiserror::Error)]
#[error("{} with {} delivered wrong data: this MPI or its network is at fault", .0.pattern, size::show(.0.bytes))]
pub struct Corrupted(Case);

impl Survey {
    /// Collective. Hands each case's timings, or the reason for having none, to `report`.
    pub fn run(
        &self,
        world: &SimpleCommunicator,
        mut report: impl FnMut(Result<OverlapTimes, String>),
    ) -> Result<(), Corrupted> {
        // Ranks are dealt to the nodes in turn, so that neighbours are on different ones.
        let node = world.split_shared(0);
        let comm = &world.split_by_color_with_key(Color::with_value(0), node.rank()).expect("all have the colour");
        let room = memory::limit() as f64 / 2.0 / f64::from(node.size());
        let mut seconds_per_byte = None;
        for case in &self.cases {
            let expected_s = seconds_per_byte
                .filter(|(pattern, _)| *pattern == case.pattern)
                .map_or(0.0, |(_, rate)| rate * case.bytes as f64);
            // MPI may take as much again for its own buffers.
            let needed = 4.0 * peers(comm, case.pattern).len() as f64 * case.bytes as f64;
            let times = if slowest(comm, needed / room) > 1.0 {
                Err("its messages would take more than half of a node's memory".to_owned())
            } else if self.may_skip && expected_s > LONGEST_UNASKED_S {
                Err("it would take long; ask for it with --sizes".to_owned())
            } else if let Some(exchange) = Exchange::new(comm, case.pattern, case.bytes as usize) {
                Ok(self.time(comm, exchange, case)?)
            } else {
                Err("this MPI cannot open a window between these ranks".to_owned())
            };
            // Smaller messages say little about bandwidth.
            if let Some(times) = times.as_ref().ok().filter(|times| !times.network.is_empty() && case.bytes >= 1 << 15)
            {
                seconds_per_byte = Some((case.pattern, quantile(&times.network, 0.5) / case.bytes as f64));
            }
            report(times);
        }
        Ok(())
    }

    fn time(&self, comm: &SimpleCommunicator, mut exchange: Exchange, case: &Case) -> Result<OverlapTimes, Corrupted> {
        let mut product = Product::new();
        let batch = batch_for(comm, || exchange.run(|| product.elements(case.work.unwrap_or(0))));
        let mut communicate = |product: &mut Product, work| {
            let seconds = sample(comm, batch, || exchange.run(|| product.elements(work)));
            if slowest(comm, (!exchange.check_and_wipe()).into()) > 0.0 { Err(Corrupted(*case)) } else { Ok(seconds) }
        };
        let work = match case.work {
            Some(work) => communicate(&mut product, 0).map(|_| work)?,
            None => {
                let network =
                    [(); 3].map(|()| communicate(&mut product, 0)).into_iter().collect::<Result<Vec<_>, _>>()?;
                calibrate(comm, &mut product, quantile(&network, 0.5))
            }
        };
        let (mut times, start) = (OverlapTimes { work, ..OverlapTimes::default() }, Instant::now());
        while self.wants_more(times.total.len(), slowest(comm, start.elapsed().as_secs_f64())) {
            if case.work.is_none() {
                times.compute.push(sample(comm, batch, || product.elements(work)));
                times.network.push(communicate(&mut product, 0)?);
            }
            times.total.push(communicate(&mut product, work)?);
        }
        Ok(times)
    }

    fn wants_more(&self, done: usize, spent_s: f64) -> bool {
        done < self.repeats.unwrap_or(if spent_s < TIME_PER_CASE_S { *REPEATS.end() } else { *REPEATS.start() })
    }
}

/// The elements that the slowest rank computes in `seconds`.
fn calibrate(comm: &SimpleCommunicator, product: &mut Product, seconds: f64) -> u64 {
    const TRIAL: u64 = 10_000;
    let trials = [(); 5].map(|()| sample(comm, 1, || product.elements(TRIAL)));
    ((seconds / quantile(&trials, 0.5) * TRIAL as f64).round() as u64).max(1)
}
