//! The `FATNODE_*` variables, declared once for the launcher that sets them and the libraries
//! that read them. `docs/settings.md` describes each.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use crate::checkpoint::{Origin, Redundancy};
use crate::{size, time};

/// One environment variable, and how to read it.
pub struct Setting<T> {
    /// The variable's name.
    pub name: &'static str,
    parse: fn(&str) -> Result<T, String>,
}

/// A variable whose value makes no sense.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{name}={value:?}: {reason}")]
pub struct BadSetting {
    name: &'static str,
    value: String,
    reason: String,
}

impl<T> Setting<T> {
    const fn new(name: &'static str, parse: fn(&str) -> Result<T, String>) -> Self {
        Self { name, parse }
    }

    /// The value in this process's environment. A blank variable counts as unset.
    pub fn get(&self) -> Result<Option<T>, BadSetting> {
        let value = std::env::var_os(self.name).unwrap_or_default();
        let not_text =
            || BadSetting { name: self.name, value: value.display().to_string(), reason: "expected UTF-8".into() };
        self.read(value.to_str().ok_or_else(not_text)?)
    }

    fn read(&self, value: &str) -> Result<Option<T>, BadSetting> {
        let text = Some(value.trim()).filter(|text| !text.is_empty());
        text.map(self.parse).transpose().map_err(|reason| BadSetting {
            name: self.name,
            value: value.to_owned(),
            reason,
        })
    }
}

/// The highest so many ranks of each node are servers.
pub const SERVERS_PER_NODE: Setting<usize> = Setting::new("FATNODE_SERVERS_PER_NODE", count);
/// The highest so many ranks of the job are servers.
pub const SERVERS: Setting<usize> = Setting::new("FATNODE_SERVERS", count);
/// All ranks on the last so many nodes are servers.
pub const SERVER_NODES: Setting<usize> = Setting::new("FATNODE_SERVER_NODES", count);
/// Whether this rank is a server. It overrides the three counts.
pub const IS_SERVER: Setting<bool> = Setting::new("FATNODE_IS_SERVER", switch);
/// Bytes that the buffer pools of one node may take together.
pub const BUFFER: Setting<u64> = Setting::new("FATNODE_BUFFER", size::parse);
/// How many programs the job has, which divide the default for [`BUFFER`].
pub const PROGRAMS: Setting<usize> = Setting::new("FATNODE_PROGRAMS", count);
/// Whether servers may pull borrowed data out of their clients' memory.
pub const PULL: Setting<bool> = Setting::new("FATNODE_PULL", switch);
/// Whether clients reach the server ranks of their own node through shared memory.
pub const SHARED_MEMORY: Setting<bool> = Setting::new("FATNODE_SHARED_MEMORY", switch);
/// The socket on which this process's agent listens for records. Only the launcher sets it.
pub const AGENT: Setting<String> = Setting::new("FATNODE_AGENT", |name| Ok(name.to_owned()));
/// How to reach this node's file server, with `--offload-io`. Only the launcher sets it.
pub const FILES: Setting<String> = Setting::new("FATNODE_FILES", |access| Ok(access.to_owned()));
/// The index of this rank's application. The shim gives ranks with the same index a world of their own.
pub const APP: Setting<usize> = Setting::new("FATNODE_APP", count);
/// Whether the shim times MPI calls and file calls.
pub const PROFILE: Setting<bool> = Setting::new("FATNODE_PROFILE", switch);
/// Whether the shim runs the progress engine.
pub const PROGRESS: Setting<bool> = Setting::new("FATNODE_PROGRESS", switch);
/// A spare CPU for the progress engine, which otherwise shares the rank's.
pub const PROGRESS_CPU: Setting<usize> = Setting::new("FATNODE_PROGRESS_CPU", count);
/// Whether the shim sends its records even if it has nothing else to do.
pub const WATCH: Setting<bool> = Setting::new("FATNODE_WATCH", switch);
/// Seconds for which the shim waits, after `MPI_Init`, for all ranks to come and split the world.
pub const JOIN_TIMEOUT: Setting<usize> = Setting::new("FATNODE_JOIN_TIMEOUT", count);
/// `NAME=VALUE` words that hold only while MPI starts. MPI needs the job's rank and size in
/// variables where the program is to find its application's.
pub const INIT_ENV: Setting<Vec<(String, String)>> = Setting::new("FATNODE_INIT_ENV", assignments);
/// Where each node keeps its checkpoints.
pub const LOCAL_DIR: Setting<PathBuf> = Setting::new("FATNODE_LOCAL_DIR", |path| Ok(path.into()));
/// How node-local checkpoints outlive their nodes.
pub const REDUNDANCY: Setting<Redundancy> = Setting::new("FATNODE_REDUNDANCY", str::parse);
/// What this node may be lost with, such as its rack, if that is more than itself.
pub const FAILURE_DOMAIN: Setting<String> = Setting::new("FATNODE_FAILURE_DOMAIN", |label| Ok(label.to_owned()));
/// Every so many checkpoints, one is flushed to the shared directory.
pub const GLOBAL_EVERY: Setting<NonZeroU64> = Setting::new("FATNODE_GLOBAL_EVERY", positive);
/// Every so many checkpoints, one is kept for good.
pub const KEEP_EVERY: Setting<NonZeroU64> = Setting::new("FATNODE_KEEP_EVERY", positive);
/// The checkpoint of another run that this one starts from.
pub const RESTORE_FROM: Setting<Origin> = Setting::new("FATNODE_RESTORE_FROM", str::parse);
/// How many differential checkpoints may follow a full one.
pub const DIFFERENTIAL: Setting<usize> = Setting::new("FATNODE_DIFFERENTIAL", count);
/// Whether checkpoints are compressed.
pub const COMPRESS_CHECKPOINTS: Setting<bool> = Setting::new("FATNODE_COMPRESS_CHECKPOINTS", switch);
/// The time from one checkpoint until the next is due.
pub const CHECKPOINT_INTERVAL: Setting<Duration> = Setting::new("FATNODE_CHECKPOINT_INTERVAL", time::parse);
/// The job's mean time between failures, from which that interval follows otherwise.
pub const MTBF: Setting<Duration> = Setting::new("FATNODE_MTBF", time::parse);
/// How long the program may run.
pub const TIME_LIMIT: Setting<Duration> = Setting::new("FATNODE_TIME_LIMIT", time::parse);
/// When the job must have ended, in seconds since 1970. Only the launcher sets it.
pub const DEADLINE: Setting<Duration> = Setting::new("FATNODE_DEADLINE", time::parse);
/// The same, from Slurm.
pub const SLURM_DEADLINE: Setting<Duration> = Setting::new("SLURM_JOB_END_TIME", time::parse);

fn positive(text: &str) -> Result<NonZeroU64, String> {
    text.parse().map_err(|_| "expected a whole number, 1 or more".to_owned())
}

fn assignments(text: &str) -> Result<Vec<(String, String)>, String> {
    let assignment = |word: &str| match word.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err("expected words of the form NAME=VALUE".to_owned()),
    };
    text.split_whitespace().map(assignment).collect()
}

fn count(text: &str) -> Result<usize, String> {
    text.parse().map_err(|_| "expected a whole number, 0 or more".to_owned())
}

fn switch(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "yes" | "on" | "true" => Ok(true),
        "0" | "no" | "off" | "false" => Ok(false),
        _ => Err("expected yes or no".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_surrounding_space_do_not_matter() {
        assert_eq!(PULL.read(" OFF\r"), Ok(Some(false)));
        assert_eq!(IS_SERVER.read("Yes"), Ok(Some(true)));
        assert_eq!(SERVERS.read("2\r\n"), Ok(Some(2)));
        assert_eq!(BUFFER.read("  "), Ok(None));
    }

    #[test]
    fn a_bad_value_is_named_with_its_variable() {
        let message = SERVERS.read("-1").unwrap_err().to_string();
        assert_eq!(message, "FATNODE_SERVERS=\"-1\": expected a whole number, 0 or more");
    }
}
