//! The progress engine's rows, through `fatnode overlap` and `fatnode run --progress`. Their names end with the MPI's.

use std::collections::BTreeMap;

use fatnode_bench::{Samples, Side, median, time};
use fatnode_tests::{Application, Job, Testbed, is_mpich, program};
use serde_json::Value;

use crate::row::Row;
use crate::row::Target::{AtLeast, AtMost};

type Figures = BTreeMap<String, f64>;

fn name(of: &str) -> String {
    format!("progress.{of}.{}", if is_mpich() { "mpich" } else { "openmpi" })
}

/// `fatnode run` for two ranks, with the engine on our side.
fn run(side: Side, options: &str) -> Job {
    let engine = if side == Side::Ours { "--progress" } else { "" };
    Job::new(program("fatnode")).words("run -n 2").words(engine).words(options).limit_s(600)
}

/// Each line that is a name and a figure.
fn figures(job: Job) -> Figures {
    let figure = |line: &str| {
        line.split_once(' ').and_then(|(name, rest)| Some((name.to_owned(), rest.split(' ').next()?.parse().ok()?)))
    };
    job.run().succeeded().stdout.lines().filter_map(figure).collect()
}

fn ranks(job: Job, words: &str) -> Job {
    job.arg(program("progress-ranks")).words(words)
}

pub fn overlap() -> Vec<Row> {
    [("1gbit", "1M,8M,64M"), ("2gbit", "8M,64M")]
        .into_iter()
        .flat_map(|(rate, sizes)| overlap_at(rate, sizes))
        .collect()
}

fn overlap_at(rate: &str, sizes: &str) -> Vec<Row> {
    let Some(testbed) = Testbed::new(&format!("--hosts 2 --cpus 1 --rate {rate}")) else { return Vec::new() };
    let out = tempfile::tempdir().expect("a temporary directory");
    let job =
        Job::new(program("fatnode")).words("overlap --hosts node1,node2 --pattern chain,ialltoall --sizes").arg(sizes);
    testbed.host(job.arg("--out").arg(out.path())).limit_s(600).run().succeeded();
    let result: Value =
        serde_json::from_slice(&std::fs::read(out.path().join("result.json")).expect("a result")).expect("JSON");
    let mut rows = Vec::new();
    for [off, ours, native] in result["rows"].as_array().expect("rows").as_chunks().0 {
        let figure = |row: &Value, field| row[field].as_f64().expect("a figure");
        let mib = figure(ours, "bytes") as usize >> 20;
        let case = format!("{rate}.{}.{mib}MiB", ours["pattern"].as_str().expect("a name"));
        let is_headline = rate == "1gbit" && mib >= 8;
        let hidden = Samples::single(figure(ours, "overlap_pct"), 100.0);
        let row = Row::new(
            &name(&format!("overlap.{case}")),
            "%",
            "all",
            AtLeast(if is_headline { 0.8 } else { 0.65 }),
            &hidden,
        );
        rows.push(row.beside("off", figure(off, "overlap_pct")).beside("native", figure(native, "overlap_pct")));
        if is_headline && is_mpich() {
            let totals = Samples::single(1e3 * figure(ours, "total_s"), 1e3 * figure(native, "total_s"));
            rows.push(Row::new(&name(&format!("overlap.total.{case}")), "ms", "MPICH's thread", AtMost(0.6), &totals));
        }
    }
    rows
}

/// Both hosts have both CPUs, so the plan gives the first to the ranks and the second to the engines.
pub fn own_core() -> Vec<Row> {
    let Some(testbed) = Testbed::new("--hosts 2 --rate 1gbit") else { return Vec::new() };
    // `--progress` sets this. Without it, N would be longer for another reason than the engine.
    let steady = |job: Job| job.env("OMPI_MCA_btl_tcp_flags", "send,inplace,need-ack,need-csum,hetero-rdma");
    let measure = |side, words: &str| figures(testbed.host(ranks(steady(run(side, "--hosts node1,node2")), words)));
    let mut samples = Samples::default();
    for _ in 0..3 {
        let off = measure(Side::Baseline, "own-core single");
        let total = measure(Side::Ours, &format!("own-core single {}", off["work"]))["total"];
        samples.ours.push(off["compute"] + off["network"] - total);
        samples.baseline.push(off["compute"].min(off["network"]));
    }
    vec![Row::new(&name("own_core"), "ms hidden", "min(C, N)", AtLeast(0.95), &samples)]
}

pub fn idle() -> Vec<Row> {
    let samples = Samples::interleaved(9, |side| figures(ranks(run(side, ""), "compute single"))["compute"]);
    vec![Row::new(&name("idle"), "ms", "no engine", AtMost(1.01), &samples)]
}

pub fn small_messages() -> Vec<Row> {
    let runs = [
        (Side::Baseline, "serialized"),
        (Side::Ours, "single"),
        (Side::Baseline, "serialized"),
        (Side::Baseline, "single"),
    ];
    let rounds: Vec<_> =
        (0..7).map(|_| runs.map(|(side, level)| figures(ranks(run(side, ""), &format!("small {level}"))))).collect();
    let row = |kind: &String| {
        let [baseline, ours, control, single] =
            std::array::from_fn(|run| rounds.iter().map(|round| round[run][kind]).collect::<Vec<_>>());
        // 10% or 50 ns, whichever is more.
        let target = (1.0 + 50.0 / median(&baseline).expect("samples")).max(1.1);
        let samples = Samples { ours, baseline, control };
        Row::new(&name(&format!("small.{kind}")), "ns", "SERIALIZED", AtMost(target), &samples)
            .beside("SINGLE", median(&single).expect("samples"))
    };
    rounds[0][0].keys().map(row).collect()
}

/// Debian builds these for Open MPI only.
pub fn real_applications() -> Vec<Row> {
    let applications = [("lammps", Application::lammps(24, 800)), ("hpcc", Application::hpcc(2000))];
    let row = |(program, application): (&str, Application)| {
        let mut expected = None;
        let samples = Samples::interleaved(5, |side| {
            let dir = tempfile::tempdir().expect("a temporary directory");
            application.prepare(dir.path());
            let job =
                run(side, application.command).env("OMP_NUM_THREADS", "1").with(|command| command.current_dir(&dir));
            let seconds = time(|| job.run().succeeded());
            let results = application.results(dir.path());
            assert_eq!(expected.get_or_insert_with(|| results.clone()), &results);
            seconds
        });
        Row::new(&name(&format!("application.{program}")), "s", "no engine", AtMost(1.02), &samples)
    };
    applications.into_iter().filter(|_| !is_mpich()).map(row).collect()
}

/// A halo of 96 kB, on a network on which that takes a good part of a step. The usual burst would swallow it.
pub fn heat() -> Vec<Row> {
    let Some(testbed) = Testbed::new("--hosts 2 --cpus 1 --rate 12mbit --burst 10k") else { return Vec::new() };
    let samples = Samples::interleaved(3, |side| {
        let job = run(side, "--hosts node1,node2").arg(program("heat")).words("--size 12000 --steps 15 --output none");
        figures(testbed.host(job))["wall"]
    });
    vec![Row::new(&name("heat"), "s", "no engine", AtMost(1.0), &samples)]
}
