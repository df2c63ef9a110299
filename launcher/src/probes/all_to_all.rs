//! Every rank sends a block to every rank. Each word says where it came from and where it belongs.

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};

use super::Kernel;

const WORDS_PER_RANK: usize = 1 << 19;

pub struct Exchange {
    rank: usize,
    /// In words. The first word of a block counts the steps, so that a stale block is noticed.
    block: usize,
    sent: Vec<u64>,
    received: Vec<u64>,
    all_were_fresh: bool,
}

/// What `from` holds at position `at`. The factor is odd, so different words stay different.
fn word(from: usize, at: usize) -> u64 {
    ((from as u64) << 32 | at as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Exchange {
    fn of(rank: usize, ranks: usize) -> Self {
        let block = (WORDS_PER_RANK / ranks).max(2);
        let sent: Vec<_> = (0..block * ranks).map(|at| if at % block == 0 { 0 } else { word(rank, at) }).collect();
        Self { rank, block, received: vec![1; sent.len()], sent, all_were_fresh: true }
    }

    fn exchange(&mut self, all_to_all: impl FnOnce(&[u64], &mut [u64])) {
        self.sent.iter_mut().step_by(self.block).for_each(|step| *step += 1);
        all_to_all(&self.sent, &mut self.received);
        self.all_were_fresh &= self.received.iter().step_by(self.block).all(|&step| step == self.sent[0]);
    }
}

impl Kernel for Exchange {
    const STEPS_PER_UNIT: f64 = 6000.0;
    const RATE: &str = "GB/s";

    fn new(world: &SimpleCommunicator) -> Self {
        Self::of(world.rank() as usize, world.size() as usize)
    }

    fn step(&mut self, world: &SimpleCommunicator) {
        self.exchange(|sent, received| world.all_to_all_into(sent, received));
    }

    fn amount(&self) -> usize {
        size_of_val(self.sent.as_slice())
    }

    fn is_right_after(&self, steps: u64) -> bool {
        let expected = |from, at| if at == 0 { steps } else { word(from, self.rank * self.block + at) };
        let mut words = self.received.iter().enumerate();
        self.all_were_fresh && words.all(|(at, &found)| found == expected(at / self.block, at % self.block))
    }
}

#[test]
fn a_damaged_or_stale_block_fails_the_check() {
    let deliver = |sent: &[u64], received: &mut [u64]| received.copy_from_slice(sent);
    let mut exchange = Exchange::of(0, 1);
    exchange.exchange(deliver);
    assert!(exchange.is_right_after(1));
    exchange.received[77] ^= 1;
    assert!(!exchange.is_right_after(1));
    exchange.exchange(|_, _| ());
    exchange.exchange(deliver);
    assert!(!exchange.is_right_after(3));
}
