//! The preload shim, which this executable carries, and what a rank needs to run under it.

mod identity;
mod watchdog;

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::process;

use fatnode_node::settings::{APP, PROFILE, PROGRESS, WATCH};
use nix::sys::memfd::{MFdFlags, memfd_create};
use serde::{Deserialize, Serialize};

pub use identity::{Identity, forget_outer_job};
pub use watchdog::Watchdog;

use crate::plan::Variable;

const LIBRARY: &[u8] = include_bytes!(env!("SHIM"));
/// What `/proc/PID/maps` calls the library.
const NAME: &str = "fatnode-shim";

/// What the shim is to do for a program.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Duties {
    /// Give it its own world.
    pub split: bool,
    pub profile: bool,
    pub progress: bool,
    /// Report when it starts and ends MPI, as the other duties do anyway.
    pub watch: bool,
}

impl Duties {
    pub fn any(self) -> bool {
        self.are_essential() || self.watch
    }

    /// Whether the run is wrong unless the shim takes effect.
    pub fn are_essential(self) -> bool {
        self.split || self.profile || self.progress
    }

    /// The request to the shim in the job's program with this `index`.
    pub fn variables(self, index: usize) -> [Variable; 4] {
        [
            (APP.name, self.split.then_some(index)),
            (PROFILE.name, self.profile.then_some(1)),
            (PROGRESS.name, self.progress.then_some(1)),
            (WATCH.name, self.watch.then_some(1)),
        ]
        .map(|(name, value)| value.map_or(Variable::Unset(name.into()), |value| Variable::set(name, value)))
    }
}

/// The shim in a node's memory. So it needs no directory that is shared, allows execution and has a plain name.
pub struct Library(File);

impl Library {
    pub fn new() -> io::Result<Self> {
        let mut file = File::from(memfd_create(NAME, MFdFlags::MFD_CLOEXEC)?);
        file.write_all(LIBRARY)?;
        // An executable that its user may not read starts with its `/proc` directory closed.
        nix::sys::prctl::set_dumpable(true)?;
        Ok(Self(file))
    }

    /// It holds for this user's processes on this node, while this one lives.
    pub fn preload(&self) -> Variable {
        Variable::Prepend("LD_PRELOAD".into(), format!("/proc/{}/fd/{}", process::id(), self.0.as_raw_fd()).into())
    }
}
