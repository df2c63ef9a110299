//! One split, on which jobs follow each other.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use fatnode::checkpoint::{Checkpoints, Options, Redundancy, Region, Service, tools};
use fatnode::mpi::topology::SimpleCommunicator;
use fatnode::mpi::traits::*;
use fatnode::{Client, Comm, Offload, Result, Role};
use fatnode_checkpoint_tests::tree::Tree;
use fatnode_offload_services::team::Team;

pub struct Rig {
    pub client: Client,
    pub service: Service,
    /// For a second job at the same time.
    pub rival: Service,
    pub root: PathBuf,
    pub rank: usize,
    pub ranks: usize,
    comm: Comm,
}

impl Rig {
    pub fn with(comm: &SimpleCommunicator, root: &Path, work: impl FnOnce(&Self)) {
        let mut setup = Offload::builder();
        let (service, rival) = (Service::register(&mut setup), Service::register(&mut setup));
        let Role::Client(client) = setup.split(comm).unwrap() else { return };
        let (comm, root) = (client.comm(), root.to_owned());
        let rig = Self { rank: comm.rank() as usize, ranks: comm.size() as usize, client, service, rival, root, comm };
        work(&rig);
        rig.client.finish().unwrap();
    }

    pub fn team(&self) -> Team<'_> {
        Team::new(&self.comm)
    }

    /// Has rank 0 do `work` while the others wait.
    pub fn alone<T: Default>(&self, work: impl FnOnce() -> T) -> T {
        self.team().max([0]);
        let value = if self.rank == 0 { work() } else { T::default() };
        self.team().max([0]);
        value
    }

    /// The disks as they are, on rank 0.
    pub fn disks(&self) -> Tree {
        self.alone(|| Tree::read(&self.root))
    }

    pub fn reset(&self, disks: &Tree) {
        self.alone(|| disks.write(&self.root));
    }

    pub fn shared(&self) -> Options {
        Options::new(self.root.join("shared"))
    }

    /// For a rank on this `node`. Only the last checkpoint is flushed.
    pub fn on_node(&self, node: usize, redundancy: Option<Redundancy>) -> Options {
        let (local_dir, failure_domain) = (Some(self.root.join(format!("node{node}"))), Some(node.to_string()));
        Options { local_dir, failure_domain, redundancy, global_every: NonZeroU64::new(1000), ..self.shared() }
    }

    pub fn job<T>(&self, options: &Options, work: impl FnOnce(&mut Checkpoints) -> Result<T>) -> Result<T> {
        let mut checkpoints = self.service.open(&self.client, options)?;
        let outcome = work(&mut checkpoints);
        let closed = checkpoints.close();
        outcome.and_then(|value| closed.map(|()| value))
    }

    /// This rank's state after `step`. The sizes are uneven, and each step changes a part of it.
    pub fn state(&self, step: u64) -> Vec<u64> {
        let mut random = fastrand::Rng::with_seed(self.rank as u64);
        let mut values: Vec<_> =
            (0..[9000, 300, 2500, 700, 4100][self.rank % 5]).map(|_| random.u64(..1 << 20)).collect();
        values.iter_mut().take(100).for_each(|value| *value += step);
        values
    }

    pub fn save(&self, checkpoints: &mut Checkpoints, steps: impl IntoIterator<Item = u64>) -> Result<()> {
        steps.into_iter().try_for_each(|step| checkpoints.save(step, [Region::new("state", &self.state(step))]))?;
        checkpoints.wait()
    }

    /// Restores, and checks the values.
    pub fn restore(&self, checkpoints: &mut Checkpoints) -> Result<Option<u64>> {
        let mut values = vec![0u64; self.state(0).len()];
        let step = checkpoints.restore([Region::mutable("state", &mut values)])?;
        assert!(step.is_none_or(|step| values == self.state(step)), "step {step:?} has come back wrong");
        Ok(step)
    }

    pub fn restart(&self, options: &Options) -> Result<Option<u64>> {
        self.job(options, |checkpoints| self.restore(checkpoints))
    }

    /// A first run that saves `flushed` and `unflushed` steps, and the disks if it were killed then.
    pub fn killed_after(&self, options: &Options, flushed: &[u64], unflushed: &[u64]) -> Tree {
        self.reset(&Tree::default());
        let disks = self.job(options, |checkpoints| {
            self.save(checkpoints, flushed.iter().copied())?;
            checkpoints.flush()?;
            self.save(checkpoints, unflushed.iter().copied())?;
            Ok(self.disks())
        });
        disks.unwrap()
    }

    /// The complete checkpoints in the shared directory.
    pub fn steps(&self) -> Vec<u64> {
        let listed = tools::list(&self.root.join("shared")).unwrap().checkpoints;
        listed.iter().filter(|listed| listed.complete).map(|listed| listed.step).collect()
    }
}

#[track_caller]
pub fn fails_with<T: std::fmt::Debug>(outcome: Result<T>, message: &str) {
    assert!(outcome.as_ref().is_err_and(|error| error.to_string().contains(message)), "no {message:?} in {outcome:?}");
}
