//! `checkpoint-ranks MEASUREMENT DISK`: takes the measurements of `checkpoint.*`. `DISK` is a
//! directory on a real disk, and `/dev/shm` stands for a node's memory.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{Read, Write};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use fatnode::checkpoint::{Checkpoints, Options, Region, Service, tools};
use fatnode::mpi::traits::*;
use fatnode::{Client, Frozen, Offload, Role};
use fatnode_bench::{Samples, Side, time};
use fatnode_offload_services::team::Team;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};

const LARGE: usize = 256 << 20;
/// Name, number of regions, and the size of each.
const WORKLOADS: [(&str, usize, usize); 2] = [("256MiB", 1, LARGE), ("1000_regions", 1000, 8 << 10)];

struct Bench {
    client: Client,
    service: Service,
    disk: PathBuf,
    memory: tempfile::TempDir,
}

/// The regions of one rank, all in one allocation.
struct State {
    names: Vec<String>,
    bytes: Vec<u8>,
}

fn main() {
    let arguments: Vec<_> = std::env::args().collect();
    fatnode::with_mpi(|world| {
        let mut setup = Offload::builder();
        let service = Service::register(&mut setup);
        let Role::Client(client) = setup.split(world)? else { return Ok(()) };
        let bench =
            Bench { client, service, disk: arguments[2].clone().into(), memory: tempfile::tempdir_in("/dev/shm")? };
        let workloads = WORKLOADS.into_iter();
        match &*arguments[1] {
            "stall" => workloads.for_each(|(name, count, each)| bench.stalls(name, &State::new(count, each))),
            "durable" => workloads.for_each(|(name, count, each)| bench.durable(name, &State::new(count, each))),
            "restore" => workloads.for_each(|(name, count, each)| bench.restore(name, State::new(count, each))),
            "parity" => workloads.for_each(|(name, count, each)| bench.parity(name, count, each)),
            "differential" => bench.differential(),
            _ => bench.due(),
        }
        bench.client.finish()?;
        Ok(())
    });
}

impl State {
    fn new(count: usize, each: usize) -> Self {
        let mut bytes = vec![0; count * each];
        fastrand::Rng::with_seed(1).fill(&mut bytes);
        Self { names: (0..count).map(|number| format!("region {number}")).collect(), bytes }
    }

    fn each(&self) -> usize {
        (self.bytes.len() / self.names.len()).max(1)
    }

    fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        self.bytes.chunks(self.each())
    }

    fn copied(&self) -> impl Iterator<Item = Region<'_>> {
        self.names.iter().zip(self.pieces()).map(|(name, piece)| Region::new(name, piece))
    }

    fn repeats(&self) -> usize {
        if self.names.len() == 1 { 7 } else { 31 }
    }

    /// The milliseconds that it takes to write a new file.
    fn write(&self, directory: &Path, sync: bool) -> f64 {
        let path = directory.join("plain");
        let seconds = time(|| {
            let mut file = File::create(&path).unwrap();
            file.write_all(&self.bytes).and_then(|()| if sync { file.sync_all() } else { Ok(()) }).unwrap();
        });
        fs::remove_file(path).unwrap();
        self.rest();
        1e3 * seconds
    }

    /// Lets the removal of older files end, so that it disturbs neither side.
    fn rest(&self) {
        sleep(Duration::from_millis(if self.names.len() == 1 { 60 } else { 5 }));
    }
}

impl Bench {
    /// Without flushes, which would disturb the baseline.
    fn options(&self, local_dir: Option<&Path>) -> Options {
        let local_dir = local_dir.map(|directory| directory.join("local"));
        Options { local_dir, global_every: NonZeroU64::new(1 << 30), ..Options::new(self.disk.join("shared")) }
    }

    fn job(&self, options: &Options, work: impl FnOnce(&mut Checkpoints)) {
        let mut checkpoints = self.service.open(&self.client, options).unwrap();
        work(&mut checkpoints);
        // Nothing is left to flush after an empty one.
        checkpoints.save(0, []).and(checkpoints.close()).unwrap();
        if self.client.comm().rank() == 0 {
            fs::remove_dir_all(&options.directory).unwrap();
        }
        Team::new(&self.client.comm()).max([0]);
    }

    /// The milliseconds until a save returns, and until it counts.
    fn save<'a>(checkpoints: &mut Checkpoints, state: &State, regions: impl Iterator<Item = Region<'a>>) -> [f64; 2] {
        let stall = time(|| checkpoints.save(1, regions).unwrap());
        let rest = time(|| checkpoints.wait().unwrap());
        state.rest();
        [1e3 * stall, 1e3 * (stall + rest)]
    }

    fn stalls(&self, name: &str, state: &State) {
        for (level, local_dir) in [("memory", Some(self.memory.path())), ("disk", Some(&*self.disk)), ("global", None)]
        {
            self.job(&self.options(local_dir), |checkpoints| {
                let samples = Samples::interleaved(state.repeats() - 2, |side| match side {
                    Side::Ours => Self::save(checkpoints, state, state.copied())[0],
                    Side::Baseline => state.write(self.memory.path(), false),
                });
                samples.report(&format!("copied.{level}.{name}"));
            });
        }
        self.job(&self.options(Some(self.memory.path())), |checkpoints| {
            let shared: Vec<Frozen<u8>> = state.pieces().map(|piece| self.client.copy(piece).unwrap()).collect();
            let borrowed: Vec<_> = state.pieces().map(|piece| Arc::new(piece.to_vec())).collect();
            for mode in ["shared", "borrowed"] {
                let region = |(number, name)| match mode {
                    "shared" => Region::new(name, &shared[number]),
                    _ => Region::new(name, Arc::clone(&borrowed[number])),
                };
                let stall = |_| Self::save(checkpoints, state, state.names.iter().enumerate().map(region))[0];
                let ours = (0..state.repeats()).map(stall).collect();
                Samples { ours, ..Samples::single(0.0, 1.0) }.report(&format!("{mode}.{name}"));
            }
        });
    }

    fn durable(&self, name: &str, state: &State) {
        self.job(&self.options(Some(&self.disk)), |checkpoints| {
            let samples = Samples::interleaved(state.repeats(), |side| match side {
                Side::Ours => Self::save(checkpoints, state, state.copied())[1],
                Side::Baseline => state.write(&self.disk, true),
            });
            samples.report(name);
        });
    }

    /// Four hosts share the workload, and the baseline is one process that writes all of it. For the
    /// stall, one host has it all, as four that copy at once would measure the lack of cores.
    fn parity(&self, name: &str, count: usize, each: usize) {
        let comm = self.client.comm();
        let (team, whole) = (Team::new(&comm), State::new(count, if comm.rank() == 0 { each } else { 0 }));
        let quarter = if count == 1 { State::new(1, each / 4) } else { State::new(count / 4, each) };
        self.job(&self.options(Some(self.memory.path())), |checkpoints| {
            for (row, state, figure) in [("protected", &quarter, 1), ("stall", &whole, 0)] {
                let samples = Samples::interleaved(state.repeats(), |side| {
                    team.max([0]);
                    let own = match side {
                        Side::Ours => Self::save(checkpoints, state, state.copied())[figure],
                        Side::Baseline if team.rank() == 0 => whole.write(self.memory.path(), false),
                        Side::Baseline => 0.0,
                    };
                    let counts = row == "protected" || team.rank() == 0;
                    team.max([if counts { (1e6 * own) as u64 } else { 0 }])[0] as f64 / 1e6
                });
                if team.rank() == 0 {
                    samples.report(&format!("{row}.{name}"));
                }
            }
        });
    }

    fn restore(&self, name: &str, mut state: State) {
        let (options, plain, each) = (self.options(None), self.disk.join("plain"), state.each());
        let open = || self.service.open(&self.client, &options).unwrap();
        let mut checkpoints = open();
        checkpoints.save(1, state.copied()).and(checkpoints.close()).unwrap();
        fs::write(&plain, &state.bytes).and_then(|()| File::open(&plain)?.sync_all()).unwrap();
        let part =
            options.directory.join(&tools::list(&options.directory).unwrap().checkpoints[0].name).join("part-00000");
        for cache in ["cold", "cached"] {
            let samples = Samples::interleaved(state.repeats(), |side| {
                if cache == "cold" {
                    let file = File::open(if side == Side::Ours { &part } else { &plain }).unwrap();
                    posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).unwrap();
                }
                if side == Side::Baseline {
                    return 1e3 * time(|| File::open(&plain).unwrap().read_exact(&mut state.bytes).unwrap());
                }
                let regions =
                    state.names.iter().zip(state.bytes.chunks_mut(each)).map(|(name, it)| Region::mutable(name, it));
                let mut checkpoints = open();
                let seconds = time(|| assert_eq!(checkpoints.restore(regions), Ok(Some(1))));
                checkpoints.close().unwrap();
                1e3 * seconds
            });
            samples.report(&format!("{cache}.{name}"));
        }
        fs::remove_dir_all(&options.directory).unwrap();
    }

    /// One run of 64 KiB changes in every twenty, at any byte.
    fn differential(&self) {
        const RUN: usize = 64 << 10;
        let options = Options { differential: 1, ..self.options(None) };
        for (name, count, each) in WORKLOADS {
            let (mut state, mut random) = (State::new(count, each), fastrand::Rng::with_seed(2));
            self.job(&options, |checkpoints| {
                checkpoints.save(1, state.copied()).unwrap();
                for stretch in state.bytes.chunks_exact_mut(20 * RUN) {
                    stretch[random.usize(..19 * RUN)..][..RUN].iter_mut().for_each(|byte| *byte = !*byte);
                }
                checkpoints.save(2, state.copied()).and(checkpoints.wait()).unwrap();
                let listed = tools::list(&options.directory).unwrap().checkpoints;
                let [full, changes] = [0, 1].map(|number| listed[number].bytes.unwrap() as f64 / f64::from(1 << 20));
                Samples::single(changes, full).report(name);
            });
        }
    }

    fn due(&self) {
        const CALLS: u32 = 2_000_000;
        self.job(&Options { interval: Some(Duration::from_secs(3600)), ..self.options(None) }, |checkpoints| {
            let each = |_| 1e9 * time(|| (0..CALLS).for_each(|_| _ = black_box(checkpoints.due()))) / f64::from(CALLS);
            let samples = Samples { ours: (0..9).map(each).collect(), ..Samples::single(0.0, 100.0) };
            if self.client.comm().rank() == 0 {
                samples.report("due");
            }
        });
    }
}
