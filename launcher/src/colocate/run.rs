//! Runs a co-located job, and prints nothing about its outcome.

use std::collections::HashMap;
use std::time::Instant;
use std::{fs, thread};

use anyhow::{Context, Result};
use itertools::Itertools;
use nix::sys::signal::Signal;

use super::launch::{Launch, Place};
use super::pool::Pool;
use super::{App, Colocation, Mode, Outcomes, Site, slurm};
use crate::plan::{Plan, Sharing};
use crate::signals::Signals;
use crate::topology::Node;

/// Says how to run a program again, given its position and how many runs it has had. The result needs a name,
/// and so logs, of its own. It gets the seats of the first run.
pub type Again<'a> = &'a mut dyn FnMut(usize, usize) -> Result<App>;

/// Runs each program once. A program's failure is an outcome; an error means that the job could not be launched.
pub fn run(site: &Site, job: &Colocation) -> Result<Outcomes> {
    let launch = prepare(site, job)?;
    if job.mode == Mode::Isolated {
        return isolated(&launch, None);
    }
    let outcome = launch.together(&job.apps, &|nodes| plan(site, job, nodes), |job| job.run(&site.signals))?;
    Ok(Outcomes::of(&launch, &job.apps, outcome))
}

/// Runs the programs isolated, and each `again` on its cores until all have ended once or one has failed.
/// The runs that are then under way are stopped.
pub fn run_contended(site: &Site, job: &Colocation, again: Again) -> Result<Outcomes> {
    isolated(&prepare(site, job)?, Some(again))
}

/// Where the ranks would run on hosts with these topologies, such as those of [`Site::nodes`].
pub fn plan(site: &Site, job: &Colocation, nodes: &[&Node]) -> Result<Plan> {
    let sharing = Sharing { demands: &job.demands(), layout: job.layout, oversubscribe: site.oversubscribe };
    Ok(Plan { by_program: job.mode == Mode::SharedWorld, ..sharing.plan(&site.hosts, nodes)? })
}

/// Refuses programs that cannot start. Returns whether all are seen to load MPI.
pub fn check(site: &Site, job: &Colocation) -> Result<bool> {
    let mut distinct = job.apps.iter().dedup_by(|a, b| a.lookup() == b.lookup());
    distinct.try_fold(true, |all, app| Ok(site.check(&app.program(job, Default::default()))? && all))
}

pub(super) fn prepare<'a>(site: &'a Site, job: &'a Colocation) -> Result<Launch<'a>> {
    let began = Instant::now();
    check(site, job)?;
    fs::create_dir_all(&job.logs).with_context(|| format!("cannot make {}; see --out", job.logs.display()))?;
    Ok(Launch { site, job, began })
}

/// The seats of each program, for a launch of its own.
pub(super) fn places<'a>(site: &'a Site, job: &Colocation) -> Result<Vec<Place<'a>>> {
    let nodes = site.nodes()?;
    let plan = plan(site, job, &nodes)?;
    let nodes: HashMap<_, _> = site.hosts.iter().map(|host| &host.name).zip(nodes).collect();
    let all_cpus: HashMap<_, _> = plan.hosts.iter().map(|host| (&host.name, slurm::cpus(host))).collect();
    let places = plan.split(job.apps.len()).into_iter().map(|hosts| {
        let (nodes, all_cpus): (Vec<_>, Vec<_>) =
            hosts.iter().map(|host| (nodes[&host.name], all_cpus[&host.name])).unzip();
        Place { step: slurm::overlapping_step(&hosts, &nodes, &all_cpus), hosts, nodes }
    });
    Ok(places.collect())
}

fn isolated(launch: &Launch, mut again: Option<Again>) -> Result<Outcomes> {
    let (apps, places) = (&launch.job.apps, &places(launch.site, launch.job)?);
    thread::scope(|scope| {
        let mut pool = Pool::new(scope, &launch.site.signals)?;
        let on_seats_of =
            |position: usize, app: App| move |signals: &Signals| launch.run_alone(&app, &places[position], signals);
        apps.iter()
            .enumerate()
            .try_for_each(|(position, app)| pool.start((position, 1), on_seats_of(position, app.clone())))?;

        let (mut firsts, mut restarts, mut is_over) = (Vec::new(), Vec::new(), false);
        while pool.len() > 0 {
            let Some(((position, runs), outcomes)) = pool.next(None)? else { continue };
            let has_failed = outcomes.status != 0;
            // What a run does on being stopped, such as a last checkpoint that fails, does not count.
            let outcomes = if is_over && runs > 1 { outcomes.stopped() } else { outcomes };
            if runs == 1 { &mut firsts } else { &mut restarts }.push((position, outcomes));
            let Some(again) = again.as_mut().filter(|_| !is_over && pool.interruption.is_none()) else { continue };
            is_over = has_failed || firsts.len() == apps.len();
            if is_over {
                pool.signal(Signal::SIGTERM);
            } else {
                pool.start((position, runs + 1), on_seats_of(position, again(position, runs)?))?;
            }
        }
        let firsts = firsts.into_iter().sorted_by_key(|(position, _)| *position).map(|(_, outcomes)| outcomes);
        let restarts =
            restarts.into_iter().flat_map(|(position, run)| run.apps.into_iter().map(move |app| (position, app)));
        Ok(Outcomes::gather(launch, firsts.flat_map(|run| run.apps).collect(), restarts.collect(), pool.interruption))
    })
}
