//! What the benchmark driver and the MPI programs that it starts have in common.

use serde::{Deserialize, Serialize};

/// Repeated measurements of fatnode and of a baseline, taken in turns.
#[derive(Default, Serialize, Deserialize)]
pub struct Samples {
    /// fatnode's.
    pub ours: Vec<f64>,
    /// The baseline's.
    pub baseline: Vec<f64>,
    /// The baseline's again, which shows the noise.
    pub control: Vec<f64>,
}

/// Who a measurement is of.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    /// fatnode.
    Ours,
    /// What it is compared with.
    Baseline,
}

impl Samples {
    /// Measures ours, the baseline and the baseline again, `repeats` times.
    pub fn interleaved(repeats: usize, mut measure: impl FnMut(Side) -> f64) -> Self {
        let mut samples = Self::default();
        for _ in 0..repeats {
            samples.baseline.push(measure(Side::Baseline));
            samples.ours.push(measure(Side::Ours));
            samples.control.push(measure(Side::Baseline));
        }
        samples
    }

    /// One measurement against a fixed quantity.
    pub fn single(ours: f64, baseline: f64) -> Self {
        Self { ours: vec![ours], baseline: vec![baseline], control: Vec::new() }
    }

    /// Hands the samples to the driver, as a line of standard output.
    pub fn report(&self, name: &str) {
        println!("{}", serde_json::to_string(&(name, self)).expect("plain data"));
    }
}

/// The middle value, if there are any.
pub fn median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    Some((sorted.get(values.len() / 2)? + sorted[(values.len() - 1) / 2]) / 2.0)
}

/// The seconds that `work` takes.
pub fn time<T>(work: impl FnOnce() -> T) -> f64 {
    let start = std::time::Instant::now();
    let result = work();
    let seconds = start.elapsed().as_secs_f64();
    drop(result);
    seconds
}

/// A fixed amount of arithmetic for each round.
pub fn compute(rounds: u64) {
    std::hint::black_box((0..rounds).fold(std::hint::black_box(0.3f64), |x, _| 3.7 * x * (1.0 - x)));
}
