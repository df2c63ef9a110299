//! `fatnode report`: makes the reports of earlier results again, and fits models to their times.

mod fits;
mod speed;
mod tables;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use fatnode_colocate::fit::Machine;
use itertools::Itertools;

use super::html::{self, Page, Section, Tone};
use super::saved::Saved;
use super::table::{self, Table};
use super::{FORMAT, counted, files, print, print_json, say};
use crate::cli::Format;
use crate::error::usage;
use fits::{Fits, Observation};
use speed::Speed;

#[derive(Args)]
pub struct Comparison {
    /// Directories that --out has written
    #[arg(value_name = "DIR", required = true)]
    directories: Vec<PathBuf>,
    /// The clock speed of each DIR's machine, in order, such as 2.0GHz,2.6GHz
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = speed::clock, requires = "memory_speed")]
    clock: Vec<Speed>,
    /// The memory speed of each DIR's machine, in order, such as 3200,4800 or 205GB/s,460GB/s
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = speed::memory, requires = "clock")]
    memory_speed: Vec<Speed>,
    /// Write the comparison into this directory, as HTML and CSV
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

impl Comparison {
    pub fn run(&self) -> Result<()> {
        let mut observations = Vec::new();
        let mut paragraphs = Vec::new();
        for (typed, machine) in self.directories.iter().zip(self.machines()?) {
            let directory = typed.parent().filter(|_| typed.ends_with("result.json")).unwrap_or(typed);
            let saved = Saved::read(directory)?;
            // Somebody else's results can still be compared.
            files::write_reports(directory, &saved).unwrap_or_else(|error| say(format_args!("{error:#}")));
            observations.extend(Observation::all_in(&saved, directory, machine));
            if self.directories.len() == 1 {
                paragraphs.extend(table::texts(&super::tables::all(&saved)));
            }
            paragraphs.push(format!("{}: {}", directory.join(files::PAGE).display(), html::verdict(&saved)));
        }
        let fits = Fits::of(observations);
        let tables = tables::all(&fits);
        if let Some(out) = &self.out {
            self.write(out, &fits, &tables)?;
        }
        if self.format.json {
            return print_json(&WithFormat { format: FORMAT, fits: &fits });
        }
        if self.directories.len() > 1 || !fits.amdahl.is_empty() || !fits.unfitted.is_empty() {
            paragraphs = vec![paragraphs.join(if self.directories.len() > 1 { "\n" } else { "\n\n" })];
            paragraphs.extend(table::texts(&tables).chain([fits.sentence()]).chain(fits.unfitted.clone()));
        }
        print(&paragraphs.join("\n\n"))
    }

    fn machines(&self) -> Result<Vec<Option<Machine>>> {
        let count = self.directories.len();
        if self.clock.is_empty() {
            return Ok(vec![None; count]);
        }
        let clocks = speed::one_each("--clock", &self.clock, count)?;
        let memory_speeds = speed::one_each("--memory-speed", &self.memory_speed, count)?;
        let machine = |(clock, memory_speed)| Some(Machine { clock, memory_speed });
        Ok(clocks.into_iter().zip(memory_speeds).map(machine).collect_vec())
    }

    fn write(&self, out: &Path, fits: &Fits, tables: &[Table]) -> Result<()> {
        let refuse = |why: String| usage(format!("--out {}: {why}; name another directory", out.display()));
        if out.join("result.json").exists() {
            return Err(refuse("it holds a result, whose report would be replaced".to_owned()));
        }
        fs::create_dir_all(out).map_err(|error| refuse(error.to_string()))?;
        let page = Page {
            title: "Comparison",
            tone: Tone::Neutral,
            verdict: fits.sentence(),
            details: fits.unfitted.clone(),
            facts: vec![counted(self.directories.len(), "result")],
            sections: Section::of_tables(tables)?,
        };
        files::write(out, &page, tables)
    }
}

#[derive(serde::Serialize)]
struct WithFormat<'a> {
    format: u32,
    #[serde(flatten)]
    fits: &'a Fits,
}
