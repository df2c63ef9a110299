//! The command line.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::{Parser, ValueEnum, value_parser};

/// Solves the heat equation on a square grid.
#[derive(Parser)]
#[command(name = "heat")]
pub struct Options {
    /// Cells along each side of the grid.
    #[arg(long, default_value_t = 1024, value_parser = RangedU64ValueParser::<usize>::new().range(1..=1 << 24))]
    pub size: usize,
    /// Time steps, counted from 1.
    #[arg(long, default_value_t = 100)]
    pub steps: u64,
    /// Who writes the files.
    #[arg(long, value_enum, default_value_t = Output::Offload, ignore_case = true)]
    pub output: Output,
    /// Write the grid after every so many steps.
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u64).range(1..))]
    pub output_every: u64,
    /// The files' format.
    #[arg(long, default_value = "npy", value_parser = ["npy"], ignore_case = true)]
    format: String,
    /// Where the files go. It is created if need be.
    #[arg(long, default_value = "heat-output")]
    pub dir: PathBuf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Output {
    /// Nobody.
    None,
    /// The ranks, which compute nothing meanwhile.
    Inline,
    /// Servers.
    Offload,
}
