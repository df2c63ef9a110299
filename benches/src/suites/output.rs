//! The output service's rows. `offload-ranks` takes the measurements, with one client and one server.

use std::path::PathBuf;

use fatnode_bench::Samples;
use fatnode_tests::Job;

use super::offload::{collect, on_spare_core, pair};
use crate::row::Row;
use crate::row::Target::{AtLeast, AtMost};

pub fn stalls() -> Vec<Row> {
    let mut rows = Vec::new();
    for (kind, samples) in on_spare_core("output.stall") {
        let (baseline, target) = match kind.as_str() {
            "shared" => ("memcpy", 0.004),
            "1000_variables" => ("allowed", 1.0),
            _ => ("memcpy", 0.75),
        };
        rows.push(Row::new(&format!("output.stall.{kind}"), "µs", baseline, AtMost(target), &samples));
        if let Some(baseline) = (kind == "copied").then(adios2).flatten() {
            let samples = Samples { ours: samples.ours, baseline, control: Vec::new() };
            rows.push(Row::new("output.stall.beside_adios2", "µs", "ADIOS2 asynchronous", AtMost(0.2), &samples));
        }
    }
    rows
}

/// ADIOS2's stalls, if it is installed under `ADIOS2_ROOT` or in the active conda environment.
fn adios2() -> Option<Vec<f64>> {
    let mut roots = ["ADIOS2_ROOT", "CONDA_PREFIX"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let Some(root) = roots.find(|root| root.join("include/adios2_c.h").exists()) else {
        eprintln!("SKIPPED output.stall.beside_adios2: set ADIOS2_ROOT to where ADIOS2 is installed");
        return None;
    };
    let dir = tempfile::tempdir().expect("a temporary directory");
    let (program, libraries) = (dir.path().join("adios"), root.join("lib"));
    let compile =
        Job::new("cc").args(["-O2", concat!(env!("CARGO_MANIFEST_DIR"), "/programs/adios.c"), "-o"]).arg(&program);
    let compile = compile.arg("-I").arg(root.join("include")).arg("-L").arg(&libraries);
    compile.words("-ladios2_c -Xlinker -rpath -Xlinker").arg(&libraries).run().succeeded();
    let stalls = Job::new(program).arg(dir.path().join("field.bp")).run().succeeded().stdout;
    Some(stalls.lines().map(|line| line.parse().expect("a number")).collect())
}

pub fn throughput() -> Vec<Row> {
    let row = |(case, samples): &_| {
        Row::new(&format!("output.throughput.{case}"), "GB/s", "write and fsync", AtLeast(0.85), samples)
    };
    on_spare_core("output.throughput").iter().map(row).collect()
}

pub fn read() -> Vec<Row> {
    let row = |(way, samples): &_| Row::new(&format!("output.read.{way}"), "µs", "memcpy", AtMost(1.0), samples);
    on_spare_core("output.read").iter().map(row).collect()
}

pub fn memory() -> Vec<Row> {
    let job = pair("--bind-to core", "FATNODE_SERVERS_PER_NODE=1", "output.memory").env("FATNODE_BUFFER", "64M");
    let row = |(kind, samples): &_| Row::new(&format!("output.memory.{kind}"), "MiB", "allowed", AtMost(1.0), samples);
    collect(job).iter().map(row).collect()
}
