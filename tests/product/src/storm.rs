//! One seeded trial of all features at once. `heat` meets faults in up to three launches, and then runs in peace.
//!
//! Every launch must end by itself and leave nothing behind. One that exits with 0 must have every byte right.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use fatnode_checkpoint_tests::site::{STEPS, Site};
use fatnode_tests::{Finished, Job, Running, Testbed, eventually, program};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::disk::Disk;

/// Each rank first writes a file of its own, as an unmodified program would.
const LOGGING: &str = r#"seq 30000 | tee "$0/${OMPI_COMM_WORLD_RANK:-$PMI_RANK}.log" >/dev/null && exec "$@""#;

/// What happens to a launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// SIGKILL to a client or a server.
    KilledRank,
    /// To any process: also an agent, a relay, a file server, the MPI's launcher or fatnode's.
    KilledAnything,
    /// SIGSTOP to any process, and SIGCONT up to two seconds later.
    Suspended,
    /// SIGTERM, SIGINT or SIGUSR1 to the launcher.
    ToldToStop,
    /// For a moment, or to the launch's end.
    FullDisk,
}

use Fault::*;

struct Trial {
    // The disks go before the sites that they are in.
    disks: Vec<Disk>,
    /// Two are co-located.
    sites: Vec<Site>,
    testbed: Option<Testbed>,
    options: String,
    random: Rng,
}

/// Panics if the trial fails. Returns the faults that have hit a running job, and whether a disk was slow.
pub fn run(seed: u64) -> (Vec<Fault>, bool) {
    let mut random = Rng::with_seed(seed);
    let (is_slow, hosts) = (random.u8(..3) == 0, random.choice([1, 1, 2, 3]).unwrap());
    let mut sites: Vec<_> = (0..if random.u8(..4) == 0 { 2 } else { 1 }).map(|_| Site::default()).collect();
    sites.iter_mut().for_each(|site| site.format = random.choice(["npy", "hdf5"]).unwrap());
    let disks = sites.iter().map(|site| Disk::new(site, is_slow)).collect();
    let testbed = (hosts > 1).then(|| sites[0].testbed(hosts).expect("this is root"));

    let mut options = format!("-n {}", hosts * random.usize(1..=2));
    let mut add = |option: &str| options += if random.bool() { option } else { "" };
    [" --servers-per-node 1", " --progress", " --buffer 1M"].into_iter().for_each(&mut add);
    if sites.len() == 1 {
        let local = if hosts > 1 { "/mnt/local".into() } else { sites[0].path("disks").display().to_string() };
        [" --offload-io *.log", " --restarts 2", &format!(" --local-dir {local}")].into_iter().for_each(add);
    }
    println!(
        "trial {seed}: {} on {hosts}, slow {is_slow}, {options}",
        sites.iter().map(|it| it.format).collect::<Vec<_>>().join(" : ")
    );

    let (mut trial, mut hits) = (Trial { disks, sites, testbed, options, random }, Vec::new());
    for _ in 0..trial.random.usize(1..=3) {
        let mut job = trial.launch(hosts).spawn();
        hits.extend(trial.strike(&job));
        let ended = trial.ended(&mut job);
        if ended.code == 0 {
            trial.check(ended);
            return (hits, is_slow);
        }
    }
    let ended = trial.ended(&mut trial.launch(hosts).spawn());
    trial.check(ended);
    (hits, is_slow)
}

fn read(process: Pid, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{process}/{file}")).unwrap_or_default()).into_owned()
}

impl Trial {
    fn launch(&self, hosts: usize) -> Job {
        let command = if self.sites.len() > 1 { "colocate" } else { "run" };
        let mut job =
            self.sites[0].tidy(Job::new(program("fatnode"))).arg(command).words("--oversubscribe --grace 3s --out");
        job = job.arg(self.sites[0].path("out")).args((hosts > 1).then(|| format!("--hosts=node[1-{hosts}]")));
        for (position, site) in self.sites.iter().enumerate() {
            job = job.args((position > 0).then_some(":")).words(&self.options).args(["sh", "-c", LOGGING]);
            job = job.arg(site.path("logs")).command_of(&site.heat(STEPS));
        }
        match &self.testbed {
            Some(testbed) => testbed.host(job),
            None => job,
        }
        .limit_s(240)
    }

    /// Some come while the job starts, and the others soon after it has begun a further checkpoint.
    fn strike(&mut self, job: &Running) -> Option<Fault> {
        let (site, start) = (&self.sites[0], Instant::now());
        if self.random.u8(..4) == 0 {
            sleep(Duration::from_millis(self.random.u64(..700)));
        } else {
            let step = site.newest("part-00000").unwrap_or(0) + 6 * self.random.u64(1..5);
            while site.newest("part-00000") < Some(step) && !job.has_ended() && start.elapsed().as_secs() < 200 {
                sleep(Duration::from_millis(2));
            }
            sleep(Duration::from_micros(self.random.u64(..15_000)));
        }
        let fault =
            self.random.choice([KilledRank, KilledAnything, KilledAnything, Suspended, ToldToStop, FullDisk]).unwrap();
        let mut processes = job.processes();
        processes.retain(|&process| match fault {
            KilledRank => read(process, "comm") == "heat\n",
            ToldToStop => read(process, "comm") == "fatnode\n" && read(process, "cmdline").contains("--grace"),
            _ => true,
        });
        let victim = self.random.choice(processes)?;
        println!("  {fault:?}: {:.70}", read(victim, "cmdline").replace('\0', " "));
        match fault {
            KilledRank | KilledAnything => kill(victim, Signal::SIGKILL).ok()?,
            ToldToStop => kill(victim, self.random.choice([Signal::SIGTERM, Signal::SIGINT, Signal::SIGUSR1])).ok()?,
            Suspended => {
                kill(victim, Signal::SIGSTOP).ok()?;
                sleep(Duration::from_millis(self.random.u64(..2000)));
                let _ = kill(victim, Signal::SIGCONT);
            }
            FullDisk => {
                self.disks[0].fill(self.random.u64(..400_000));
                if self.random.bool() {
                    sleep(Duration::from_millis(self.random.u64(..300)));
                    self.disks[0].make_room();
                }
            }
        }
        Some(fault)
    }

    fn ended(&self, job: &mut Running) -> Finished {
        let ended = job.wait();
        eventually("all processes have gone", || job.processes().is_empty());
        let mut names = fs::read_dir("/dev/shm").unwrap().map(|entry| entry.unwrap().file_name());
        assert_eq!(names.find(|name| name.to_string_lossy().contains("fatnode")), None);
        self.disks[0].make_room();
        println!("  status {}", ended.code);
        ended
    }

    fn check(&self, ended: Finished) {
        let (Finished { code, stdout, stderr }, numbers) =
            (ended.succeeded(), (1..=30_000).map(|number| format!("{number}\n")));
        let numbers: String = numbers.collect();
        for (site, log) in self.sites.iter().zip(["out/sh.out", "out/sh.2.out"]) {
            let stdout = if self.sites.len() > 1 {
                fs::read_to_string(self.sites[0].path(log)).unwrap()
            } else {
                stdout.clone()
            };
            site.check(Finished { code, stdout, stderr: stderr.clone() });
            let logs: Vec<_> =
                fs::read_dir(site.path("logs")).unwrap().map(|log| fs::read(log.unwrap().path()).unwrap()).collect();
            assert!(!logs.is_empty() && logs.iter().all(|log| log == numbers.as_bytes()), "a log is wrong\n{stderr}");
        }
    }
}
