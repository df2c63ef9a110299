//! Which MPI this is, and whether its launcher and library belong together.

use std::env;
use std::path::Path;

use itertools::Itertools;
use nix::unistd::geteuid;

use super::{Finding, probe};
use crate::mpiexec::{self, Kind, Mpiexec};

pub fn findings(launcher: Option<&Path>) -> Vec<Finding> {
    let library = mpi::environment::library_version().unwrap_or_default();
    let name = library.split([',', '\n', '\0']).next().unwrap_or_default().split_whitespace().join(" ");
    vec![Finding::new("MPI library", name), self::launcher(launcher), thread_level()]
}

fn launcher(chosen: Option<&Path>) -> Finding {
    let finding = |found| Finding::new("MPI launcher", found);
    let mpiexec = match Mpiexec::find(chosen, &[]) {
        Ok(mpiexec) => mpiexec,
        Err(error) => return finding(error.to_string()).problem("install or load an MPI: Debian has libopenmpi-dev"),
    };
    let Ok(path) = which::which(&mpiexec.command) else {
        return finding(format!("`{}` not found", mpiexec.command.display())).problem("name another with --launcher");
    };
    let version = mpiexec::version(&path);
    let version = version.lines().find(|line| line.contains(|c: char| c.is_ascii_digit())).unwrap_or_default();
    let is_foreign = env::current_exe().is_ok_and(|own| mpiexec.check_suits(&own).is_err());
    let allows_root =
        ["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"].map(env::var_os).iter().all(Option::is_some);
    finding(format!("{}, {}", path.display(), version.split_whitespace().join(" ")))
        .warn_if(
            mpiexec.kind == Kind::OpenMpi && geteuid().is_root() && !allows_root,
            "it refuses root: be an ordinary user, or set OMPI_ALLOW_RUN_AS_ROOT=1 and OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
        )
        .warn_if(is_foreign, "it belongs to another MPI than the library: load that MPI's module, or use --launcher")
}

fn thread_level() -> Finding {
    let output = probe::command("thread-level").and_then(|mut probe| probe.output());
    let printed = output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    match printed.lines().find(|line| line.starts_with("MPI_THREAD_")) {
        Some(level) => Finding::new("thread level", level).warn_if(
            level != "MPI_THREAD_MULTIPLE",
            "transfers to dedicated nodes advance only inside calls: use --servers-per-node, or a thread-safe MPI",
        ),
        None => Finding::new("thread level", "unknown: MPI does not start in a single process here")
            .warn_if(true, "run `fatnode probe thread-level` to see MPI's own message, or try on a compute node"),
    }
}
