//! A study's `result.json`.

use anyhow::Result;
use fatnode_colocate::{Design, Findings, Pairing, Recommendation, Setup, Trial};
use itertools::Itertools;

use super::Study;
use super::ledger::Ledger;
use super::pattern::Gauge;
use crate::colocate::Site;
use crate::report::FORMAT;
use crate::report::profile::Profile;
use crate::report::saved::{self, Nodes, Placed, Saved};

const SHORT_S: f64 = 5.0;

impl Study {
    /// Of a study whose runs are all done. Its `apps` and `placement` are those of the pair with the highest M1.
    pub(super) fn summary(&self, site: &Site, design: &Design, ledger: &Ledger) -> Result<Saved> {
        let findings = Findings::of(design, &ledger.timings());
        let advice = Recommendation::of(&findings);
        let highest = advice.highest.expect("a design has a pair");
        let setup = Setup::Once(Pairing { programs: highest.programs.clone(), layout: highest.best().layout.clone() });
        let (job, plan) = (self.job(&setup), self.plan(site, &setup)?);

        let apps = job.apps.iter().zip(highest.best().once_s).map(|(app, wall_s)| saved::App {
            name: app.name.clone(),
            ranks: app.demand.ranks,
            state: "succeeded".to_owned(),
            exit_code: Some(0),
            wall_s,
            ..Default::default()
        });
        let placement = plan.seats().enumerate().map(|(rank, (host, seat))| Placed {
            host: host.name.clone(),
            role: seat.role,
            app: job.apps[seat.program].name.clone(),
            rank,
            cpus: seat.cpus.clone(),
        });
        let best = findings.pairs.iter().map(|pair| row(&pair.programs, pair.best()));
        let others =
            findings.pairs.iter().flat_map(|pair| pair.trials[1..].iter().map(|trial| row(&pair.programs, trial)));
        let study = saved::Study {
            verdict: advice.to_string(),
            repeats: design.repeats,
            recommended: advice.pairs.iter().map(|pair| pair.programs.clone()).collect(),
            pairs: best.sorted_by(|a, b| b.m1.total_cmp(&a.m1)).collect(),
            other_layouts: others.collect(),
            alone: findings.alone.clone(),
        };
        Ok(Saved {
            apps: apps.collect(),
            profile: profiles(ledger),
            placement: placement.collect(),
            nodes: Nodes::of(site.hosts.iter().map(|host| host.name.as_str()).zip(site.nodes()?)),
            ..with(study, ledger)
        })
    }

    /// A remark for programs that are too short for their wall time to mean much.
    pub(super) fn caveat(&self, saved: &Saved) -> Option<String> {
        let by_wall_time = |name: &str| matches!(self.subject(name).gauge, Gauge::WallTime);
        let short = saved
            .study
            .as_ref()?
            .alone
            .iter()
            .find(|alone| alone.time_s.mean < SHORT_S && by_wall_time(&alone.name))?;
        Some(format!(
            "{} runs for under {SHORT_S} s, so MPI's start-up weighs on its wall time and flatters co-location; \
             give it more work, or a --time-pattern",
            short.name
        ))
    }
}

/// Of a study that `error` has ended. A part of the runs would mislead, so it has no figures.
pub fn unfinished(design: &Design, ledger: &Ledger, error: &anyhow::Error) -> Saved {
    let verdict = "The study has not finished. The same command resumes it.".to_owned();
    let study = saved::Study { verdict, repeats: design.repeats, ..Default::default() };
    Saved { exit_code: crate::error::status(error), causes: vec![format!("{error:#}")], ..with(study, ledger) }
}

fn with(study: saved::Study, ledger: &Ledger) -> Saved {
    let wall_s = ledger.entries().iter().fold(0.0, |sum, entry| sum + entry.wall_s);
    Saved { format: FORMAT, wall_s, study: Some(study), ..Saved::default() }
}

fn row([a, b]: &[String; 2], Trial { layout, m1, m2, speeds, .. }: &Trial) -> saved::Pair {
    saved::Pair {
        a: a.clone(),
        b: b.clone(),
        layout: layout.clone(),
        m1: m1.mean,
        m1_spread: m1.spread,
        m1_effect: m1.effect(),
        m2: m2.mean,
        m2_spread: m2.spread,
        m2_effect: m2.effect(),
        speed_a: speeds[0],
        speed_b: speeds[1],
    }
}

/// The median run of each program alone, with each of its rank counts.
fn profiles(ledger: &Ledger) -> Vec<Profile> {
    let all = ledger.entries().iter().filter_map(|entry| entry.profile.as_ref());
    let by_time = all.sorted_by(|a, b| a.efficiency.compute_s.total_cmp(&b.efficiency.compute_s));
    let groups =
        by_time.into_group_map_by(|profile| (&profile.name, profile.ranks)).into_iter().sorted_by_key(|(key, _)| *key);
    groups.map(|(_, runs)| runs[runs.len() / 2].clone()).collect()
}
