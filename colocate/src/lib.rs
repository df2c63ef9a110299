//! Whether co-location pays. Pure functions over plain data: nothing here starts a program or needs MPI.
//!
//! A [`Design`] lists the [`Run`]s of a study. Their [`Timing`]s become [`Findings`], from which follows a
//! [`Recommendation`]. [`Efficiency`] and the [`fit`]s characterise a single program.

#![forbid(unsafe_code)]

mod efficiency;
mod estimate;
mod findings;
pub mod fit;
mod recommendation;
mod schedule;

pub use efficiency::{Efficiency, RankTime};
pub use estimate::{Effect, Estimate};
pub use findings::{Alone, Findings, Pair, Timing, Timings, Trial};
pub use recommendation::{MAX_PROGRAMS, Recommendation};
pub use schedule::{Design, Pairing, Run, Setup, Subject};

#[cfg(test)]
mod testing;
