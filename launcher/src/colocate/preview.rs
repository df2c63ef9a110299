//! `--dry-run`.

use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;

use super::launch::{Launch, Place};
use super::{App, Colocation, Mode, Site, ensemble, run};
use crate::plan::Plan;
use crate::report::{Preview, print_preview};

pub fn programs(site: &Site, job: &Colocation) -> Result<()> {
    let plan = run::plan(site, job, &site.nodes()?)?;
    let separate = if job.mode == Mode::Isolated { run::places(site, job)?.into_iter().next() } else { None };
    show(site, job, &job.apps, &plan, separate)
}

pub fn ensemble(site: &Site, job: &Colocation) -> Result<()> {
    let schedule = ensemble::preview(site, job)?;
    let members = schedule.pending.iter().map(|&position| job.apps[position].clone()).collect_vec();
    show(site, job, &members, &schedule.first_wave, schedule.separate)
}

/// `separate` is the place of the first of `apps`, if that is a launch of its own.
fn show(site: &Site, job: &Colocation, apps: &[App], plan: &Plan, separate: Option<Place>) -> Result<()> {
    let launch = Launch { site, job, began: Instant::now() };
    launch.together(apps, &|_| Ok(plan.clone()), |whole| {
        let invocation = match &separate {
            Some(place) => {
                let spread = Plan { hosts: place.hosts.clone(), by_program: false }.spread();
                launch.alone(&apps[0], place, |first| first.invocation(&spread))?
            }
            None => whole.invocation(&plan.spread())?,
        };
        let launches = if separate.is_some() { apps.len() } else { 1 };
        let node = site.nodes()?[0];
        print_preview(&Preview { job: &whole, node, plan, invocation, launches, reserved_cores: 0, buffer: None })
    })
}
