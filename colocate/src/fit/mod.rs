//! Models of a program's time, fitted by least squares.

mod least_squares;

use serde::Serialize;

use least_squares::Solution;

/// A fitted number.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Fitted {
    /// The best value.
    pub value: f64,
    /// Its standard error. Two points have none, because any model with two terms passes through both.
    pub error: Option<f64>,
}

/// The points cannot tell the model's two terms apart.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Underdetermined(&'static str);

/// A machine's speeds, each in a unit that is the same for all machines.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Machine {
    /// Of its cores.
    pub clock: f64,
    /// Of its memory.
    pub memory_speed: f64,
}

/// Compute time = A/clock + B/memory speed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Speeds {
    /// A.
    pub a: Fitted,
    /// B.
    pub b: Fitted,
    /// The second term's part of the time, over all machines.
    pub memory_share: f64,
    /// The root mean square of the model's relative errors, if there are more than two points.
    pub misfit: Option<f64>,
}

/// Amdahl's law: time = serial + parallel/ranks.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Amdahl {
    /// The time that more ranks do not shorten.
    pub serial_s: Fitted,
    /// The time that they share.
    pub parallel_s: Fitted,
    /// The serial part of the time with one rank. Outside 0 to 1, the law does not describe the program.
    pub serial_fraction: Fitted,
    /// As in [`Speeds`].
    pub misfit: Option<f64>,
}

impl Speeds {
    /// From compute times on several machines.
    pub fn fit(times: &[(Machine, f64)]) -> Result<Self, Underdetermined> {
        let terms = |machine: &Machine| [machine.clock.recip(), machine.memory_speed.recip()];
        let points: Vec<_> = times.iter().map(|(machine, time)| (terms(machine), *time)).collect();
        let solution = Solution::of(&points)
            .ok_or(Underdetermined("it takes machines that differ in the ratio of clock to memory speed"))?;
        let [a, b] = solution.coefficients();
        let sum = |term: usize| points.iter().map(|(terms, _)| terms[term]).sum::<f64>();
        let memory_share = b.value * sum(1) / (a.value * sum(0) + b.value * sum(1));
        Ok(Self { a, b, memory_share, misfit: solution.misfit })
    }
}

impl Amdahl {
    /// From times with several rank counts.
    pub fn fit(times: &[(usize, f64)]) -> Result<Self, Underdetermined> {
        let points: Vec<_> = times.iter().map(|&(ranks, time)| ([1.0, (ranks as f64).recip()], time)).collect();
        let solution = Solution::of(&points).ok_or(Underdetermined("it takes clearly different rank counts"))?;
        let [serial_s, parallel_s] = solution.coefficients();
        let whole = serial_s.value + parallel_s.value;
        let gradient = [parallel_s.value, -serial_s.value].map(|term| term / whole.powi(2));
        let serial_fraction = Fitted { value: serial_s.value / whole, error: solution.error_along(gradient) };
        Ok(Self { serial_s, parallel_s, serial_fraction, misfit: solution.misfit })
    }
}

#[cfg(test)]
mod tests;
