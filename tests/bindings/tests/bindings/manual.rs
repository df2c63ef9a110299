//! The commands and the code that the manual shows, with the installed files.

use std::fs;
use std::path::Path;

use fatnode_tests::{Application, PYTHON, is_mpich, manual, mpi_tool, program};
use tempfile::TempDir;

use crate::INSTALLED;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Stands in for a cluster. Jobs shrink to one rank, and those that name hosts or take long are only planned.
const CLUSTER: &str = r#"shrunk() {
    local words=() command=$1; shift
    while (($#)); do
        case $1 in
            -n | --ranks-per-node) words+=("$1" 1); shift ;;
            /scratch) words+=(scratch) ;;
            *) words+=("$1") ;;
        esac
        shift
    done
    "$command" "${words[@]}"
}
fatnode() {
    case " $* " in
        " report "*) "$FATNODE" "$@" ;;
        *" --dry-run "*) "$FATNODE" "$@" ;;
        *" --hosts "* | *" --study "* | *".toml "*) HWLOC_SYNTHETIC="pack:2 numa:4 core:16 pu:2" "$FATNODE" "$1" --dry-run "${@:2}" ;;
        " overlap ") "$FATNODE" overlap --oversubscribe --pattern chain --sizes 8 ;;
        *) shrunk "$FATNODE" "$1" --oversubscribe "${@:2}" ;;
    esac
}
mpirun() { command "$MPIEXEC" --oversubscribe "$1" "$2" -n 3 "${@:5}"; }
mpicc() { eval "command $MPICC $*"; }
mpif90() { eval "command $MPIF90 $*"; }
sbatch() { :; }
PATH=$PWD:$PATH"#;

/// A directory with all that the commands name.
fn desk() -> TempDir {
    let desk = tempfile::tempdir().unwrap();
    let path = |name: &str| desk.path().join(name);
    for name in ["solver.c", "solver.f90", "solver.py"] {
        let frame = fs::read_to_string(format!("{}/frames/{name}.in", env!("CARGO_MANIFEST_DIR"))).unwrap();
        fs::write(path(name), manual::fill(ROOT.as_ref(), &frame)).unwrap();
    }
    for directory in ["", "bench", "melt", "ocean", "analysis"].map(path) {
        fs::create_dir_all(&directory).unwrap();
        Application::lammps(4, 10).prepare(&directory);
        Application::hpcc_on(1, 40).prepare(&directory);
        fs::rename(directory.join("argon.in"), directory.join("in.melt")).unwrap();
    }
    fs::write(path("ocean/grid.nc"), "").unwrap();
    for (name, target) in [("heat", program("heat")), ("model", program("heat")), ("python3", PYTHON.into())] {
        std::os::unix::fs::symlink(target, path(name)).unwrap();
    }
    desk
}

fn run(desk: &Path, commands: &str) -> String {
    let job = INSTALLED.with_python(INSTALLED.shell(&format!("{CLUSTER}\n{commands}"), &[]));
    let job = job.env("FATNODE", INSTALLED.prefix.join("bin/fatnode")).env("MPIEXEC", mpi_tool("mpiexec"));
    let job = job.env("MPICC", mpi_tool("mpicc")).env("MPIF90", mpi_tool("mpif90"));
    job.with(|command| command.current_dir(desk)).run().succeeded().stdout
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    manual::blocks(ROOT.as_ref(), page, language)
}

#[test]
fn each_languages_page_builds_runs_and_resumes() {
    for (page, first, second) in [
        ("c", "mean 2\nsaved -1", "saved 0"),
        ("fortran", "mean 2\nsaved -1", "saved 0"),
        ("python", "saved 0", "saved 1"),
    ] {
        let (desk, commands) = (desk(), blocks(&format!("docs/{page}.md"), "sh").concat());
        for expected in [first, second] {
            let stdout = run(desk.path(), &commands);
            assert!(stdout.contains(expected), "{page}: {stdout}");
        }
    }
}

#[test]
fn every_other_command_succeeds() {
    // Debian's LAMMPS and HPCC are built for Open MPI.
    if is_mpich() {
        return;
    }
    let (desk, readme) = (desk(), fs::read_to_string(format!("{ROOT}/README.md")).unwrap());
    let table = readme
        .lines()
        .filter(|line| line.starts_with("| *") || line.starts_with("| |"))
        .flat_map(|line| line.split('`').skip(1).step_by(2));
    let mut commands: Vec<_> = table.map(str::to_owned).collect();
    for page in ["checkpoint", "choosing", "colocate", "files", "launcher", "progress", "reports", "settings", "study"]
    {
        let page = format!("docs/{page}.md");
        let typed = blocks(&page, "console")
            .concat()
            .lines()
            .filter_map(|line| Some(line.strip_prefix("$ ")?.to_owned()))
            .collect::<Vec<_>>();
        commands.extend(blocks(&page, "sh").into_iter().chain(typed));
        commands.extend(
            blocks(&page, "toml")
                .iter()
                .map(|job| format!("cat >job.toml <<'END'\n{job}END\nfatnode colocate job.toml")),
        );
    }
    assert!(commands.len() > 15);
    let solver = "#!/bin/sh\nexec heat --size 16 --steps 10 --checkpoint-every 5";
    run(desk.path(), &format!("echo '{solver}' >solver; chmod +x solver"));
    for command in commands {
        let machines = "[ ! -d n16 ] || for machine in rome milan genoa; do cp -rT n16 $machine; done";
        // A job that has not stopped early submits no other.
        run(
            desk.path(),
            &format!(
                "rm -rf heat-output; {machines}\n{}",
                command.replace("&& sbatch \"$0\"", "&& sbatch \"$0\"; true")
            ),
        );
    }
}
