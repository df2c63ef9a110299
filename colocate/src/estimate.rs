//! A figure from repeated measurements, and what can honestly be concluded from it.

use std::fmt;

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// Repeats that follow each other share some errors, so their spread cannot vouch for a difference below this.
const RESOLUTION: f64 = 0.02;

/// The mean of some repeats.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// Half the width of the mean's 95% confidence interval. A single repeat has none.
    pub spread: Option<f64>,
}

/// How a ratio compares with 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Measurably above.
    Gain,
    /// Measurably below.
    Loss,
    /// The difference is within the spread, or too small to trust.
    NoMeasurableDifference,
    /// There is no spread to judge by.
    Unknown,
}

impl Estimate {
    /// From at least one sample.
    pub fn of(samples: &[f64]) -> Self {
        let count = samples.len() as f64;
        let student = StudentsT::new(0.0, 1.0, count - 1.0).ok();
        let spread = student.map(|student| student.inverse_cdf(0.975) * samples.std_dev() / count.sqrt());
        Self { mean: samples.mean(), spread }
    }

    /// How it compares with 1.
    pub fn effect(self) -> Effect {
        match self.spread {
            None => Effect::Unknown,
            Some(spread) if (self.mean - 1.0).abs() <= spread.max(RESOLUTION) => Effect::NoMeasurableDifference,
            Some(_) if self.mean > 1.0 => Effect::Gain,
            Some(_) => Effect::Loss,
        }
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2}", self.mean)?;
        self.spread.map_or(Ok(()), |spread| write!(f, " ± {spread:.2}"))
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gain => "gain",
            Self::Loss => "loss",
            Self::NoMeasurableDifference => "no measurable difference",
            Self::Unknown => "spread unknown",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    #[test]
    fn the_spread_follows_the_printed_table_of_students_t() {
        // Both sets have a standard error of 1.
        assert_close(Estimate::of(&[4.0, 6.0]).spread.unwrap(), 12.706205);
        assert_close(Estimate::of(&[3.0, 3.0, 5.0, 7.0, 7.0]).spread.unwrap() * 1.25_f64.sqrt(), 2.776445);
        assert_eq!(Estimate::of(&[5.0]), Estimate { mean: 5.0, spread: None });
    }

    #[test]
    fn only_a_difference_beyond_the_noise_counts() {
        let effect = |samples: &[f64]| Estimate::of(samples).effect();
        assert_eq!(effect(&[1.19, 1.2, 1.21]), Effect::Gain);
        assert_eq!(effect(&[0.89, 0.9, 0.91]), Effect::Loss);
        assert_eq!(effect(&[1.05, 1.2, 1.35]), Effect::NoMeasurableDifference);
        assert_eq!(effect(&[1.01, 1.01, 1.01]), Effect::NoMeasurableDifference);
        assert_eq!(effect(&[1.9]), Effect::Unknown);
    }
}
