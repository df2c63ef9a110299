//! The progress engine for programs that link it, and the measurement of what it gains.

mod exchange;
mod guard;
mod matrix;
mod measure;
mod metric;
mod pattern;
mod stopwatch;
pub mod survey;
mod window;

pub use guard::{Moving, Progress, ProgressError};
pub use measure::{Measurement, measure_overlap};
pub use metric::Overlap;
pub use pattern::Pattern;
