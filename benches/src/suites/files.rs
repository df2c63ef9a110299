//! `--offload-io`: LAMMPS on a slow disk, and single calls on a fast one.

use std::fs;
use std::path::Path;

use fatnode_bench::{Samples, median};
use fatnode_tests::{Job, program};
use serde_json::Value;
use tempfile::TempDir;

use crate::row::Row;
use crate::row::Target::{AtLeast, AtMost};
use crate::slow_disk::SlowDisk;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const UNMATCHED_BUDGET_NS: f64 = 20.0;

/// LAMMPS writes a dump and a restart file every so many steps, and ends a whole interval after the last.
const INTERVAL: usize = 90;
const OUTPUTS: usize = 5;
/// The part of the time for which the disk is busy when the files are offloaded. `bindfs` lets a burst begin at full speed.
const DISK_LOAD: f64 = 0.92;

/// A directory on the local disk, with `writes.c` built in it.
struct Writes(TempDir);

impl Writes {
    fn new() -> Self {
        let directory = tempfile::tempdir_in(program("fatnode").parent().expect("a file")).expect("a directory");
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/programs/writes.c");
        Job::new("cc").args([source, "-O2", "-ldl", "-o"]).arg(directory.path().join("writes")).run().succeeded();
        Self(directory)
    }

    /// The seconds, and the median time until ours is in the file over the baseline's.
    fn measure(&self, options: &str, arguments: &str) -> (Samples, f64) {
        let job =
            Job::new(program("fatnode")).words(&format!("run -n 1 --offload-io *.out {options} ./writes {arguments}"));
        let stdout = job.with(|command| command.current_dir(&self.0)).limit_s(300).run().succeeded().stdout;
        let column = |at| -> Vec<f64> {
            stdout
                .lines()
                .map(|line| line.split(' ').nth(at).and_then(|word| word.parse().ok()).expect("a time"))
                .collect()
        };
        let until_written = middle(&column(3)) / middle(&column(0));
        (Samples { baseline: column(0), ours: column(1), control: column(2) }, until_written)
    }
}

fn middle(values: &[f64]) -> f64 {
    median(values).expect("at least one sample")
}

fn converted(samples: Samples, convert: impl Fn(f64) -> f64) -> Samples {
    let [ours, baseline, control] =
        [samples.ours, samples.baseline, samples.control].map(|values| values.into_iter().map(&convert).collect());
    Samples { ours, baseline, control }
}

pub fn bursts() -> Vec<Row> {
    let (writes, count) = (Writes::new(), 64 * MIB / (4 * KIB));
    let small = converted(writes.measure("", &format!("15 1 {} {count}", 4 * KIB)).0, |time| count as f64 / time / 1e6);
    let large = converted(writes.measure("", &format!("21 1 {} 1 memcpy", 64 * MIB)).0, |time| time * 1e3);
    vec![
        Row::new("files.burst.4KiB", "million/s", "page cache", AtLeast(6.0), &small),
        Row::new("files.burst.64MiB", "ms", "memcpy", AtMost(0.75), &large),
    ]
}

/// Each is from `open` to `close`.
pub fn fast_disk() -> Vec<Row> {
    let writes = Writes::new();
    let row = |name, (samples, until_written)| {
        let samples = converted(samples, |time| time * 1e3);
        Row::new(&format!("files.fast_disk.{name}"), "ms", "without", AtMost(1.02), &samples)
            .beside("until written", until_written)
    };
    // Four times the pool, so that the server sets the pace.
    let sustained =
        |size: usize| writes.measure("--buffer 64M", &format!("7 1 {size} {}", (256 * MIB / size).min(1 << 17)));
    let mut rows = Vec::from(
        [("8B", 8), ("4KiB", 4 * KIB), ("64KiB", 64 * KIB), ("1MiB", MIB), ("64MiB", 64 * MIB)]
            .map(|(name, size)| row(name, sustained(size))),
    );
    rows.push(row("small_files", writes.measure("", &format!("15 500 {} 1", 4 * KIB))));
    rows
}

pub fn unmatched() -> Vec<Row> {
    let samples = Writes::new().measure("", "101 unmatched").0;
    let added: Vec<_> =
        samples.ours.iter().zip(&samples.baseline).map(|(ours, baseline)| (ours - baseline) * 1e9).collect();
    vec![Row::new(
        "files.unmatched",
        "ns added",
        "allowed",
        AtMost(1.0),
        &Samples::single(middle(&added), UNMATCHED_BUDGET_NS),
    )]
}

/// Returns the result of 32,000 atoms that write into a fresh directory below `disk`, and the bytes that they wrote.
fn run_lammps(options: &str, outputs: usize, disk: &Path) -> (Value, u64) {
    let (home, files) = (tempfile::tempdir().expect("a directory"), tempfile::tempdir_in(disk).expect("a directory"));
    let (place, steps) = (files.path().display(), outputs * INTERVAL - 1);
    let input = format!(
        "units lj\nlattice fcc 0.8442\nregion cube block 0 20 0 20 0 20\ncreate_box 1 cube\ncreate_atoms 1 box\nmass * 1\n\
         velocity all create 1.44 2027\npair_style lj/cut 2.5\npair_coeff * * 1 1\nfix move all nve\n\
         dump atoms all custom {INTERVAL} {place}/dump.bin id type x y z vx vy vz fx fy fz\n\
         restart {INTERVAL} {place}/restart.*.bin\nrun {steps}\n"
    );
    fs::write(home.path().join("in"), input).expect("the directory is writable");
    let job = Job::new(program("fatnode")).words(&format!("run -n 1 --profile --out . {options} lmp -in in -log none"));
    job.with(|command| command.current_dir(&home)).limit_s(300).run().succeeded();
    let sizes =
        fs::read_dir(&files).expect("it is there").flatten().flat_map(|file| file.metadata()).map(|file| file.len());
    let result = fs::read(home.path().join("result.json")).expect("fatnode writes it");
    (serde_json::from_slice(&result).expect("it is JSON"), sizes.sum())
}

pub fn lammps() -> Vec<Row> {
    let number = |value: &Value| value.as_f64().expect("a number");
    let tmpfs = || number(&run_lammps("", OUTPUTS, "/dev/shm".as_ref()).0["wall_s"]);
    // Each interval has a dump and, but for the first, a restart file of about the same size.
    let (trial, bytes) = run_lammps("", OUTPUTS, "/dev/shm".as_ref());
    let interval = number(&trial["profile"][0]["compute_s"]) / OUTPUTS as f64;
    let disk = SlowDisk::new(2.0 * bytes as f64 / (2 * OUTPUTS - 1) as f64 / interval / DISK_LOAD);

    let [mut wall, mut stall] = <[Samples; 2]>::default();
    for _ in 0..3 {
        wall.baseline.push(tmpfs());
        let (result, _) = run_lammps("--offload-io *.bin", OUTPUTS, &disk.path);
        // The profile has all time in file calls, and so also `open` and `close`.
        let in_calls =
            result["profile"][0]["files"].as_array().expect("a list").iter().map(|file| number(&file["lost_s"]));
        let server = &result["file_servers"][0];
        stall.ours.push(in_calls.sum::<f64>().max(number(&server["stalled_s"])) + number(&server["drain_s"]));
        stall.baseline.push(number(&result["wall_s"]));
        wall.ours.push(number(&result["wall_s"]));
        wall.control.push(tmpfs());
    }
    let inline = Samples::single(number(&run_lammps("", OUTPUTS, &disk.path).0["wall_s"]), middle(&wall.baseline));
    vec![
        Row::new("files.lammps.inline_cost", "s", "tmpfs", AtLeast(1.5), &inline),
        Row::new("files.lammps.stall", "s", "the run", AtMost(0.01), &stall),
        Row::new("files.lammps.wall", "s", "tmpfs", AtMost(1.05), &wall),
    ]
}
