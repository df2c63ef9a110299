//! The command that starts the agents. Its length does not depend on the size of the job.

use std::ffi::OsString;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::process::Command;
use std::{env, process};

use anyhow::{Context, Result};
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::{Kind, Mpiexec, Step};
use crate::link::Contact;
use crate::plan::Spread;

/// An allocation's shape, which `srun` would take for the step's.
const SLURM_SHAPE: [&str; 7] = [
    "SLURM_NTASKS_PER_NODE",
    "SLURM_NTASKS_PER_SOCKET",
    "SLURM_NTASKS_PER_CORE",
    "SLURM_CPUS_PER_TASK",
    "SRUN_CPUS_PER_TASK",
    "SLURM_TRES_PER_TASK",
    "SLURM_EXACT",
];

pub struct Invocation {
    pub command: Command,
    /// The text of the host file that the command names, if it names one.
    pub host_file: Option<String>,
    /// Holds that file in memory, so that not even a killed launcher leaves it behind.
    _storage: File,
}

impl Mpiexec {
    /// Starts so many agents on each host of `spread`. Unless `name_hosts`, that is just this node.
    pub fn invocation(&self, spread: &Spread, name_hosts: bool) -> Result<Invocation> {
        let mut storage = File::from(memfd_create("fatnode-hosts", MFdFlags::MFD_CLOEXEC)?);
        let host_file = name_hosts.then(|| self.host_file(spread));
        storage.write_all(host_file.as_deref().unwrap_or_default().as_bytes())?;
        let path = name_hosts.then(|| format!("/proc/{}/fd/{}", process::id(), storage.as_raw_fd()));

        // To `srun`, a `:` would mean a heterogeneous job. Its host file alone orders the ranks.
        let parts = if self.kind == Kind::Srun { std::slice::from_ref(&spread.hosts) } else { &spread.parts };
        let agent: OsString = env::current_exe().context("cannot find fatnode's own executable")?.into();
        let mut command = Command::new(&self.command);
        if self.kind == Kind::OpenMpi && self.step != Step::Whole {
            give_own_session_directory(&mut command);
        }
        for (position, part) in parts.iter().enumerate() {
            command.args((position > 0).then_some(":"));
            command.arg("-n").arg(part.iter().map(|(_, ranks)| ranks).sum::<usize>().to_string());
            if position == 0 {
                match self.kind {
                    Kind::OpenMpi => for_open_mpi(&mut command, path.as_deref(), parts.len() > 1),
                    Kind::Hydra => for_hydra(&mut command, path.as_deref()),
                    Kind::Srun => for_srun(&mut command, path.as_deref(), self.step),
                }
                command.args(&self.options);
            }
            if self.kind == Kind::OpenMpi {
                export_for_open_mpi(&mut command, name_hosts);
            }
            command.arg(&agent).arg("agent");
        }
        Ok(Invocation { command, host_file, _storage: storage })
    }

    fn host_file(&self, spread: &Spread) -> String {
        let lines = |(host, ranks): &(String, usize)| match self.kind {
            Kind::OpenMpi if spread.parts.len() == 1 => format!("{host} slots={ranks}\n"),
            Kind::Hydra => format!("{host}:{ranks}\n"),
            Kind::OpenMpi | Kind::Srun => format!("{host}\n").repeat(*ranks),
        };
        spread.parts.iter().flatten().map(lines).collect()
    }
}

/// If `by_line`, the host file has a line for each rank.
fn for_open_mpi(command: &mut Command, host_file: Option<&str>, by_line: bool) {
    // The plan has counted the cores already, and the agents pin.
    command.args(["--oversubscribe", "--bind-to", "none"]);
    let Some(path) = host_file else { return };
    let mapping = if by_line { ["seq", "--default-hostfile"] } else { ["slot", "--hostfile"] };
    command.arg("--map-by").args(mapping).arg(path);
    // Otherwise Open MPI 4 widens the agents' affinity to the whole node.
    command.env("OMPI_MCA_rtc", "^hwloc");
}

/// Launches of Open MPI 4 that run side by side share one, which each tries to make and to remove.
fn give_own_session_directory(command: &mut Command) {
    let base = env::var_os("OMPI_MCA_orte_tmpdir_base").map_or_else(env::temp_dir, PathBuf::from);
    let name = format!("ompi.{:016x}", RandomState::new().hash_one(process::id()));
    command.env("OMPI_MCA_orte_top_session_dir", base.join(name));
}

/// What the agents need. It holds for one part of the command line.
fn export_for_open_mpi(command: &mut Command, to_other_hosts: bool) {
    let paths = ["PATH", "LD_LIBRARY_PATH"].into_iter().filter(|name| to_other_hosts && env::var_os(name).is_some());
    command.args([Contact::VARIABLE].into_iter().chain(paths).flat_map(|name| ["-x", name]));
}

fn for_hydra(command: &mut Command, host_file: Option<&str>) {
    command.env("I_MPI_PIN", "off").env_remove("HYDRA_BINDING");
    if let Some(path) = host_file {
        command.args(["-machinefile", path]).env("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", "off");
    }
}

fn for_srun(command: &mut Command, host_file: Option<&str>, step: Step) {
    command.args(step.options()).args(["--cpu-bind=none", "--wait=0", "--input=0", "--export=ALL"]);
    for name in SLURM_SHAPE.into_iter().filter(|name| env::var_os(name).is_some()) {
        command.env_remove(name);
    }
    match host_file {
        Some(path) => command.arg("--distribution=arbitrary").env("SLURM_HOSTFILE", path),
        None => command.arg("--nodes=1"),
    };
}
