//! Experiments that run in processes of their own.

use std::io::{self, IoSliceMut};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use mpi::Threading;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::{Pid, alarm};

const SAMPLE: &[u8] = b"pulled by fatnode";
const TIME_LIMIT_S: u32 = 30;

#[derive(Subcommand)]
pub enum Probe {
    /// Print the highest thread level that MPI grants
    #[command(hide = true)]
    ThreadLevel,
    /// Print where a sample lies in this process, and keep it there until standard input ends
    #[command(hide = true)]
    Offer {
        /// The process to grant access to
        reader: Option<u64>,
    },
    /// Read the sample that standard input describes
    #[command(hide = true)]
    Pull,
}

pub fn command(probe: &str) -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["probe", probe]);
    Ok(command)
}

impl Probe {
    pub fn run(self) -> Result<()> {
        alarm::set(TIME_LIMIT_S);
        match self {
            Self::ThreadLevel => {
                let (_universe, level) =
                    mpi::initialize_with_threading(Threading::Multiple).context("MPI is in use")?;
                println!("MPI_THREAD_{}", format!("{level:?}").to_uppercase());
            }
            Self::Offer { reader } => {
                if let Some(reader) = reader {
                    // SAFETY: the call takes no pointers. It fails only where there is no Yama to satisfy.
                    unsafe { libc::prctl(libc::PR_SET_PTRACER, reader, 0, 0, 0) };
                }
                println!("{} {}", std::process::id(), SAMPLE.as_ptr() as usize);
                io::read_to_string(io::stdin())?;
            }
            Self::Pull => {
                let offer = io::stdin().lines().next().context("nothing was offered")??;
                let (pid, address) = offer.split_once(' ').context("the offer is garbled")?;
                let mut copy = vec![0; SAMPLE.len()];
                let source = RemoteIoVec { base: address.parse()?, len: SAMPLE.len() };
                process_vm_readv(Pid::from_raw(pid.parse()?), &mut [IoSliceMut::new(&mut copy)], &[source])?;
                ensure!(copy == SAMPLE, "the sample arrived damaged");
            }
        }
        Ok(())
    }
}
