//! What a program can choose, and the launch can override.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use fatnode_node::checkpoint::{Origin, Redundancy};
use fatnode_node::settings;
use fatnode_offload_core::{Error, Result};
use serde::{Deserialize, Serialize};

/// A restore keeps every file of a chain open.
const MAX_DIFFERENTIAL: usize = 64;

/// Only the directory is required. `FATNODE_*` variables override the rest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// A directory that all nodes share, and that holds nothing else.
    pub directory: PathBuf,
    /// A directory on each node's own disk, or in its memory. It may differ between nodes.
    pub local_dir: Option<PathBuf>,
    /// What this rank's node may be lost with, such as its rack. By default each node is alone.
    pub failure_domain: Option<String>,
    /// For node-local checkpoints. By default `parity:1`, if there are several failure domains.
    pub redundancy: Option<Redundancy>,
    /// Flushes only every so many node-local checkpoints to the shared directory, and the last.
    pub global_every: Option<NonZeroU64>,
    /// Keeps every so many checkpoints for good.
    pub keep_every: Option<NonZeroU64>,
    /// Where to restore from until this directory has a checkpoint of its own.
    pub restore_from: Option<Origin>,
    /// How many checkpoints of only the changed blocks follow each full one, up to 64.
    pub differential: usize,
    /// Whether servers compress what they write.
    pub compress: bool,
    /// The time from one checkpoint until the next is due.
    pub interval: Option<Duration>,
    /// The job's mean time between failures, for Daly's interval. A day by default.
    pub mtbf: Option<Duration>,
    /// How long the program may run, from when it registers the service.
    pub time_limit: Option<Duration>,
}

impl Options {
    /// The defaults: every checkpoint is durable in `directory`.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self {
            directory: directory.into(),
            local_dir: None,
            failure_domain: None,
            redundancy: None,
            global_every: None,
            keep_every: None,
            restore_from: None,
            differential: 0,
            compress: false,
            interval: None,
            mtbf: None,
            time_limit: None,
        }
    }

    /// With this process's variables applied, checked, and with paths that mean the same to a server.
    pub(super) fn as_launched(&self) -> Result<Self> {
        let own = self.clone();
        let absolute = |path: PathBuf| match std::path::absolute(&path) {
            Ok(absolute) if absolute.to_str().is_some() => Ok(absolute),
            _ => Err(Error::Usage(format!("{path:?} cannot hold checkpoints: the path is empty, or not UTF-8"))),
        };
        let origin = |origin: Origin| Ok::<_, Error>(Origin { directory: absolute(origin.directory)?, ..origin });
        let options = Self {
            directory: absolute(own.directory)?,
            local_dir: settings::LOCAL_DIR.get()?.or(own.local_dir).map(absolute).transpose()?,
            failure_domain: settings::FAILURE_DOMAIN.get()?.or(own.failure_domain),
            redundancy: settings::REDUNDANCY.get()?.or(own.redundancy),
            global_every: settings::GLOBAL_EVERY.get()?.or(own.global_every),
            keep_every: settings::KEEP_EVERY.get()?.or(own.keep_every),
            restore_from: settings::RESTORE_FROM.get()?.or(own.restore_from).map(origin).transpose()?,
            differential: settings::DIFFERENTIAL.get()?.unwrap_or(own.differential),
            compress: settings::COMPRESS_CHECKPOINTS.get()?.unwrap_or(own.compress),
            interval: settings::CHECKPOINT_INTERVAL.get()?.or(own.interval),
            mtbf: settings::MTBF.get()?.or(own.mtbf),
            time_limit: settings::TIME_LIMIT.get()?.or(own.time_limit),
        };
        options.check().map_err(Error::Usage)?;
        Ok(options)
    }

    fn check(&self) -> Result<(), String> {
        let redundancy = self.redundancy.unwrap_or(Redundancy::None);
        redundancy.to_string().parse::<Redundancy>().map_err(|reason| format!("redundancy {redundancy}: {reason}"))?;
        if self.local_dir.is_none() && redundancy != Redundancy::None {
            Err(format!("redundancy {redundancy} protects node-local checkpoints, so it needs --local-dir"))
        } else if self.differential > MAX_DIFFERENTIAL {
            Err(format!("at most {MAX_DIFFERENTIAL} differential checkpoints can follow a full one"))
        } else if self.mtbf == Some(Duration::ZERO) {
            Err("the mean time between failures cannot be 0".into())
        } else {
            Ok(())
        }
    }

    /// What must be the same on all ranks.
    pub(super) fn common(&self) -> Self {
        Self { local_dir: self.local_dir.as_ref().map(|_| PathBuf::new()), failure_domain: None, ..self.clone() }
    }
}
