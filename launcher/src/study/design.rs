//! Which rank counts, pairs and layouts the nodes allow.

use anyhow::Result;
use clap::ValueEnum;
use fatnode_colocate::{Design, Pairing, Setup};
use itertools::Itertools;

use super::Study;
use super::subject::Subject;
use crate::colocate::{self, App, Colocation, Site};
use crate::plan::{Demand, Layout, Plan};

/// What reports call the layout of a pair whose CPUs the user has listed.
const LISTED: &str = "listed";

impl Study {
    /// The design, and remarks on what it leaves out.
    pub(super) fn design(&self, site: &Site) -> Result<(Design, Vec<String>)> {
        let (mut subjects, mut pairings, mut remarks) = (Vec::new(), Vec::new(), Vec::new());
        let mut refusal = None;
        for pair in self.subjects.iter().combinations_with_replacement(2) {
            let programs = [0, 1].map(|side| pair[side].app.name.clone());
            match self.layouts(site, &programs) {
                Ok(layouts) => pairings.extend(layouts),
                Err(error) => {
                    remarks.push(format!("{} with {} is left out: {error}", programs[0], programs[1]));
                    refusal = refusal.filter(|_| programs[0] == programs[1]).or(Some(error));
                }
            }
        }
        let is_asked_for = |Pairing { programs: [a, b], .. }: &Pairing| a != b || self.subjects.len() == 1;
        if let Some(refusal) = refusal.filter(|_| !pairings.iter().any(is_asked_for)) {
            return Err(refusal);
        }
        for subject in &self.subjects {
            let (name, ranks, most) = (&subject.app.name, subject.app.demand.ranks, self.most_ranks(site, subject)?);
            if most < 2 * ranks && !subject.fixed_ranks {
                remarks
                    .push(format!("{name} alone is timed with at most {most} ranks, because {} do not fit", 2 * ranks));
            }
            subjects.push(fatnode_colocate::Subject {
                name: name.clone(),
                ranks_alone: [ranks, most].into_iter().dedup().collect(),
            });
        }
        Ok((Design { subjects, pairings, repeats: self.repeats }, remarks))
    }

    /// Twice its own ranks, or as many as fit.
    fn most_ranks(&self, site: &Site, subject: &Subject) -> Result<usize> {
        let plan = |ranks| self.plan(site, &Setup::Alone { program: subject.app.name.clone(), ranks });
        let own = subject.app.demand.ranks;
        plan(own)?;
        if subject.fixed_ranks {
            return Ok(own);
        }
        Ok(own + (own + 1..=2 * own).collect_vec().partition_point(|&ranks| plan(ranks).is_ok()))
    }

    /// The layouts that place `programs` in different ways. If none fits, the error is that of the first.
    fn layouts(&self, site: &Site, programs: &[String; 2]) -> Result<Vec<Pairing>> {
        let is_listed =
            programs[0] != programs[1] && programs.iter().all(|name| self.subject(name).app.demand.cpus.is_some());
        let layouts = self.layout.as_ref().map_or(Layout::value_variants(), std::slice::from_ref);
        let (fitting, errors): (Vec<_>, Vec<_>) = layouts
            .iter()
            .map(|layout| Pairing {
                programs: programs.clone(),
                layout: if is_listed { LISTED.to_owned() } else { layout.name() },
            })
            .map(|pairing| Ok((self.plan(site, &Setup::Once(pairing.clone()))?, pairing)))
            .partition_result();
        if let Some(error) = errors.into_iter().next().filter(|_| fitting.is_empty()) {
            return Err(error);
        }
        let seats = |plan: &Plan| {
            plan.seats().map(|(host, seat)| (host.name.clone(), seat.program, seat.cpus.clone())).collect_vec()
        };
        Ok(fitting.into_iter().unique_by(|(plan, _)| seats(plan)).map(|(_, pairing)| pairing).collect())
    }

    pub(super) fn plan(&self, site: &Site, setup: &Setup) -> Result<Plan> {
        colocate::plan(site, &self.job(setup), &site.nodes()?)
    }

    /// The job of a run, with each program still in its own directory.
    pub(super) fn job(&self, setup: &Setup) -> Colocation {
        let own = |name: &str| self.subject(name).app.clone();
        // A list of CPUs says how to share the nodes with another program.
        let unlisted = |app: App| App { demand: Demand { cpus: None, ..app.demand }, ..app };
        let (apps, layout) = match setup {
            Setup::Alone { program, ranks } => {
                let mut app = unlisted(own(program));
                app.demand.ranks = *ranks;
                (vec![app], Layout::Interleaved)
            }
            Setup::Once(Pairing { programs: [a, b], layout })
            | Setup::Sustained(Pairing { programs: [a, b], layout }) => {
                let twins = || vec![unlisted(own(a)), App { name: format!("{a}-copy"), ..unlisted(own(a)) }];
                (
                    if a == b { twins() } else { vec![own(a), own(b)] },
                    Layout::from_str(layout, false).unwrap_or_default(),
                )
            }
        };
        Colocation { apps, layout, mode: self.mode, profile: self.profile, logs: Default::default() }
    }
}
