//! The variables in which MPI launchers tell a process who it is. Scripts and programs read them too.

use std::env;

use crate::plan::Variable;

const RANK: [&str; 4] = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"];
const SIZE: [&str; 6] =
    ["OMPI_COMM_WORLD_SIZE", "OMPI_UNIVERSE_SIZE", "PMI_SIZE", "SLURM_NTASKS", "SLURM_NPROCS", "SLURM_STEP_NUM_TASKS"];
const LOCAL_RANK: [&str; 3] = ["OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"];
const LOCAL_SIZE: [&str; 2] = ["OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"];

/// How the names begin that a launcher gives to the processes of its own job. Users' settings have others.
const OF_ONE_JOB: [&str; 18] = [
    "OMPI_COMM_WORLD_",
    "OMPI_UNIVERSE_SIZE",
    "OMPI_APP_CTX_",
    "OMPI_MCA_orte_",
    "OMPI_MCA_ess",
    "OMPI_MCA_pmix",
    "OMPI_MCA_initial_wdir",
    "PMIX_RANK",
    "PMIX_ID",
    "PMIX_NAMESPACE",
    "PMIX_SERVER_",
    "PMIX_DSTORE_",
    "PMI_RANK",
    "PMI_SIZE",
    "PMI_FD",
    "PMI_PORT",
    "PMI_ID",
    "MPI_LOCAL",
];

/// A rank's place among those of its own program: in the job, and on its host.
pub struct Identity {
    pub rank: usize,
    pub size: usize,
    pub local_rank: usize,
    pub local_size: usize,
}

impl Identity {
    pub fn masks(&self) -> impl Iterator<Item = Variable> {
        let facts: [(&[&str], _); 4] =
            [(&RANK, self.rank), (&SIZE, self.size), (&LOCAL_RANK, self.local_rank), (&LOCAL_SIZE, self.local_size)];
        facts.into_iter().flat_map(|(names, value)| names.iter().map(move |&name| Variable::Mask(name.into(), value)))
    }
}

/// If fatnode is itself a rank of some job, keeps that job's variables from the ones that it starts.
///
/// # Safety
///
/// The process must have a single thread.
pub unsafe fn forget_outer_job() {
    if !RANK.iter().any(|name| !name.starts_with("SLURM") && env::var_os(name).is_some()) {
        return;
    }
    for (name, _) in env::vars_os() {
        if OF_ONE_JOB.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
            // SAFETY: there is no other thread.
            unsafe { env::remove_var(name) };
        }
    }
}
