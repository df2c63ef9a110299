//! What co-location costs: in each MPI call, at launch, between the members of an ensemble, and in planning.

use std::collections::HashMap;
use std::fs;
use std::process::{Command, Stdio};

use fatnode_bench::{Samples, Side, time};
use fatnode_tests::{Job, is_mpich, mpi_tool, program};
use serde_json::Value;
use tempfile::TempDir;

use crate::row::Row;
use crate::row::Target::{AtLeast, AtMost};

const PROFILE_BUDGET_NS: f64 = 30.0;
const LAUNCH_BUDGET_MS: f64 = 50.0;
const MEMBERS: usize = 200;
/// The baseline of the ensemble takes no longer for each member when there are more.
const BASELINE_ROUNDS: usize = 8;

/// A directory with the programs of `benches/programs`.
struct Workshop(TempDir);

impl Workshop {
    fn new() -> Self {
        let directory = tempfile::tempdir().expect("a temporary directory");
        for name in ["member", "pingpong"] {
            let source = format!("{}/programs/{name}.c", env!("CARGO_MANIFEST_DIR"));
            Job::new(mpi_tool("mpicc"))
                .args([&source, "-O2", "-ldl", "-o"])
                .arg(directory.path().join(name))
                .run()
                .succeeded();
        }
        std::os::unix::fs::symlink(program("fatnode"), directory.path().join("fatnode")).expect("a link");
        Self(directory)
    }

    /// The seconds that a shell takes over `script`. A [`Job`] notices the end only every 10 ms.
    fn time(&self, script: &str) -> f64 {
        let mut shell = Command::new("timeout");
        shell.args(["900", "sh", "-c", script]).current_dir(&self.0).stdin(Stdio::null()).stdout(Stdio::null());
        shell.env("OMPI_ALLOW_RUN_AS_ROOT", "1").env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
        let seconds = time(|| {
            let output = shell.output().expect("a shell");
            assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        });
        let _ = fs::remove_file(self.0.path().join("fatnode-out/succeeded.jsonl"));
        seconds
    }

    /// The figures of `pingpong` in a world of its own, beside a program that has ended.
    fn pingpong(&self, options: &str) -> HashMap<String, f64> {
        let cpus = first_cpus();
        let library = "$(ldd pingpong | grep -o -m1 'libmpi[a-z]*\\.so[.0-9]*' | head -1)";
        self.time(&format!(
            "./fatnode colocate {options} --oversubscribe -n 2 --cpus {},{} --env OMPI_MCA_mpi_yield_when_idle=0 \
             ./pingpong 200000 {library} : --cpus {} ./member",
            cpus[0],
            cpus[1],
            cpus[cpus.len() - 1]
        ));
        let log = fs::read_to_string(self.0.path().join("fatnode-out/pingpong.out")).expect("a log");
        log.lines()
            .filter_map(|line| line.split_once(' ').and_then(|(name, ns)| Some((name.to_owned(), ns.parse().ok()?))))
            .collect()
    }
}

/// One CPU of each core.
fn first_cpus() -> Vec<u64> {
    let topology = Job::new(program("fatnode")).words("topology --json").run().succeeded().stdout;
    let topology: Value = serde_json::from_str(&topology).expect("JSON");
    topology["cores"].as_array().expect("cores").iter().filter_map(|core| core["cpus"][0].as_u64()).collect()
}

/// Within a run, batches through the shim alternate with batches that go straight to the MPI library.
pub fn pingpong() -> Vec<Row> {
    let (workshop, mut samples) = (Workshop::new(), Samples::default());
    for _ in 0..11 {
        let figures = workshop.pingpong("");
        samples.ours.push(figures["one_way_ns"]);
        samples.baseline.push(figures["direct_one_way_ns"]);
        samples.control.push(workshop.pingpong("")["direct_one_way_ns"]);
    }
    vec![Row::new("colocate.pingpong", "ns", "without the shim", AtMost(1.02), &samples)]
}

pub fn profile() -> Vec<Row> {
    let workshop = Workshop::new();
    let runs = (0..7).map(|_| workshop.pingpong("--profile"));
    let ours = runs.map(|figures| figures["empty_call_ns"] - figures["direct_empty_call_ns"]).collect();
    let samples = Samples { ours, baseline: vec![PROFILE_BUDGET_NS], control: Vec::new() };
    vec![Row::new("colocate.profile", "ns more per call", "allowed", AtMost(1.0), &samples)]
}

pub fn launch() -> Vec<Row> {
    let workshop = Workshop::new();
    let samples = Samples::interleaved(15, |side| match side {
        Side::Ours => 1e3 * workshop.time("./fatnode colocate -n 1 ./member : -n 1 ./member"),
        Side::Baseline => {
            1e3 * workshop.time(&format!("{} -n 1 ./member : -n 1 ./member", mpi_tool("mpiexec"))) + LAUNCH_BUDGET_MS
        }
    });
    vec![Row::new("colocate.launch", "ms", "plain mpiexec + 50 ms", AtMost(1.0), &samples)]
}

/// The baseline has a loop of plain `mpiexec` on each core.
pub fn ensemble() -> Vec<Row> {
    let (workshop, mut cpus) = (Workshop::new(), first_cpus());
    cpus.truncate(MEMBERS);
    let mpiexec = mpi_tool("mpiexec") + if is_mpich() { "" } else { " --bind-to none" };
    // As under fatnode, launches that run side by side do not share a session directory.
    let on_core = |cpu| {
        let member = format!("TMPDIR=$PWD/tmp{cpu} {mpiexec} -n 1 taskset -c {cpu} ./member 1");
        format!("(mkdir -p tmp{cpu}; for _ in $(seq {BASELINE_ROUNDS}); do {member} || exit; done) & all=\"$all $!\"\n")
    };
    let loops = cpus.iter().map(on_core).collect::<String>() + "for one in $all; do wait $one || exit; done";
    let baseline = || vec![100.0 * BASELINE_ROUNDS as f64 / workshop.time(&loops)];
    let ours = || workshop.time(&format!("./fatnode colocate --count {MEMBERS} ./member 1"));
    let samples = Samples {
        baseline: baseline(),
        ours: vec![100.0 * MEMBERS.div_ceil(cpus.len()) as f64 / ours()],
        control: baseline(),
    };
    vec![Row::new("colocate.ensemble", "% busy", "loops of plain mpiexec", AtLeast(0.95), &samples)]
}

/// Whole dry runs for 100,000 ranks on nodes of 128 cores, with the placement printed.
pub fn plan() -> Vec<Row> {
    let workshop = Workshop::new();
    let row = |name, programs| {
        let node = "HWLOC_SYNTHETIC='pack:2 numa:4 core:16 pu:2'";
        let script = format!("{node} ./fatnode colocate --dry-run --json --hosts 'n[1-782]' {programs}");
        let samples = Samples {
            ours: (0..5).map(|_| workshop.time(&script)).collect(),
            baseline: vec![1.0],
            control: Vec::new(),
        };
        Row::new(name, "s", "allowed", AtMost(1.0), &samples)
    };
    vec![
        row("colocate.plan.programs", "-n 60000 ./member : -n 40000 ./member"),
        row("colocate.plan.ensemble", "--count 100000 ./member {index}"),
    ]
}
