//! Ensembles: many runs of a command, packed onto the cores.

mod ledger;
mod pace;
mod progress;
mod queue;

use anyhow::Result;
use itertools::Itertools;

use super::launch::{Launch, Place};
use super::request::JobOptions;
use super::run::prepare;
use super::{App, AppOutcome, Colocation, Fate, Mode, Outcomes, Site, check};
use crate::checkpoint::STOPPED_EARLY;
use crate::error::usage;
use crate::plan::{Berth, Packer, Plan};
use crate::report::{counted, say};
use ledger::Ledger;
use pace::Pace;
use progress::Progress;

/// How the members that are left to do will start.
pub struct Schedule<'a> {
    /// Their positions in the job.
    pub pending: Vec<usize>,
    /// Where those run that start at once.
    pub first_wave: Plan,
    /// The place of the first, if each is a launch of its own.
    pub separate: Option<Place<'a>>,
}

/// What a run would do now.
pub fn preview<'a>(site: &'a Site, job: &Colocation) -> Result<Schedule<'a>> {
    schedule(site, job, &Ledger::read(&job.logs))
}

/// Runs the members that have not succeeded before.
pub fn run(site: &Site, job: &Colocation, options: &JobOptions) -> Result<Outcomes> {
    let launch = prepare(site, job)?;
    let ledger = Ledger::open(&job.logs)?;
    let Schedule { pending, first_wave, separate } = schedule(site, job, &ledger)?;
    let mut outcomes =
        job.apps.iter().map(|member| AppOutcome::new(&launch, member, Fate::Skipped, Vec::new())).collect_vec();
    pending.iter().for_each(|&position| outcomes[position].fate = Fate::NotStarted);
    let mut progress = Progress::new(&job.apps, outcomes, ledger, Pace::new(site, options));

    let mut fused = None;
    if separate.is_some() {
        queue::run(&launch, pending.into(), options.max_launches, &mut progress)?;
    } else if !pending.is_empty() && !progress.pace.is_too_late() {
        fused = Some(run_fused(&launch, &pending, first_wave, &mut progress)?);
    }
    let mut outcomes = Outcomes::gather(&launch, progress.outcomes, Vec::new(), progress.interruption);
    if let Some(fused) = fused.filter(|fused| fused.status != 0) {
        outcomes = Outcomes {
            apps: outcomes.apps,
            causes: fused.causes.into_iter().chain(outcomes.causes).unique().collect(),
            ..fused
        };
    }
    let left = outcomes.apps.iter().filter(|member| member.fate == Fate::NotStarted).count();
    if left > 0 && !outcomes.interrupted {
        // A job in which members only fail would submit itself for ever.
        let gets_further = outcomes.status == 0 || outcomes.apps.iter().any(|member| member.fate == Fate::Succeeded);
        outcomes.status = if gets_further { STOPPED_EARLY } else { outcomes.status };
        let advice = if outcomes.status == STOPPED_EARLY { "; submit the job again" } else { "" };
        outcomes.causes.push(format!("the allocation ends too soon to start {}{advice}", counted(left, "more member")));
    }
    Ok(outcomes)
}

/// The outcomes of the members go to `progress`.
fn run_fused(launch: &Launch, pending: &[usize], plan: Plan, progress: &mut Progress) -> Result<Outcomes> {
    let members = pending.iter().map(|&position| launch.job.apps[position].clone()).collect_vec();
    members.iter().try_for_each(|member| progress.note_start(member))?;
    let outcome = launch.together(&members, &|_| Ok(plan.clone()), |job| job.run(&launch.site.signals))?;
    let mut outcomes = Outcomes::of(launch, &members, outcome);
    pending
        .iter()
        .zip(outcomes.apps.drain(..))
        .try_for_each(|(&position, outcome)| progress.note_end(position, outcome))?;
    Ok(outcomes)
}

fn schedule<'a>(site: &'a Site, job: &Colocation, ledger: &Ledger) -> Result<Schedule<'a>> {
    let nodes = site.nodes()?;
    let mut packer = Packer::new(&site.hosts, &nodes, site.oversubscribe);
    for member in job.apps.iter().dedup_by(|a, b| a.demand == b.demand) {
        let berths = packer
            .take(&member.demand)
            .ok_or_else(|| too_large(member, nodes.iter().map(|node| node.cores.len()).sum()))?;
        packer.release(berths);
    }
    let pending = job.apps.iter().positions(|member| !ledger.has_succeeded(member)).collect_vec();
    let wave = queue::first_wave(&mut packer, pending.iter().map(|&position| &job.apps[position]));
    // A script may not use MPI at all, or more than once, and then cannot be part of a larger job.
    let is_fused = wave.len() == pending.len() && job.mode == Mode::Fused && check(site, job).unwrap_or(false);

    let skipped = job.apps.len() - pending.len();
    let skipped = if skipped > 0 {
        format!(" ({skipped} more have succeeded before, see {})", job.logs.display())
    } else {
        String::new()
    };
    let how = match (pending.len(), is_fused) {
        (0, _) => String::new(),
        (_, true) => ", as one MPI job".to_owned(),
        (_, false) => format!(", each as a launch of its own; there are cores for {} at a time", wave.len()),
    };
    say(format_args!("{} to run{skipped}{how}", counted(pending.len(), "member")));
    let separate = wave.first().filter(|_| !is_fused).map(|berths| queue::place(berths, &nodes));
    Ok(Schedule { pending, first_wave: Berth::together(wave), separate })
}

fn too_large(member: &App, cores: usize) -> anyhow::Error {
    let needed = counted(member.demand.cores_for(member.demand.ranks), "core");
    let name = &member.name;
    usage(format!(
        "`{name}` needs {needed}, which the hosts' {cores} and their slots have no room for; ask for fewer, or add --oversubscribe"
    ))
}
