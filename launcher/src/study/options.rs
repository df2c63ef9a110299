//! The options that only a study has.

use clap::Args;
use globset::Glob;

use super::pattern::{Gauge, Pattern};
use super::template::link_pattern;
use crate::error::usage;
use crate::probes;

const MAX_REPEATS: usize = 1000;

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Study")]
pub struct StudyOptions {
    /// Measure whether co-location pays: time each program alone, then each pair. With no programs, study the probes
    #[arg(long)]
    pub study: bool,
    /// How often a study measures everything [default: 3]
    #[arg(long, value_name = "K", value_parser = repeats, allow_negative_numbers = true)]
    pub repeats: Option<usize>,
    /// In a study of the probes, their work for each rank; one unit takes about a second [default: 1]
    #[arg(long, value_name = "UNITS", value_parser = probes::units)]
    pub probe_work: Option<f64>,
}

/// How a study treats one program. Other jobs ignore it, so one description serves both.
#[derive(Debug, Clone, Default, Args)]
pub struct Treatment {
    /// In a study, never change its number of ranks
    #[arg(long)]
    pub fixed_ranks: bool,
    /// In a study, take its time from its output, as in 'Loop time of (\S+)' [default: wall time]
    #[arg(long, value_name = "REGEX", value_parser = Pattern::parse, allow_hyphen_values = true)]
    pub time_pattern: Option<Pattern>,
    /// The same for a figure of which more is better, as in 'Performance: +(\S+)'
    #[arg(long, value_name = "REGEX", value_parser = Pattern::parse, allow_hyphen_values = true, conflicts_with = "time_pattern")]
    pub rate_pattern: Option<Pattern>,
    /// In a study, link these large inputs into each copy of --dir; the program must not write to them
    #[arg(long, value_name = "GLOB", value_parser = link_pattern)]
    pub link: Vec<Glob>,
}

impl StudyOptions {
    pub fn refuse_without_study(&self) -> anyhow::Result<()> {
        match self.repeats.map(|_| "--repeats").or(self.probe_work.map(|_| "--probe-work")) {
            Some(option) => Err(usage(format!("{option} is an option of a study; add --study, or drop it"))),
            None => Ok(()),
        }
    }
}

impl Treatment {
    pub fn gauge(&self) -> Gauge {
        self.time_pattern.clone().map(Gauge::Time).or(self.rate_pattern.clone().map(Gauge::Rate)).unwrap_or_default()
    }
}

fn repeats(text: &str) -> Result<usize, String> {
    let count = text.trim().parse().ok().filter(|count| (1..=MAX_REPEATS).contains(count));
    count.ok_or(format!("expected a whole number from 1 to {MAX_REPEATS}"))
}
