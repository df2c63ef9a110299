//! Adds two arrays to a third, all too large for the caches. The sums are whole numbers, and so exact.

use itertools::izip;
use mpi::topology::SimpleCommunicator;

use super::Kernel;

const LENGTH: usize = 4 << 20;
/// A step covers a part of the arrays, so that small amounts of work can be shared evenly.
const PARTS: usize = 16;
const PART: usize = LENGTH / PARTS;

pub struct Triad {
    sums: Vec<f64>,
    terms: [Vec<f64>; 2],
    next_part: usize,
}

impl Triad {
    fn filled() -> Self {
        let pattern = |period: usize| (0..LENGTH).map(|at| (at % period) as f64).collect();
        Self { sums: pattern(3), terms: [pattern(5), pattern(7)], next_part: 0 }
    }

    fn add(&mut self) {
        let part = self.next_part * PART..(self.next_part + 1) * PART;
        for (sum, b, c) in izip!(&mut self.sums[part.clone()], &self.terms[0][part.clone()], &self.terms[1][part]) {
            *sum += b + 3.0 * c;
        }
        self.next_part = (self.next_part + 1) % PARTS;
    }
}

impl Kernel for Triad {
    const STEPS_PER_UNIT: f64 = 5000.0;
    const RATE: &str = "GB/s";

    fn new(_: &SimpleCommunicator) -> Self {
        Self::filled()
    }

    fn step(&mut self, _: &SimpleCommunicator) {
        self.add();
    }

    fn amount(&self) -> usize {
        4 * PART * size_of::<f64>()
    }

    fn is_right_after(&self, steps: u64) -> bool {
        let visits = |at: usize| (steps as usize + PARTS - 1 - at / PART) / PARTS;
        self.sums.iter().enumerate().all(|(at, &sum)| sum == (at % 3 + visits(at) * (at % 5 + 3 * (at % 7))) as f64)
    }
}

#[test]
fn one_wrong_element_fails_the_check() {
    let mut triad = Triad::filled();
    (0..20).for_each(|_| triad.add());
    assert!(triad.is_right_after(20) && !triad.is_right_after(21));
    triad.sums[LENGTH - 1] += 1.0;
    assert!(!triad.is_right_after(20));
}
