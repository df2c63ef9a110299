//! The computation: a matrix product, in doses of one row. It fits the cache and calls nothing.

use std::hint::black_box;

const SIZE: usize = 32;
type Matrix = [[f64; SIZE]; SIZE];

pub struct Product(Box<[Matrix; 3]>);

impl Product {
    pub fn new() -> Self {
        let factor = std::array::from_fn(|i| std::array::from_fn(|j| 1.0 / (1 + i + j) as f64));
        Self(Box::new([factor; 3]))
    }

    /// Computes so many rows, starting over at the last.
    #[inline(never)]
    pub fn rows(&mut self, count: u64) {
        for row in (0..count).map(|done| done as usize % SIZE) {
            let [left, right, product] = black_box(&mut *self.0);
            let mut sums = [0.0; SIZE];
            for (factor, terms) in left[row].iter().zip(right) {
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * *term);
            }
            product[row] = sums;
        }
    }
}
