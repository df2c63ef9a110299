//! The checkpoint service's rows. `checkpoint-ranks` takes the measurements.

use fatnode_bench::Samples;
use fatnode_tests::{Job, Testbed, mpi_tool, mpiexec, program};

use crate::row::Row;
use crate::row::Target::AtMost;

const TMPFS: &str = "new tmpfs file";

/// The build directory is on a real disk, which the temporary one may not be.
fn measure(launcher: Job, measurement: &str, place: impl FnOnce(Job) -> Job) -> Vec<(String, Samples)> {
    let ranks = program("checkpoint-ranks");
    let disk = tempfile::tempdir_in(ranks.parent().expect("it is in a directory")).expect("a directory on the disk");
    let run = place(launcher.arg(ranks).arg(measurement).arg(disk.path())).limit_s(600).run().succeeded();
    run.stdout.lines().map(|line| serde_json::from_str(line).expect("samples")).collect()
}

fn pair(servers: usize, measurement: &str) -> impl Iterator<Item = (String, Samples)> {
    let launcher = Job::new(mpi_tool("mpiexec")).words("-n 2 --bind-to core");
    measure(launcher, measurement, |job| job.env("FATNODE_SERVERS_PER_NODE", servers.to_string())).into_iter()
}

pub fn stalls() -> Vec<Row> {
    let row = |(name, samples): (String, _)| {
        let (baseline, target) = if name.starts_with("copied") { (TMPFS, 0.15) } else { ("allowed", 1.0) };
        Row::new(&format!("checkpoint.stall.{name}"), "ms", baseline, AtMost(target), &samples)
    };
    pair(1, "stall").map(row).collect()
}

pub fn durable() -> Vec<Row> {
    let row = |(name, samples)| {
        Row::new(&format!("checkpoint.durable.{name}"), "ms", "write and fsync", AtMost(1.2), &samples)
    };
    pair(1, "durable").map(row).collect()
}

pub fn parity() -> Vec<Row> {
    let Some(testbed) = Testbed::new("--hosts 4") else { return Vec::new() };
    let row = |(name, samples): (String, _)| {
        let target = if name.starts_with("stall") { 0.15 } else { 2.0 };
        Row::new(&format!("checkpoint.parity.{name}"), "ms", TMPFS, AtMost(target), &samples)
    };
    measure(mpiexec(4).words("--host node1,node2,node3,node4"), "parity", |job| testbed.host(job))
        .into_iter()
        .map(row)
        .collect()
}

pub fn differential() -> Vec<Row> {
    let row =
        |(name, samples)| Row::new(&format!("checkpoint.differential.{name}"), "MiB", "full", AtMost(0.06), &samples);
    pair(1, "differential").map(row).collect()
}

pub fn restore() -> Vec<Row> {
    let row =
        |(name, samples)| Row::new(&format!("checkpoint.restore.{name}"), "ms", "plain read", AtMost(1.3), &samples);
    pair(1, "restore").map(row).collect()
}

pub fn due() -> Vec<Row> {
    pair(0, "due").map(|(_, samples)| Row::new("checkpoint.due", "ns", "allowed", AtMost(1.0), &samples)).collect()
}
