//! Saves node-local checkpoints before a scheduler wipes those disks.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use fatnode_node::descriptors;
use fatnode_offload_services::checkpoint::tools::{self, Rescue};

use super::errand::Errands;
use super::plain;
use crate::cli::Launch;
use crate::error::usage;
use crate::hosts::{self, Host};
use crate::report::say;
use crate::signals::Signals;

#[derive(Args)]
#[group(skip)]
#[command(mut_args = |it| if ["grace", "out", "dry_run", "json"].contains(&it.get_id().as_str()) { it.hide(true) } else { it })]
pub struct Options {
    /// The shared checkpoint directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// The job's --local-dir [default: the one that it has noted in DIR]
    #[arg(long, value_name = "DIR")]
    local_dir: Option<PathBuf>,
    #[command(flatten)]
    launch: Launch,
}

impl Options {
    pub fn run(&self) -> Result<u8> {
        if self.launch.dry_run || self.launch.out.is_some() {
            return Err(usage("a rescue has neither --dry-run nor --out"));
        }
        let (hosts, signals) = (hosts::named(&self.launch)?, Signals::catch()?);
        let errands = Errands { options: &self.launch, signals: &signals };
        rescue(&errands, hosts.as_deref(), &self.directory, self.local_dir.as_deref()).map(|is_safe| (!is_safe).into())
    }
}

/// Without `hosts`, it looks on this node. Returns whether the newest checkpoint that it has found is safe.
pub fn rescue(errands: &Errands, hosts: Option<&[Host]>, directory: &Path, local_dir: Option<&Path>) -> Result<bool> {
    descriptors::allow_many();
    let mut rescue = Rescue::begin(directory).map_err(plain)?;
    let Some(local_dir) = &local_dir.or(rescue.local_dir()).map(Path::to_owned) else {
        say(format_args!("{} has had no node-local checkpoints", directory.display()));
        return Ok(true);
    };
    let answering = hosts.map(|hosts| errands.answering(hosts)).transpose()?;
    let is_collected = match &answering {
        Some(hosts) => !hosts.is_empty() && errands.run("collect", hosts, directory, local_dir)?,
        None => tools::collect(directory, local_dir).map_err(plain)?.iter().inspect(|note| say(note)).count() == 0,
    };
    let outcomes = rescue.complete().map_err(plain)?;
    for (step, outcome) in &outcomes {
        match outcome {
            Ok(()) => say(format_args!("rescued step {step} into {}", directory.display())),
            Err(why) => say(format_args!("cannot rescue step {step}: {why}")),
        }
    }
    let listed = tools::list(directory).map_err(plain)?.checkpoints;
    let newest = listed.iter().rfind(|listed| listed.complete).map(|listed| listed.step);
    match newest {
        _ if !outcomes.is_empty() => {}
        Some(step) => say(format_args!("found nothing newer on the nodes than step {step} in {}", directory.display())),
        None => say(format_args!("found no checkpoint for {} on the nodes", directory.display())),
    }
    let is_safe = outcomes.last().map_or(is_collected && newest.is_some(), |(_, outcome)| outcome.is_ok());
    match answering {
        _ if !is_safe || !is_collected => {}
        Some(hosts) => _ = errands.run("vacate", &hosts, directory, local_dir)?,
        None => tools::vacate(directory, local_dir).map_err(plain)?,
    }
    Ok(is_safe)
}
