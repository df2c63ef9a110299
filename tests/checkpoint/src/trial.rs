//! One seeded trial: `heat` is killed, meets a mishap, may be killed again as it recovers, and must
//! end as if nothing had happened. Each node is a directory and a failure domain.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use fatnode_tests::{Job, mpiexec};

use crate::site::{STEPS, Site, Victim};
use crate::tree::{Harm, Tree};

/// Ranks `$1` apart share a node, of the list `$2`, and the last of each is its server if they are several.
const PLACE: &str = r#"each=$1 rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}
node=$(echo "$2" | cut -d, -f$((rank / each + 1)))
[ "$each" = 1 ] || if [ $((rank % each + 1)) = "$each" ]; then export FATNODE_IS_SERVER=yes; else export FATNODE_IS_SERVER=no; fi
[ -z "$0" ] || export FATNODE_LOCAL_DIR="$0/node$node" FATNODE_FAILURE_DOMAIN="$node"
shift 2; exec "$@""#;

/// What happens between the launches.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mishap {
    /// Only the kill.
    Nothing,
    /// As many disks as the redundancy allows.
    LostDisks,
    /// One more.
    TooManyLostDisks,
    /// To any one file of the checkpoints.
    Damage,
    /// The job goes on with a node fewer, whose disk is lost, or with one more.
    OtherRankCount,
    /// The ranks land on other nodes.
    OtherOrder,
}

use Mishap::*;

/// Consecutive seeds go through these.
pub const MISHAPS: [Mishap; 6] = [Nothing, LostDisks, TooManyLostDisks, Damage, OtherRankCount, OtherOrder];

struct Trial {
    site: Site,
    random: Rng,
    nodes: Vec<usize>,
    ranks_per_node: usize,
    is_local: bool,
    settings: Vec<(&'static str, String)>,
}

/// Panics if the trial fails. Returns how many kills have hit a running job.
pub fn run(seed: u64) -> usize {
    let (mut random, mishap) = (Rng::with_seed(seed), MISHAPS[seed as usize % MISHAPS.len()]);
    let is_local = mishap != Nothing && mishap != Damage || random.bool();
    let (nodes, redundancy, losses) =
        random.choice([(2, "partner", 1), (3, "parity:1", 1), (3, "parity:2", 2)]).unwrap();
    let mut settings = vec![("FATNODE_COMPRESS_CHECKPOINTS", random.bool().to_string())];
    settings.extend(is_local.then(|| ("FATNODE_REDUNDANCY", redundancy.into())));
    settings.extend(random.bool().then(|| ("FATNODE_GLOBAL_EVERY", "4".into())));
    settings.extend((random.u8(..4) == 0).then(|| ("FATNODE_KEEP_EVERY", "3".into())));
    // Two checkpoints that share a base do not outlive damage to that.
    settings.extend((mishap != Damage && random.bool()).then(|| ("FATNODE_DIFFERENTIAL", "2".into())));
    let mut site = Site::default();
    site.format = if random.u8(..4) == 0 { "hdf5" } else { "npy" };
    let ranks_per_node = random.usize(1..=2);
    let mut trial = Trial { site, random, nodes: (0..nodes).collect(), ranks_per_node, is_local, settings };
    println!(
        "trial {seed}: {mishap:?}, {nodes} nodes of {ranks_per_node}, {}, {:?}",
        trial.site.format, trial.settings
    );

    // These need something to fall back to.
    let first = if matches!(mishap, TooManyLostDisks | Damage) { 12 } else { 0 };
    for steps in (6..=first).step_by(6) {
        trial.launch(steps).run().succeeded();
    }
    let step = trial.random.u64(first..STEPS - 6);
    let mut hits = usize::from(trial.launch_and_kill(step / 6 * 6));
    trial.suffer(mishap, losses);
    if trial.random.bool() {
        hits += usize::from(trial.launch_and_kill(0));
    }
    trial.site.check(trial.launch(STEPS).run());
    hits
}

impl Trial {
    fn launch(&self, steps: u64) -> Job {
        let nodes = self.nodes.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
        let disks = if self.is_local { self.site.path("disks") } else { "".into() };
        let launcher = self.site.tidy(mpiexec(self.nodes.len() * self.ranks_per_node)).limit_s(180);
        let launcher = self.settings.iter().fold(launcher, |job, (name, value)| job.env(name, value));
        let placed = launcher.args(["sh", "-c", PLACE]).arg(disks).arg(self.ranks_per_node.to_string()).arg(nodes);
        placed.command_of(&self.site.heat(steps))
    }

    /// Kills a little after the job has begun to save `step`, or for 0 has opened its directory.
    fn launch_and_kill(&mut self, step: u64) -> bool {
        let lock = || fs::read(self.site.path("run/checkpoints/lock")).unwrap_or_default();
        let (before, start, job) = (lock(), Instant::now(), self.launch(STEPS).spawn());
        let has_opened = || !lock().is_empty() && lock() != before;
        let has_come = || if step == 0 { has_opened() } else { self.site.newest("part-00000") >= Some(step) };
        while !has_come() && !job.stdout().contains("checksum") {
            assert!(start.elapsed().as_secs() < 120 && !job.stderr().contains("fatnode: rank"), "{}", job.stderr());
            sleep(Duration::from_micros(500));
        }
        sleep(Duration::from_micros(self.random.u64(..15_000)));
        let victims = [Victim::Everything, Victim::Client, Victim::Server];
        let victim = victims[self.random.usize(..=self.ranks_per_node)];
        let hit = victim.kill(&job, &mut self.random) && !job.stdout().contains("checksum");
        // The others get some time to go on, as they would under a launcher.
        sleep(Duration::from_millis(if victim == Victim::Everything { 0 } else { self.random.u64(..200) }));
        Victim::Everything.kill(&job, &mut self.random);
        hit
    }

    fn suffer(&mut self, mishap: Mishap, losses: usize) {
        let lose = |node: usize| drop(fs::remove_dir_all(self.site.path(&format!("disks/node{node}"))));
        match mishap {
            Nothing => {}
            LostDisks | TooManyLostDisks => {
                for node in self.random.choose_multiple(0..self.nodes.len(), losses + usize::from(mishap != LostDisks))
                {
                    lose(node);
                    self.nodes[node] += 10;
                }
            }
            Damage => {
                let roots = ["run/checkpoints", "disks"].map(|root| self.site.path(root));
                let files = |root| Tree::read(root).files().map(|file| root.join(file)).collect::<Vec<_>>();
                let file =
                    self.random.choice(roots.iter().map(|root| &**root).flat_map(files).collect::<Vec<_>>()).unwrap();
                self.random.choice(Harm::ALL).unwrap().strike(&file, &mut self.random);
            }
            OtherRankCount if self.random.bool() => lose(self.nodes.remove(0)),
            OtherRankCount => self.nodes.insert(0, 10),
            OtherOrder => self.nodes.rotate_left(1),
        }
    }
}
