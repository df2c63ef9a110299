//! The checkpoint service. It takes regions anew at each call, so the program's are remembered here.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use fatnode::checkpoint::{Checkpoints, Options, Service};

use crate::objects::enter;
use crate::pointers::{Text, given};
use crate::region::Protected;
use crate::setup::fatnode_offload;
use crate::status::{Result, misuse};

/// An open checkpoint directory, with the regions that it protects. All clients make the same calls on it in the same
/// order, apart from protecting and saving single regions, reclaiming, and waiting.
pub type fatnode_checkpoints = u64;

/// The choices for checkpoints. All may be 0 or NULL, and the launch overrides them.
#[repr(C)]
pub struct fatnode_checkpoint_options {
    /// A directory on each node's own disk, or in its memory.
    pub local_dir: Text,
    /// What this rank's node may be lost with, such as its rack.
    pub failure_domain: Text,
    /// For node-local checkpoints: "none", "partner" or "parity:M".
    pub redundancy: Text,
    /// "DIR" or "DIR:STEP", to restore from until this directory has a checkpoint of its own.
    pub restore_from: Text,
    /// Flushes only every so many node-local checkpoints to the shared directory, and the last.
    pub global_every: c_int,
    /// Keeps every so many checkpoints for good.
    pub keep_every: c_int,
    /// How many checkpoints of only the changed blocks follow each full one.
    pub differential: c_int,
    /// Whether servers compress what they write.
    pub compress: c_int,
    /// The seconds from one checkpoint until the next is due.
    pub interval_s: f64,
    /// The job's mean time between failures, for Daly's interval.
    pub mtbf_s: f64,
    /// How long the program may run.
    pub time_limit_s: f64,
}

pub(crate) struct Directory {
    pub offload: fatnode_offload,
    pub checkpoints: Checkpoints,
    pub regions: BTreeMap<String, Protected>,
    /// Finding this out reads the whole checkpoint.
    pub saved: Option<Option<fatnode::checkpoint::Saved>>,
}

impl fatnode_checkpoint_options {
    fn get(&self, directory: PathBuf) -> Result<Options> {
        fn parse<T: std::str::FromStr<Err: std::fmt::Display>>(text: Text, name: &str) -> Result<Option<T>> {
            text.optional(name)?.map(str::parse).transpose().map_err(|why| misuse(format!("`{name}`: {why}")))
        }
        let count = |count: c_int, name| u64::try_from(count).map_err(|_| misuse(format!("`{name}` is negative")));
        let time = |seconds: f64, name| {
            let time =
                Duration::try_from_secs_f64(seconds).map_err(|_| misuse(format!("`{name}` cannot be {seconds}")));
            time.map(|time| Some(time).filter(|time| !time.is_zero()))
        };
        Ok(Options {
            directory,
            local_dir: parse(self.local_dir, "local_dir")?,
            failure_domain: parse(self.failure_domain, "failure_domain")?,
            redundancy: parse(self.redundancy, "redundancy")?,
            restore_from: parse(self.restore_from, "restore_from")?,
            global_every: NonZeroU64::new(count(self.global_every, "global_every")?),
            keep_every: NonZeroU64::new(count(self.keep_every, "keep_every")?),
            differential: count(self.differential, "differential")? as usize,
            compress: self.compress != 0,
            interval: time(self.interval_s, "interval_s")?,
            mtbf: time(self.mtbf_s, "mtbf_s")?,
            time_limit: time(self.time_limit_s, "time_limit_s")?,
        })
    }
}

/// Adds the checkpoint service, on all ranks before the split. From then on, SIGUSR1 asks the program to stop.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_use_checkpoints(offload: fatnode_offload) -> c_int {
    enter("fatnode_use_checkpoints", |objects| {
        if objects.offloads.get(offload)?.services.checkpoints.is_none() {
            objects.offloads.get(offload)?.services.checkpoints =
                Some(Service::register(objects.offloads.builder(offload)?));
        }
        Ok(())
    })
}

/// Opens a directory that all nodes share, or creates it. All clients call this. `options` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_checkpoints_open(
    offload: fatnode_offload,
    directory: Text,
    options: Option<&fatnode_checkpoint_options>,
    checkpoints: Option<&mut MaybeUninit<fatnode_checkpoints>>,
) -> c_int {
    enter("fatnode_checkpoints_open", |objects| {
        let (directory, place) = (directory.path("directory")?, given(checkpoints, "checkpoints")?);
        let options = options.map_or(Ok(Options::new(&directory)), |options| options.get(directory))?;
        let (client, services) = objects.offloads.client_and_services(offload)?;
        let service =
            services.checkpoints.ok_or_else(|| misuse("this needs fatnode_use_checkpoints before the split"))?;
        let checkpoints = service.open(client, &options)?;
        place.write(objects.directories.insert(Directory {
            offload,
            checkpoints,
            regions: BTreeMap::new(),
            saved: None,
        }));
        Ok(())
    })
}

#[inline(always)]
fn with(function: &str, checkpoints: fatnode_checkpoints, work: impl FnOnce(&mut Checkpoints) -> Result) -> c_int {
    enter(function, |objects| work(&mut objects.directories.get(checkpoints)?.checkpoints))
}

#[inline(always)]
fn ask(
    function: &str,
    checkpoints: fatnode_checkpoints,
    place: Option<&mut MaybeUninit<c_int>>,
    question: fn(&mut Checkpoints) -> bool,
) -> c_int {
    with(function, checkpoints, |checkpoints| {
        given(place, "answer").map(|place| _ = place.write(question(checkpoints).into()))
    })
}

/// Whether it is time for a checkpoint. All ranks get the same answer, and it stays true until they save.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_due(checkpoints: fatnode_checkpoints, answer: Option<&mut MaybeUninit<c_int>>) -> c_int {
    ask("fatnode_due", checkpoints, answer, Checkpoints::due)
}

/// Whether the program should save and end now, after SIGUSR1 or because its time is running out.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_should_stop(
    checkpoints: fatnode_checkpoints,
    answer: Option<&mut MaybeUninit<c_int>>,
) -> c_int {
    ask("fatnode_should_stop", checkpoints, answer, Checkpoints::should_stop)
}

/// Whether an earlier job has opened the directory, even if it saved nothing. Its output is then this job's to resume.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_was_used(checkpoints: fatnode_checkpoints, answer: Option<&mut MaybeUninit<c_int>>) -> c_int {
    ask("fatnode_was_used", checkpoints, answer, |checkpoints| checkpoints.was_used())
}

/// Waits until the program may change the borrowed region `name` again, or all of them if that is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_reclaim(checkpoints: fatnode_checkpoints, name: Text) -> c_int {
    with("fatnode_reclaim", checkpoints, |checkpoints| match name.optional("name")? {
        Some(name) => Ok(checkpoints.reclaim(name)?),
        None => Ok(checkpoints.reclaim_all()?),
    })
}

/// Waits until all saves count. Shared regions may then change again.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_checkpoints_wait(checkpoints: fatnode_checkpoints) -> c_int {
    with("fatnode_checkpoints_wait", checkpoints, |checkpoints| Ok(checkpoints.wait()?))
}

/// Like `fatnode_checkpoints_wait`, and until the newest is in the shared directory.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_checkpoints_flush(checkpoints: fatnode_checkpoints) -> c_int {
    with("fatnode_checkpoints_flush", checkpoints, |checkpoints| Ok(checkpoints.flush()?))
}

/// Flushes, and leaves the directory to others. Otherwise the servers do so when they end.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_checkpoints_close(checkpoints: fatnode_checkpoints) -> c_int {
    enter("fatnode_checkpoints_close", |objects| Ok(objects.directories.remove(checkpoints)?.checkpoints.close()?))
}
