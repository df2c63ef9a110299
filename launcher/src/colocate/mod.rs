//! Several programs on the same nodes: as one MPI job, or as several side by side.

mod command;
mod ensemble;
mod job;
mod launch;
mod outcome;
mod pool;
mod preview;
pub mod request;
mod run;
mod site;
mod slurm;

pub use command::colocate;
pub use job::{App, Colocation, Mode};
pub use outcome::{AppOutcome, Fate, Outcomes};
pub use run::{check, plan, run, run_contended};
pub use site::Site;
