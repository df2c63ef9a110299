//! `heat` on a file system that is slow enough for inline output to hurt.

use std::path::Path;

use fatnode_bench::{Samples, median};
use fatnode_tests::{Job, eventually, program};

use crate::row::Row;
use crate::row::Target::{AtLeast, AtMost};

const SIZE: usize = 2048;
const WRITE_RATE: f64 = 35e6;
/// The part of the time for which the disk is busy when output is offloaded.
const DISK_LOAD: f64 = 0.8;
const FILES: usize = 6;
const REPEATS: usize = 5;

struct Times {
    wall: f64,
    stood_still: f64,
}

fn heat(output: &str, steps: usize, every: usize, dir: &Path) -> Times {
    let servers = if output == "offload" { 1 } else { 0 };
    let job =
        Job::new(program("fatnode")).words(&format!("run -n 1 --servers-per-node {servers} --")).arg(program("heat"));
    let job =
        job.words(&format!("--size {SIZE} --steps {steps} --output {output} --output-every {every} --dir")).arg(dir);
    let stdout = job.limit_s(300).run().succeeded().stdout;
    let seconds = |label| {
        stdout.lines().find_map(|line| line.strip_prefix(label)?.strip_suffix(" s")?.parse().ok()).expect("a time")
    };
    Times { wall: seconds("wall "), stood_still: seconds("stood still ") }
}

pub fn slow_disk() -> Vec<Row> {
    let dir = tempfile::tempdir_in("/dev/shm").expect("a temporary directory");
    let (store, mount) = (dir.path().join("store"), dir.path().join("mount"));
    std::fs::create_dir_all(store.join("mounted")).and_then(|()| std::fs::create_dir(&mount)).expect("directories");
    let mut bindfs = Job::new("bindfs").words(&format!("-f --no-allow-other -o big_writes --write-rate={WRITE_RATE}"));
    bindfs = bindfs.args([&store, &mount]);
    let mut bindfs = bindfs.limit_s(3600).spawn();
    eventually("bindfs has mounted the slow disk", || mount.join("mounted").exists());

    let step = heat("none", 300, 1, &mount).wall / 300.0;
    let every = ((SIZE * SIZE * 8) as f64 / WRITE_RATE / DISK_LOAD / step) as usize;
    // The run ends a whole interval after its last file.
    let run = |output| heat(output, (FILES + 1) * every - 1, every, &mount);
    let [mut wall, mut stall, mut inline] = <[Samples; 3]>::default();
    for repeat in 0..REPEATS {
        wall.baseline.push(run("none").wall);
        let offloaded = run("offload");
        wall.ours.push(offloaded.wall);
        stall.ours.push(offloaded.stood_still);
        stall.baseline.push(offloaded.wall);
        wall.control.push(run("none").wall);
        if repeat % 2 == 0 {
            inline.ours.push(run("inline").wall);
        }
    }
    inline.baseline.extend(median(&wall.baseline));
    bindfs.signal(nix::sys::signal::Signal::SIGTERM);
    bindfs.wait();
    vec![
        Row::new("offload.heat.inline_cost", "s", "no output", AtLeast(1.5), &inline),
        Row::new("offload.heat.stall", "s", "the run", AtMost(0.01), &stall),
        Row::new("offload.heat.wall", "s", "no output", AtMost(1.05), &wall),
    ]
}
