//! A directory in which `heat` runs, is killed, and runs again.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::LazyLock;

use fatnode::checkpoint::tools;
use fatnode_tests::{Finished, Job, Running, Testbed, eventually, program};
use nix::sys::signal::{Signal, kill};
use tempfile::TempDir;

use crate::tree::Tree;

/// The length of a whole run.
pub const STEPS: u64 = 60;
const PROBLEM: &str = "--size 150 --output-every 4 --checkpoint-every 6";

/// The checksum and the files of an undisturbed run.
static UNDISTURBED: LazyLock<(String, Tree)> = LazyLock::new(|| {
    let site = Site::default();
    let run = site.heat(STEPS).run().succeeded();
    (run.stdout.lines().last().unwrap().to_owned(), site.output())
});

/// `run` is heat's, and `disks/nodeK` are the nodes'.
pub struct Site {
    scratch: TempDir,
    /// `npy` or `hdf5`.
    pub format: &'static str,
}

/// Who is killed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Victim {
    /// A compute rank.
    Client,
    /// A server rank.
    Server,
    /// All processes, the launchers too.
    Everything,
}

impl Default for Site {
    fn default() -> Self {
        Self { scratch: tempfile::tempdir().unwrap(), format: "npy" }
    }
}

impl Site {
    /// A place in it.
    pub fn path(&self, below: &str) -> PathBuf {
        self.scratch.path().join(below)
    }

    /// The program alone.
    pub fn heat(&self, steps: u64) -> Job {
        Job::new(program("heat")).args(self.heat_options(steps))
    }

    /// Its arguments.
    pub fn heat_options(&self, steps: u64) -> Vec<OsString> {
        let options = format!("{PROBLEM} --steps {steps} --format {} --dir", self.format);
        options.split(' ').map(OsString::from).chain([self.path("run").into()]).collect()
    }

    /// `launcher`, with whatever a killed MPI leaves behind kept in here.
    pub fn tidy(&self, launcher: Job) -> Job {
        launcher.env("TMPDIR", self.scratch.path()).env("OMPI_MCA_btl_vader_backing_directory", self.scratch.path())
    }

    /// `fatnode run`, to which the program has yet to be added.
    pub fn run(&self, options: &str) -> Job {
        self.tidy(Job::new(program("fatnode")))
            .words("run --oversubscribe --grace 1s")
            .words(options)
            .arg("--")
            .limit_s(180)
    }

    /// `fatnode checkpoint TOOL` on heat's checkpoints.
    pub fn tool(&self, tool: &str) -> Job {
        Job::new(program("fatnode")).args(["checkpoint", tool]).arg(self.path("run/checkpoints"))
    }

    /// Hosts whose disks are in here, if they can be made.
    pub fn testbed(&self, hosts: usize) -> Option<Testbed> {
        Testbed::new(&format!("--hosts {hosts} --disks {}", self.path("disks").display()))
    }

    /// The complete checkpoints in the shared directory.
    pub fn steps(&self) -> Vec<u64> {
        let listed = tools::list(&self.path("run/checkpoints")).unwrap().checkpoints;
        listed.iter().filter(|listed| listed.complete).map(|listed| listed.step).collect()
    }

    /// The newest step that has a file of this name anywhere.
    pub fn newest(&self, file: &str) -> Option<u64> {
        let entries =
            ["run/checkpoints", "disks"].into_iter().flat_map(|root| walkdir::WalkDir::new(self.path(root))).flatten();
        let files = entries.filter(|entry| entry.file_name().to_str().is_some_and(|name| name == file));
        files.filter_map(|file| file.path().parent()?.file_name()?.to_str()?.split('-').nth(1)?.parse().ok()).max()
    }

    fn output(&self) -> Tree {
        Tree::read(&self.path("run")).without("checkpoints")
    }

    /// Asserts that `run` has ended with the checksum and the files of an undisturbed one.
    #[track_caller]
    pub fn check(&self, run: Finished) -> Finished {
        let (run, (checksum, files)) = (run.succeeded(), &*UNDISTURBED);
        assert_eq!(run.stdout.lines().last(), Some(&**checksum), "{}", run.stderr);
        if self.format == "npy" {
            assert!(self.output() == *files, "{:?}\n{}", self.output().0.keys(), run.stderr);
        } else {
            let reference = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/tests/reference.py");
            Job::new("/usr/bin/python3")
                .arg(reference)
                .arg(self.path("run"))
                .words(&format!("150 {STEPS} 4"))
                .run()
                .succeeded();
        }
        run
    }
}

impl Victim {
    /// Kills it with SIGKILL, and returns whether it was still there.
    pub fn kill(self, job: &Running, random: &mut fastrand::Rng) -> bool {
        let read = |pid, file| {
            String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default()).into_owned()
        };
        let is_server = |pid| read(pid, "environ").contains("FATNODE_IS_SERVER=yes");
        let mut ranks: Vec<_> = job.processes().into_iter().filter(|&pid| read(pid, "comm") == "heat\n").collect();
        if self == Self::Everything {
            eventually("all are dead", || {
                job.processes().into_iter().filter(|&pid| kill(pid, Signal::SIGKILL).is_ok()).count() == 0
            });
            return !ranks.is_empty();
        }
        ranks.retain(|&pid| is_server(pid) == (self == Self::Server));
        random.choice(ranks).is_some_and(|pid| kill(pid, Signal::SIGKILL).is_ok())
    }
}
