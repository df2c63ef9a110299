//! The command that starts the agents. Its length does not depend on the size of the job.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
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
        let host_file = name_hosts.then(|| self.host_file(&spread.parts.concat()));
        storage.write_all(host_file.as_deref().unwrap_or_default().as_bytes())?;
        let path = name_hosts.then(|| format!("/proc/{}/fd/{}", process::id(), storage.as_raw_fd()));

        let mut command = Command::new(&self.command);
        command.arg("-n").arg(spread.hosts.iter().map(|(_, ranks)| ranks).sum::<usize>().to_string());
        match self.kind {
            Kind::OpenMpi => for_open_mpi(&mut command, path),
            Kind::Hydra => for_hydra(&mut command, path),
            Kind::Srun => for_srun(&mut command, path, self.step),
        }
        let agent: OsString = env::current_exe().context("cannot find fatnode's own executable")?.into();
        command.args(&self.options).arg(agent).arg("agent");
        Ok(Invocation { command, host_file, _storage: storage })
    }

    fn host_file(&self, spread: &[(String, usize)]) -> String {
        let lines = |(host, ranks): &(String, usize)| match self.kind {
            Kind::OpenMpi => format!("{host} slots={ranks}\n"),
            Kind::Hydra => format!("{host}:{ranks}\n"),
            Kind::Srun => format!("{host}\n").repeat(*ranks),
        };
        spread.iter().map(lines).collect()
    }
}

fn for_open_mpi(command: &mut Command, host_file: Option<String>) {
    // The plan has counted the cores already, and the agents pin.
    command.args(["--oversubscribe", "--bind-to", "none", "-x", Contact::VARIABLE]);
    let Some(path) = host_file else { return };
    command.args(["--map-by", "slot", "--hostfile", &path]);
    for name in ["PATH", "LD_LIBRARY_PATH"].into_iter().filter(|name| env::var_os(name).is_some()) {
        command.args(["-x", name]);
    }
    // Otherwise Open MPI 4 widens the agents' affinity to the whole node.
    command.env("OMPI_MCA_rtc", "^hwloc");
}

fn for_hydra(command: &mut Command, host_file: Option<String>) {
    command.env("I_MPI_PIN", "off").env_remove("HYDRA_BINDING");
    if let Some(path) = host_file {
        command.args(["-machinefile", &path]).env("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", "off");
    }
}

fn for_srun(command: &mut Command, host_file: Option<String>, step: Step) {
    command.args(step.options()).args(["--cpu-bind=none", "--wait=0", "--input=0", "--export=ALL"]);
    for name in SLURM_SHAPE.into_iter().filter(|name| env::var_os(name).is_some()) {
        command.env_remove(name);
    }
    match host_file {
        Some(path) => command.arg("--distribution=arbitrary").env("SLURM_HOSTFILE", path),
        None => command.arg("--nodes=1"),
    };
}
