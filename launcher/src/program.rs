//! A program of a job: what its ranks run, where, and with which variables.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::error::Refusal;
use crate::plan::Variable;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Program {
    /// What reports call it.
    pub name: String,
    /// The executable and its arguments, as typed. They never pass through the MPI launcher or a shell.
    pub command: Vec<OsString>,
    pub directory: OsString,
    pub variables: Vec<Variable>,
}

impl Program {
    /// `command` in this process's directory and environment, with `changes` to the latter.
    pub fn new(command: &[OsString], changes: Vec<Variable>) -> Result<Self> {
        // Open MPI, unlike the others, passes hardly any variables to other hosts.
        let inherited = env::vars_os().map(|(name, value)| Variable::Default(name, value));
        Ok(Self {
            name: Path::new(&command[0]).file_name().unwrap_or_default().to_string_lossy().into_owned(),
            command: command.to_vec(),
            directory: env::current_dir().context("the current directory is gone; change to another")?.into(),
            variables: inherited.chain(changes).collect(),
        })
    }

    /// The executable, found as a shell finds it.
    pub fn locate(&self) -> Result<PathBuf, Refusal> {
        let typed = Path::new(&self.command[0]);
        which::which_in(typed, env::var_os("PATH"), &self.directory).map_err(|_| {
            let (shown, here) = (typed.display(), Path::new(&self.directory).join(typed));
            let (status, message) = match (here.exists() && !typed.as_os_str().is_empty(), typed.components().count()) {
                (false, _) => (127, format!("program `{shown}` not found; check its name, or give its path")),
                (true, 1) if here.is_file() => (127, format!("program `{shown}` is not on the PATH; write ./{shown}")),
                _ => (126, format!("`{shown}` is not an executable file; check the path, or use `chmod +x`")),
            };
            Refusal { status, message }
        })
    }
}

/// The status with which a shell answers this failure to start a program.
pub fn status_for(error: &io::Error) -> u8 {
    if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
}
