//! What the cases have in common.

use std::fmt::Debug;
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use fatnode::mpi::topology::SimpleCommunicator;
use fatnode::mpi::traits::*;
use fatnode::{AnyResult, Builder, Client, Role};
use fatnode_tests::eventually;

#[derive(Parser)]
pub struct Options {
    /// An empty directory that all ranks see.
    dir: PathBuf,
    /// Initialise MPI here, at the lowest thread level.
    #[arg(long)]
    pub single_threaded: bool,
    /// Have the kernel refuse `process_vm_readv`, as container profiles do.
    #[arg(long)]
    pub forbid_pulling: bool,
}

pub struct Rig<'a> {
    pub world: &'a SimpleCommunicator,
    pub options: &'a Options,
    pub case: &'a str,
}

impl Rig<'_> {
    /// Splits the world, and runs `work` on the clients.
    pub fn run(&self, setup: Builder, work: impl FnOnce(&Client) -> AnyResult<()>) -> AnyResult<()> {
        if let Role::Client(client) = setup.split(self.world)? {
            work(&client)?;
            client.finish()?;
        }
        Ok(())
    }

    pub fn rank(&self) -> usize {
        self.world.rank() as usize
    }

    pub fn gate(&self, name: impl std::fmt::Display) -> Gate {
        Gate(self.options.dir.join(format!("{}-{name}", self.case)))
    }

    pub fn has_server_ranks(&self, client: &Client) -> bool {
        client.comm().size() < self.world.size()
    }

    /// Whether each server is a thread that only its own client can reach.
    pub fn has_private_servers(&self, client: &Client) -> bool {
        !self.has_server_ranks(client) && self.options.single_threaded
    }
}

/// A signal between processes that does not go through fatnode.
#[derive(Clone)]
pub struct Gate(PathBuf);

impl Gate {
    pub fn open(&self) {
        std::fs::write(&self.0, "").unwrap();
    }

    pub fn is_open(&self) -> bool {
        self.0.exists()
    }

    pub fn pass(&self) {
        eventually(&format!("{} opens", self.0.display()), || self.is_open());
    }
}

/// Sleeps while it waits, because there are more ranks than cores.
pub fn barrier(comm: &SimpleCommunicator) {
    let mut request = comm.immediate_barrier();
    while let Err(pending) = request.test() {
        request = pending;
        std::thread::sleep(Duration::from_micros(200));
    }
}

#[track_caller]
pub fn assert_fails<T>(outcome: fatnode::Result<T>, parts: &[&str]) {
    let message = outcome.err().expect("an error").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

/// `len` values that differ by `seed` and by position.
pub fn pattern(seed: usize, len: usize) -> Vec<u32> {
    (0..len).map(|i| (i as u32).wrapping_mul(2_654_435_761) ^ seed as u32).collect()
}

/// Compares without printing megabytes.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(found: &[T], expected: &[T]) {
    assert_eq!(found.len(), expected.len());
    assert_eq!(found.iter().zip(expected).enumerate().find(|(_, (found, expected))| found != expected), None);
}

pub fn forbid_pulling() {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k: u32, jt: u8| libc::sock_filter { code: code as u16, jt, jf: 0, k };
    let mut filter = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_process_vm_readv as u32, 2),
        step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_process_vm_writev as u32, 1),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    nix::sys::prctl::set_no_new_privs().unwrap();
    // SAFETY: the program and its filter outlive the call.
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program) }, 0);
}
