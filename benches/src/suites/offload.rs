//! The engine's rows. `offload-ranks` takes the measurements, with one client and one server.

use fatnode_bench::Samples;
use fatnode_tests::{Job, Testbed, is_mpich, mpi_tool, program};

use crate::row::Row;
use crate::row::Target::{AtLeast, AtMost};

/// The MPI's own launcher, with its defaults, so that baselines run at their best.
pub fn pair(options: &str, servers: &str, measurement: &str) -> Job {
    let launcher = Job::new(mpi_tool("mpiexec")).words("-n 2").words(options);
    launcher.args(["env", servers]).arg(program("offload-ranks")).arg(measurement).limit_s(600)
}

pub fn on_spare_core(measurement: &str) -> Vec<(String, Samples)> {
    collect(pair("--bind-to core", "FATNODE_SERVERS_PER_NODE=1", measurement))
}

fn on_dedicated_node(measurement: &str) -> Vec<(String, Samples)> {
    let hosts = if is_mpich() { "--host node1,node2" } else { "--host node1,node2 --bind-to none" };
    let testbed = Testbed::new("--hosts 2 --rate 1gbit --cpus 1");
    testbed.map(|testbed| collect(testbed.host(pair(hosts, "FATNODE_SERVER_NODES=1", measurement)))).unwrap_or_default()
}

pub fn collect(job: Job) -> Vec<(String, Samples)> {
    job.run().succeeded().stdout.lines().map(|line| serde_json::from_str(line).expect("samples")).collect()
}

pub fn calls() -> Vec<Row> {
    let row = |(name, samples): &(String, _)| match name.as_str() {
        "round_trip" => Row::new("offload.call.round_trip", "µs", "MPI ping-pong", AtMost(0.9), samples),
        _ => Row::new("offload.call.stream", "M/s", "MPI_Isend/Irecv", AtLeast(2.0), samples),
    };
    on_spare_core("calls").iter().map(row).collect()
}

pub fn share() -> Vec<Row> {
    let row = |(_, samples): &_| Row::new("offload.share.256MiB", "µs", "memcpy", AtMost(0.004), samples);
    on_spare_core("share").iter().map(row).collect()
}

pub fn copies() -> Vec<Row> {
    let row = |(size, samples): &(String, _)| {
        let (baseline, target) = if size == "256MiB" { ("memcpy", 0.7) } else { ("MPI_Send", 1.0) };
        Row::new(&format!("offload.copy.{size}"), "µs", baseline, AtMost(target), samples)
    };
    on_spare_core("copies").iter().map(row).collect()
}

pub fn dedicated_node() -> Vec<Row> {
    let row = |(mode, samples): &_| {
        Row::new(&format!("offload.dedicated.hidden.{mode}"), "ms", "transfer alone", AtLeast(0.9), samples)
    };
    on_dedicated_node("hidden").iter().map(row).collect()
}

pub fn idle() -> Vec<Row> {
    let kinds = [("spare_core", on_spare_core("idle")), ("dedicated", on_dedicated_node("idle"))];
    let row =
        |kind, samples: &_| Row::new(&format!("offload.idle.{kind}"), "ms CPU", "wall time", AtMost(0.01), samples);
    kinds.iter().flat_map(|(kind, results)| results.iter().map(move |(_, samples)| row(kind, samples))).collect()
}

pub fn memory() -> Vec<Row> {
    let row = |(name, samples): &(String, _)| {
        let (baseline, target) =
            if name.ends_with("growth") { ("after 100,000 calls", 1.01) } else { ("allowed", 1.0) };
        Row::new(&format!("offload.memory.{name}"), "MiB", baseline, AtMost(target), samples)
    };
    on_spare_core("memory").iter().map(row).collect()
}
