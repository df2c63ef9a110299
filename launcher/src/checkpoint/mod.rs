//! `fatnode checkpoint`, and what `fatnode run` does for programs that have checkpoints.

mod errand;
mod interval;
mod listing;
mod options;
mod rescue;
mod restart;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::{Args, Subcommand};
use fatnode_node::checkpoint::Origin;
use fatnode_offload_services::checkpoint::tools;
use fatnode_offload_services::output::{Existing, Target};

pub use options::Resilience;
pub use restart::{STOPPED_EARLY, persevere};

use crate::cli::Format;
use crate::report::say;

#[derive(Subcommand)]
pub enum Tool {
    /// Show the checkpoints in a shared directory
    List(Listing),
    /// Check every byte of them, and fail on any damage
    Verify(Listing),
    /// Write a checkpoint's regions to .npy files, or to HDF5
    Export(Export),
    /// Collect node-local checkpoints into the shared directory after a crash
    Rescue(Box<rescue::Options>),
    /// What `rescue` runs on each node
    #[command(hide = true)]
    Collect { directory: PathBuf, local_dir: PathBuf },
    /// And after that
    #[command(hide = true)]
    Vacate { directory: PathBuf, local_dir: PathBuf },
    /// Work out how often to checkpoint
    Interval(interval::Options),
}

#[derive(Args)]
pub struct Listing {
    /// The shared checkpoint directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
pub struct Export {
    /// The shared checkpoint directory, and the step if not the newest
    #[arg(value_name = "DIR[:STEP]")]
    origin: Origin,
    /// An HDF5 file if it ends in .h5, .hdf5 or .nc, and otherwise a directory for NAME.npy
    #[arg(value_name = "TO", default_value = ".")]
    to: PathBuf,
    /// Only this region; may be repeated
    #[arg(long, value_name = "NAME")]
    region: Vec<String>,
    /// Replace files that are there
    #[arg(long)]
    overwrite: bool,
}

impl Tool {
    /// Returns the exit status.
    pub fn run(&self) -> Result<u8> {
        match self {
            Self::List(Listing { directory, format }) => {
                listing::show(&tools::list(directory).map_err(plain)?, format.json).map(|_| 0)
            }
            Self::Verify(Listing { directory, format }) => {
                listing::show(&tools::verify(directory).map_err(plain)?, format.json).map(|is_sound| (!is_sound).into())
            }
            Self::Export(export) => export.run().map(|()| 0),
            Self::Rescue(options) => options.run(),
            Self::Collect { directory, local_dir } => {
                tools::collect(directory, local_dir).map_err(plain)?.iter().for_each(say);
                Ok(0)
            }
            Self::Vacate { directory, local_dir } => tools::vacate(directory, local_dir).map(|()| 0).map_err(plain),
            Self::Interval(options) => options.run().map(|()| 0),
        }
    }
}

impl Export {
    fn run(&self) -> Result<()> {
        // It has every part open.
        fatnode_node::descriptors::allow_many();
        let extension = self.to.extension().unwrap_or_default().to_ascii_lowercase();
        let is_hdf5 = ["h5", "hdf5", "nc"].iter().any(|known| extension == *known);
        let directory = if is_hdf5 { self.to.parent().unwrap_or(&self.to) } else { &self.to };
        std::fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))?;
        let target = if is_hdf5 { Target::hdf5(&self.to) } else { Target::npy(&self.to) };
        let target = target.existing(if self.overwrite { Existing::Replace } else { Existing::Refuse });
        let step = tools::export(&self.origin.directory, self.origin.step, &self.region, &target).map_err(plain)?;
        say(format_args!("exported step {step} to {}", self.to.display()));
        Ok(())
    }
}

fn plain(error: Box<dyn std::error::Error + Send + Sync>) -> anyhow::Error {
    anyhow!(error)
}
