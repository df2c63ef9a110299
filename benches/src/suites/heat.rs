//! `heat` on a file system that is slow enough for inline output to hurt.

use std::path::Path;
use std::sync::LazyLock;

use fatnode_bench::{Samples, median};
use fatnode_tests::{Job, program};

use crate::row::Row;
use crate::row::Target::{AtLeast, AtMost};
use crate::slow_disk::SlowDisk;

const SIZE: usize = 2048;
const WRITE_RATE: f64 = 35e6;
/// The part of the time for which the disk is busy when output is offloaded.
const DISK_LOAD: f64 = 0.8;
const FILES: usize = 6;
const REPEATS: usize = 3;

struct Times {
    wall: f64,
    stood_still: f64,
}

fn heat(output: &str, steps: usize, every: usize, dir: &Path) -> Times {
    let servers = if output.starts_with("offload") { 1 } else { 0 };
    let job =
        Job::new(program("fatnode")).words(&format!("run -n 1 --servers-per-node {servers} --")).arg(program("heat"));
    let job = job
        .words(&format!("--size {SIZE} --steps {steps} --output {output} --output-every {every} --overwrite --dir"))
        .arg(dir);
    let stdout = job.limit_s(300).run().succeeded().stdout;
    let seconds = |label| {
        stdout.lines().find_map(|line| line.strip_prefix(label)?.strip_suffix(" s")?.parse().ok()).expect("a time")
    };
    Times { wall: seconds("wall "), stood_still: seconds("stood still ") }
}

#[derive(Default)]
struct Format {
    wall: Samples,
    stall: Samples,
    inline: Samples,
}

/// NumPy and HDF5, which share their runs without output.
static FORMATS: LazyLock<[Format; 2]> = LazyLock::new(|| {
    let disk = SlowDisk::new(WRITE_RATE);
    let step = heat("none", 300, 1, &disk.path).wall / 300.0;
    let every = ((SIZE * SIZE * 8) as f64 / WRITE_RATE / DISK_LOAD / step) as usize;
    // The run ends a whole interval after its last file.
    let run = |output: &str| heat(output, (FILES + 1) * every - 1, every, &disk.path);
    let mut formats = <[Format; 2]>::default();
    for repeat in 0..REPEATS {
        let before = run("none").wall;
        for (name, Format { wall, stall, inline }) in ["npy", "hdf5"].into_iter().zip(&mut formats) {
            let offloaded = run(&format!("offload --format {name}"));
            wall.ours.push(offloaded.wall);
            stall.ours.push(offloaded.stood_still);
            stall.baseline.push(offloaded.wall);
            inline.ours.extend((repeat == REPEATS / 2).then(|| run(&format!("inline --format {name}")).wall));
        }
        let after = run("none").wall;
        for Format { wall, .. } in &mut formats {
            wall.baseline.push(before);
            wall.control.push(after);
        }
    }
    formats.iter_mut().for_each(|format| format.inline.baseline.extend(median(&format.wall.baseline)));
    formats
});

fn rows(prefix: &str, Format { wall, stall, inline }: &Format) -> Vec<Row> {
    vec![
        Row::new(&format!("{prefix}.heat.inline_cost"), "s", "no output", AtLeast(1.5), inline),
        Row::new(&format!("{prefix}.heat.stall"), "s", "the run", AtMost(0.01), stall),
        Row::new(&format!("{prefix}.heat.wall"), "s", "no output", AtMost(1.05), wall),
    ]
}

pub fn npy() -> Vec<Row> {
    rows("offload", &FORMATS[0])
}

pub fn hdf5() -> Vec<Row> {
    rows("output", &FORMATS[1])
}
