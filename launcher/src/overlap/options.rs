//! The command line of `fatnode overlap`.

use std::fmt;

use clap::{Args, ValueEnum};
use fatnode_node::size;
use fatnode_progress_overlap::Pattern;
use fatnode_progress_overlap::survey::{Case, Survey};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::cli::Launch;
use crate::plan::positive;

const SIZES: [u64; 6] = [8, 1 << 10, 64 << 10, 1 << 20, 8 << 20, 64 << 20];
const MAX_SIZES: usize = 100;

#[derive(Args)]
pub struct Options {
    /// Ranks [default: one on each host, and at least two]
    #[arg(short = 'n', long, value_parser = at_least_two)]
    pub ranks: Option<usize>,
    /// chain, halo, ialltoall, iallreduce, ibcast or rma [default: all]
    #[arg(long = "pattern", value_name = "P", value_delimiter = ',')]
    patterns: Vec<Pattern>,
    /// The size of each message [default: from 8 B to 64 MiB, as far as a minute allows]
    #[arg(long, value_name = "SIZE,...", value_delimiter = ',', value_parser = message_size)]
    sizes: Vec<u64>,
    /// The engines to compare; `off` is always measured [default: all that this MPI has]
    #[arg(long = "engine", value_name = "E", value_delimiter = ',', ignore_case = true)]
    pub engines: Vec<Engine>,
    /// How often to time each case [default: 3 to 31 times, by its length]
    #[arg(long, value_name = "K", value_parser = positive)]
    repeats: Option<usize>,
    /// Allow more ranks than cores
    #[arg(long)]
    pub oversubscribe: bool,
    #[command(flatten)]
    pub launch: Launch,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    Off,
    Fatnode,
    /// The MPI's own progress thread
    Native,
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().expect("none is hidden").get_name())
    }
}

impl Options {
    /// The survey of the first run, which calibrates.
    pub fn survey(&self) -> Result<Survey, String> {
        let patterns = if self.patterns.is_empty() { &Pattern::ALL[..] } else { &self.patterns };
        let sizes = if self.sizes.is_empty() { &SIZES[..] } else { &self.sizes }.iter().sorted().dedup().collect_vec();
        if sizes.len() > MAX_SIZES {
            return Err(format!("--sizes takes at most {MAX_SIZES} sizes"));
        }
        let cases = patterns.iter().unique().cartesian_product(sizes).map(|(&pattern, &bytes)| Case {
            pattern,
            bytes,
            work: None,
        });
        Ok(Survey { cases: cases.collect(), repeats: self.repeats, may_skip: self.sizes.is_empty() })
    }
}

fn at_least_two(text: &str) -> Result<usize, &'static str> {
    positive(text).ok().filter(|&ranks| ranks > 1).ok_or("communication takes at least 2 ranks")
}

fn message_size(text: &str) -> Result<u64, String> {
    let is_possible = |bytes: &u64| bytes.is_multiple_of(8) && (8..=1 << 30).contains(bytes);
    Some(size::parse(text)?).filter(is_possible).ok_or("expected a multiple of 8 bytes, from 8 B to 1 GiB".to_owned())
}
