//! The command line.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::{Parser, ValueEnum, value_parser};

/// Solves the heat equation on a square grid.
#[derive(Parser)]
#[command(name = "heat", args_override_self = true)]
pub struct Options {
    /// Cells along each side of the grid.
    #[arg(long, default_value_t = 1024, value_parser = RangedU64ValueParser::<usize>::new().range(1..=1 << 24))]
    pub size: usize,
    /// Time steps, counted from 1.
    #[arg(long, default_value_t = 100)]
    pub steps: u64,
    /// Whether files are written, and whether the ranks wait for that.
    #[arg(long, value_enum, default_value_t = Writing::Offload, ignore_case = true)]
    pub output: Writing,
    /// Write the grid after every so many steps.
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u64).range(1..))]
    pub output_every: u64,
    /// The files' format.
    #[arg(long, value_enum, default_value_t = Format::Npy, ignore_case = true)]
    pub format: Format,
    /// Save to DIR/checkpoints after every so many steps, or with `auto` when it is due, and resume from there.
    #[arg(long, value_name = "K", default_value = "0", hide_default_value = true, value_parser = saving)]
    pub checkpoint_every: Saving,
    /// Replace the files of an earlier run, unless it can be resumed.
    #[arg(long)]
    pub overwrite: bool,
    /// Where the files go. It is created if need be.
    #[arg(long, default_value = "heat-output")]
    pub dir: PathBuf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Writing {
    /// No files.
    None,
    /// The ranks wait until each step is on disk.
    Inline,
    /// The ranks compute on.
    Offload,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// A file `temperature-STEP.npy` for each step.
    Npy,
    /// One file `heat.h5`, which is also NetCDF-4.
    Hdf5,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Saving {
    Never,
    Every(u64),
    WhenDue,
}

fn saving(text: &str) -> Result<Saving, &'static str> {
    match text.trim().parse() {
        Ok(0) => Ok(Saving::Never),
        Ok(steps) => Ok(Saving::Every(steps)),
        Err(_) if text.trim().eq_ignore_ascii_case("auto") => Ok(Saving::WhenDue),
        Err(_) => Err("expected a number of steps, or auto"),
    }
}
