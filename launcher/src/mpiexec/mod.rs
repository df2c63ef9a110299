//! The site's own MPI launcher, which starts the agents.

mod invocation;
mod linkage;
mod step;

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;

pub use invocation::Invocation;
pub use linkage::{is_mpi_library, is_static_mpi_program};
pub use step::Step;

use crate::error::usage;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    OpenMpi,
    /// The launcher of MPICH, Intel MPI and MVAPICH.
    Hydra,
    Srun,
}

#[derive(Debug, Clone)]
pub struct Mpiexec {
    pub command: PathBuf,
    pub kind: Kind,
    /// The user's own options.
    pub options: Vec<String>,
    pub step: Step,
}

impl Mpiexec {
    /// The `chosen` launcher or the default one, with `options` as they were typed.
    pub fn find(chosen: Option<&Path>, options: &[String]) -> Result<Self> {
        let command = chosen.map_or_else(default, Path::to_owned);
        let split = |text: &String| {
            shell_words::split(text).map_err(|_| usage(format!("--launcher-args {text:?}: close the quote")))
        };
        let options = options.iter().map(split).collect::<Result<Vec<_>>>()?.concat();
        Ok(Self { kind: identify(&command)?, command, options, step: Step::Whole })
    }

    /// Whether it starts processes through Slurm, which holds a step back until there is room.
    pub fn may_queue(&self) -> bool {
        self.kind == Kind::Srun || std::env::var_os("SLURM_JOB_ID").is_some()
    }

    /// The variable in which it tells each process its rank.
    pub fn rank_variable(&self) -> &'static str {
        match self.kind {
            Kind::OpenMpi => "OMPI_COMM_WORLD_RANK",
            Kind::Hydra => "PMI_RANK",
            Kind::Srun => "SLURM_PROCID",
        }
    }
}

/// An MPI's own launcher always suits its programs, also under Slurm. `srun` does only with the right
/// plugin, and otherwise makes each rank a world of its own; so it is used where it is set up, or all there is.
fn default() -> PathBuf {
    let compiler = option_env!("MPICC").unwrap_or("mpicc");
    let sibling = compiler.rsplit_once("mpicc").or_else(|| compiler.rsplit_once("mpiicc"));
    let own = sibling.map_or("mpiexec".to_owned(), |(directory, suffix)| format!("{directory}mpiexec{suffix}"));
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let prefers_srun = is_set("SLURM_JOB_ID") && (is_set("SLURM_MPI_TYPE") || which::which(&own).is_err());
    if prefers_srun { "srun".into() } else { own.into() }
}

fn identify(command: &Path) -> Result<Kind> {
    let shown = command.display();
    if command.ends_with("srun") {
        return Ok(Kind::Srun);
    }
    let Ok(path) = which::which(command) else {
        return Err(usage(format!(
            "MPI launcher `{shown}` not found; load your MPI's module, or name one with --launcher"
        )));
    };
    // Following the links is quicker than asking.
    let target = path.canonicalize()?;
    let kind = match target.file_name().and_then(|name| name.to_str()) {
        Some("orterun") => Some(Kind::OpenMpi),
        Some("mpiexec.hydra") => Some(Kind::Hydra),
        _ => kind_by_version(&version(command)),
    };
    kind.ok_or_else(|| {
        usage(format!("`{shown}` is not the launcher of Open MPI, MPICH, Intel MPI or Slurm; name one with --launcher"))
    })
}

/// What `command --version` prints.
pub fn version(command: &Path) -> String {
    let output = Command::new(command).arg("--version").stdin(Stdio::null()).output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

fn kind_by_version(version: &str) -> Option<Kind> {
    let marks = [
        ("Open MPI", Kind::OpenMpi),
        ("OpenRTE", Kind::OpenMpi),
        ("HYDRA", Kind::Hydra),
        ("Intel(R) MPI", Kind::Hydra),
        ("slurm", Kind::Srun),
    ];
    marks.into_iter().find(|(mark, _)| version.contains(mark)).map(|(_, kind)| kind)
}
