//! From the command line or a job file to a [`Colocation`].

mod file;
mod flags;
mod keys;
mod members;
mod options;
mod parameters;
mod placeholders;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use options::{Colocate, JobOptions, ProgramOptions};

use super::Colocation;
use crate::error::usage;
use parameters::Parameters;

/// What the user has asked for, in either form.
pub struct Request {
    pub options: JobOptions,
    pub entries: Vec<Entry>,
    /// What relative paths start from: the job file's directory, or the current one.
    pub base: PathBuf,
    /// The directory for logs and results.
    pub out: PathBuf,
}

/// A program, or an ensemble of it.
pub struct Entry {
    pub options: ProgramOptions,
    /// Never empty.
    pub command: Vec<OsString>,
    parameters: Option<Parameters>,
    /// Where it was asked for, to begin a message with.
    origin: String,
}

impl Request {
    pub fn read(typed: &Colocate) -> Result<Self> {
        let here = std::env::current_dir().context("the current directory is gone; change to another")?;
        let is_job_file =
            |word: &&Path| word.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        let (options, entries, base, stem) = match typed.words.first().map(Path::new).filter(is_job_file) {
            Some(path) => {
                let (options, entries) = file::read(path, &flags::around_job_file(typed)?)?;
                (options, entries, here.join(path.parent().unwrap_or(path)), path.with_extension(""))
            }
            None => (typed.job.clone(), flags::entries(typed)?, here, "fatnode".into()),
        };
        let out = options.launch.out.clone().unwrap_or_else(|| {
            let mut name = stem.into_os_string();
            name.push("-out");
            name.into()
        });
        Ok(Self { options, entries, base: base.components().collect(), out })
    }

    pub fn is_ensemble(&self) -> bool {
        self.entries.iter().any(Entry::is_ensemble)
    }

    /// The job, with a program for each member of an ensemble.
    pub fn job(&self) -> Result<Colocation> {
        if self.entries.is_empty() {
            return Err(usage("no program is named; write -n RANKS PROGRAM : -n RANKS PROGRAM, or name a JOB.toml"));
        }
        let (layout, profile) = (self.options.layout.unwrap_or_default(), self.options.profile);
        Ok(Colocation { apps: members::all(self)?, layout, mode: self.options.mode(), profile, logs: self.out.clone() })
    }
}

impl Entry {
    fn new(options: ProgramOptions, command: Vec<OsString>, origin: String) -> Result<Self> {
        let parameters = options.parameters.as_deref().map(Parameters::read).transpose()?;
        Ok(Self { options, command, parameters, origin })
    }

    fn is_ensemble(&self) -> bool {
        self.options.count.is_some() || self.parameters.is_some()
    }

    fn refuse(&self, reason: impl std::fmt::Display) -> anyhow::Error {
        usage(format!("{}: {reason}", self.origin))
    }
}
