//! The MPI that this build uses, on this machine or on several pretended hosts.

use std::io::Write;
use std::process::Command;
use std::sync::LazyLock;

use crate::Job;

/// Settings that keep each MPI from reading other processes' memory.
pub const WITHOUT_PULLING: &str = "OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_smsc=^cma \
    UCX_TLS=posix,self MPIR_CVAR_CH4_CMA_ENABLE=0 I_MPI_SHM_CMA=0";

/// The sibling of this build's `MPICC`: `mpi_tool("mpiexec")` is `mpiexec.mpich` for `mpicc.mpich`.
pub fn mpi_tool(name: &str) -> String {
    let compiler = option_env!("MPICC").unwrap_or("mpicc");
    let (directory, suffix) = compiler.rsplit_once("mpicc").expect("MPICC names an mpicc");
    format!("{directory}{name}{suffix}")
}

/// Whether the MPI is of the MPICH family, not Open MPI.
pub fn is_mpich() -> bool {
    static HYDRA: LazyLock<bool> = LazyLock::new(|| {
        let version = Command::new(mpi_tool("mpiexec")).arg("--version").output().expect("mpiexec is installed");
        !String::from_utf8_lossy(&version.stdout).to_lowercase().contains("open")
    });
    *HYDRA
}

/// The MPI's own launcher for `ranks` unpinned ranks, however few cores there are.
pub fn mpiexec(ranks: usize) -> Job {
    let job = Job::new(mpi_tool("mpiexec")).arg("-n").arg(ranks.to_string());
    if is_mpich() { job } else { job.words("--oversubscribe --bind-to none --mca mpi_yield_when_idle 1") }
}

/// Hosts `node1`, `node2`, … made of network namespaces by the script `tests/testbed`.
pub struct Testbed {
    options: String,
}

impl Testbed {
    /// A cluster with the script's `options`. Without root there is none, and the caller skips.
    pub fn new(options: &str) -> Option<Self> {
        if !Command::new("unshare").args(["--net", "--mount", "true"]).output().is_ok_and(|run| run.status.success()) {
            // Written past the test runner's capture, so that the skip is seen.
            let test = std::thread::current().name().unwrap_or_default().to_owned();
            let _ = writeln!(std::io::stderr(), "SKIPPED {test}: making several hosts needs root");
            return None;
        }
        Some(Self { options: options.to_owned() })
    }

    /// The same job, run on the cluster's head.
    pub fn host(&self, job: Job) -> Job {
        let script = Job::new(concat!(env!("CARGO_MANIFEST_DIR"), "/testbed")).words(&self.options);
        let script = if is_mpich() { script.env("TESTBED_MEND_MPICH", "1") } else { script };
        script.command_of(&job)
    }
}
