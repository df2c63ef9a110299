//! Turns vectors by a small angle, over and over. Trigonometry says where they must end up.

use std::array;
use std::hint::black_box;

use mpi::topology::SimpleCommunicator;

use super::Kernel;

/// Enough independent vectors to keep a core's arithmetic units busy.
const VECTORS: usize = 12;
const TURNS_PER_STEP: usize = 1 << 14;
const ANGLE: f64 = 1e-3;

pub struct Rotations {
    x: [f64; VECTORS],
    y: [f64; VECTORS],
}

impl Rotations {
    fn after(turns: f64) -> Self {
        let angle = |vector: usize| vector as f64 + turns * ANGLE;
        Self { x: array::from_fn(|vector| angle(vector).cos()), y: array::from_fn(|vector| angle(vector).sin()) }
    }

    fn turn(&mut self) {
        let (sin, cos) = black_box(ANGLE).sin_cos();
        let Self { mut x, mut y } = *self;
        for _ in 0..TURNS_PER_STEP {
            for (x, y) in x.iter_mut().zip(&mut y) {
                (*x, *y) = (*x * cos - *y * sin, *x * sin + *y * cos);
            }
        }
        *self = Self { x, y };
    }
}

impl Kernel for Rotations {
    const STEPS_PER_UNIT: f64 = 7000.0;
    const RATE: &str = "GFLOP/s";

    fn new(_: &SimpleCommunicator) -> Self {
        Self::after(0.0)
    }

    fn step(&mut self, _: &SimpleCommunicator) {
        self.turn();
    }

    fn amount(&self) -> usize {
        6 * VECTORS * TURNS_PER_STEP
    }

    fn is_right_after(&self, steps: u64) -> bool {
        let turns = steps as f64 * TURNS_PER_STEP as f64;
        let exact = Self::after(turns);
        let mut errors = (0..VECTORS).map(|at| (self.x[at] - exact.x[at]).hypot(self.y[at] - exact.y[at]));
        errors.all(|error| error <= 4.0 * turns * f64::EPSILON)
    }
}

#[test]
fn a_small_error_fails_the_check() {
    let mut rotations = Rotations::after(0.0);
    rotations.turn();
    assert!(rotations.is_right_after(1) && !rotations.is_right_after(2));
    rotations.y[5] += 1e-9;
    assert!(!rotations.is_right_after(1));
}
