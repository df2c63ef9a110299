//! A program of a job: what its ranks run, where, and with which variables.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::error::Refusal;
use crate::plan::Variable;
use crate::shim::Duties;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Program {
    /// What reports call it.
    pub name: String,
    /// The executable and its arguments, as typed. They never pass through the MPI launcher or a shell.
    pub command: Vec<OsString>,
    pub directory: OsString,
    /// Changes to fatnode's own environment.
    pub variables: Vec<Variable>,
    pub input: Input,
    /// The path of its logs, without their extensions. If it has none, it writes to fatnode's own output.
    pub logs: Option<OsString>,
    pub shim: Duties,
    /// Which of its files to offload, if any.
    pub files: Option<Files>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Files {
    /// The patterns as they were typed.
    pub typed: Vec<String>,
    pub settings: fatnode_offload_files::Settings,
}

/// The standard input of a program's first rank.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Input {
    #[default]
    Nothing,
    /// fatnode's own. MPI launchers pass it to the first rank of a job only.
    Inherited,
    /// A file, which a relative path finds in the program's directory.
    File(OsString),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stream {
    Out,
    Err,
}

impl Stream {
    pub const BOTH: [Self; 2] = [Self::Out, Self::Err];

    /// The log whose path begins with `stem`.
    pub fn log(self, stem: impl Into<OsString>) -> PathBuf {
        let mut path = stem.into();
        path.push(if self == Self::Out { ".out" } else { ".err" });
        path.into()
    }
}

impl Program {
    /// `command` in this process's directory and environment, with `changes` to the latter.
    pub fn new(command: &[OsString], changes: Vec<Variable>) -> Result<Self> {
        Ok(Self {
            name: Path::new(&command[0]).file_name().unwrap_or_default().to_string_lossy().into_owned(),
            command: command.to_vec(),
            directory: env::current_dir().context("the current directory is gone; change to another")?.into(),
            variables: changes,
            input: Input::Inherited,
            logs: None,
            shim: Duties::default(),
            files: None,
        })
    }

    pub fn log(&self, stream: Stream) -> Option<PathBuf> {
        self.logs.as_ref().map(|stem| stream.log(stem))
    }

    /// The executable, found as a shell finds it.
    pub fn locate(&self) -> Result<PathBuf, Refusal> {
        let typed = Path::new(&self.command[0]);
        let path = Variable::apply_all(env::var_os("PATH").map(|path| ("PATH".into(), path)), &self.variables)
            .remove(OsStr::new("PATH"));
        which::which_in(typed, path, &self.directory).map_err(|_| {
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
