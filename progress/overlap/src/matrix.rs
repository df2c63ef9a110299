//! The computation: a matrix product, in doses of one element. It fits the cache and calls nothing.
//!
//! Each element is one long chain of additions. A vectorised product would vary in speed with
//! whatever else runs on the core's other hardware thread, and C must hold from run to run.

use std::hint::black_box;

const OUTER: usize = 8;
const INNER: usize = 256;

pub struct Product {
    /// The rows of the left factor, and the columns of the right.
    factors: Box<[[[f64; INNER]; OUTER]; 2]>,
    result: [f64; OUTER * OUTER],
}

impl Product {
    pub fn new() -> Self {
        let factor = std::array::from_fn(|i| std::array::from_fn(|j| 1.0 / (1 + i + j) as f64));
        Self { factors: Box::new([factor; 2]), result: [0.0; OUTER * OUTER] }
    }

    /// Computes so many elements, starting over after the last.
    #[inline(never)]
    pub fn elements(&mut self, count: u64) {
        let mut sum = 0.0;
        for at in (0..count).map(|done| done as usize % (OUTER * OUTER)) {
            let [rows, columns] = black_box(&*self.factors);
            // Starting from nothing, but only once the element before is known.
            sum = rows[at / OUTER].iter().zip(&columns[at % OUTER]).fold(0.0 * sum, |sum, (a, b)| sum + a * b);
            self.result[at] = sum;
        }
        black_box(&self.result);
    }
}
