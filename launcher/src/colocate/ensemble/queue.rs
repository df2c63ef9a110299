//! Members as launches of their own, each started when cores come free.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use anyhow::Result;
use fatnode_node::descriptors;
use itertools::Itertools;

use super::Progress;
use crate::colocate::launch::{Launch, Place};
use crate::colocate::pool::Pool;
use crate::colocate::{App, Outcomes, slurm};
use crate::plan::{Berth, Packer};
use crate::topology::Node;

const OWN_DESCRIPTORS: usize = 64;
const DESCRIPTORS_PER_LAUNCH: usize = 12;

/// Starts the `waiting` members in their order, with at most `limit` at a time.
pub fn run(launch: &Launch, mut waiting: VecDeque<usize>, limit: usize, progress: &mut Progress) -> Result<()> {
    let (site, members) = (launch.site, &launch.job.apps);
    let nodes = site.nodes()?;
    let mut packer = Packer::new(&site.hosts, &nodes, site.oversubscribe);
    // Each launch has its own copy of its topologies, which would add up over many members.
    let shared: HashMap<_, _> =
        site.hosts.iter().zip(&nodes).map(|(host, &node)| (&host.name, Arc::new(node.clone()))).collect();
    let limit = limit.min(descriptors::allow_many().saturating_sub(OWN_DESCRIPTORS) / DESCRIPTORS_PER_LAUNCH).max(1);
    // After an error, those that are running get to end.
    let mut outcome = Ok(());
    thread::scope(|scope| {
        let mut pool = Pool::new(scope, &site.signals)?;
        loop {
            let may_start =
                outcome.is_ok() && pool.interruption.is_none() && !progress.pace.is_too_late() && pool.len() < limit;
            let next = waiting.front().copied().filter(|_| may_start);
            let is_early = Instant::now() < progress.pace.next_start;
            if let Some(position) = next.filter(|_| !is_early)
                && let Some(berths) = packer.take(&members[position].demand)
            {
                let (member, place) = (&members[position], place(&berths, &nodes));
                waiting.pop_front();
                let prepared = progress.note_start(member);
                outcome = pool.start((position, berths), move |signals| match prepared {
                    Ok(()) => launch.run_alone(member, &place, signals),
                    Err(error) => Outcomes::of_error(launch, member, &error),
                });
            } else if next.is_none() && pool.len() == 0 {
                progress.interruption = pool.interruption;
                return outcome;
            } else if let Some(((position, berths), outcomes)) =
                pool.next((next.is_some() && is_early).then_some(progress.pace.next_start))?
            {
                packer.release(berths);
                for mut member in outcomes.apps {
                    member.ranks.iter_mut().for_each(|rank| rank.node = shared.get(&rank.host).cloned());
                    outcome = outcome.and(progress.note_end(position, member));
                }
            }
        }
    })
}

pub fn place<'a>(berths: &[Berth], nodes: &[&'a Node]) -> Place<'a> {
    let (hosts, nodes): (Vec<_>, Vec<_>) = berths.iter().map(|berth| (berth.plan.clone(), nodes[berth.host])).unzip();
    Place { step: slurm::exact_step(&hosts, &nodes), hosts, nodes }
}

/// The berths of as many `members` as can start at once.
pub fn first_wave<'a>(packer: &mut Packer, members: impl Iterator<Item = &'a App>) -> Vec<Vec<Berth>> {
    members.map_while(|member| packer.take(&member.demand)).collect_vec()
}
