//! How the programs on one node divide its cores.

use std::collections::BTreeSet;

use clap::ValueEnum;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::report::counted;
use crate::topology::{Core, cpus_of};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// The programs take turns, core by core
    #[default]
    #[value(alias = "interleave", alias = "cores")]
    Interleaved,
    /// Each program has one hardware thread of every core
    #[value(alias = "smt")]
    Siblings,
    /// Each program has sockets of its own
    #[value(alias = "sockets", alias = "package")]
    Socket,
    /// Each program has NUMA domains of its own
    Numa,
    /// Each program has last-level caches of its own
    #[value(alias = "l3")]
    Cache,
}

/// The CPUs of each of a program's ranks.
type Places = Vec<Vec<usize>>;

impl Layout {
    pub fn name(self) -> String {
        self.to_possible_value().expect("no layout is hidden").get_name().to_owned()
    }

    /// Places programs, each given as the widths of its ranks in cores. There must be enough `cores`.
    /// The error says what the node lacks.
    pub(super) fn place(self, programs: &[Vec<usize>], cores: &[Core]) -> Result<Vec<Places>, String> {
        match self {
            Self::Interleaved => Ok(interleave(programs, cores)),
            Self::Siblings => on_siblings(programs, cores),
            Self::Socket => apart(programs, cores, |core| core.package, "socket"),
            Self::Numa => apart(programs, cores, |core| core.domain, "NUMA domain"),
            Self::Cache => apart(programs, cores, |core| core.cache, "last-level cache"),
        }
    }
}

/// Puts the ranks at even distances. One waits a turn or moves a little if that keeps it inside a NUMA domain.
fn interleave(programs: &[Vec<usize>], cores: &[Core]) -> Vec<Places> {
    let total: usize = programs.iter().flatten().sum();
    // A rank's turn comes at its fraction of the way through its program, so unequal shares mix evenly too.
    let turn = |program: usize, rank: usize| (((2 * rank + 1) << 32) / programs[program].len(), program, rank);
    let mut turns: BTreeSet<_> = (0..programs.len()).map(|program| turn(program, 0)).collect();
    let (mut places, mut placed, mut free) = (vec![Places::new(); programs.len()], 0, 0);
    while let Some(&first) = turns.first() {
        let (ideal, last) = ((placed * cores.len() / total).max(free), cores.len() - (total - placed));
        let whole = turns.iter().find_map(|&next @ (_, program, rank)| {
            let width = programs[program][rank];
            let mut near = (free..=ideal).rev().take(width).chain((ideal..=last).take(width));
            near.find(|&start| cores[start].domain == cores[start + width - 1].domain).map(|start| (next, start))
        });
        let (next @ (_, program, rank), start) = whole.unwrap_or((first, ideal));
        turns.remove(&next);
        turns.extend((rank + 1 < programs[program].len()).then(|| turn(program, rank + 1)));
        (placed, free) = (placed + programs[program][rank], start + programs[program][rank]);
        places[program].push(cpus_of(&cores[start..free]));
    }
    places
}

fn spread(widths: &[usize], cores: &[Core]) -> Places {
    interleave(&[widths.to_vec()], cores).remove(0)
}

fn on_siblings(programs: &[Vec<usize>], cores: &[Core]) -> Result<Vec<Places>, String> {
    let ways = programs.len();
    let shared = cores.iter().filter(|core| core.cpus.len() >= ways).collect_vec();
    let needed = programs.iter().map(|widths| widths.iter().sum()).max().unwrap_or(0);
    if shared.len() < needed {
        return Err(format!("{} with {ways} hardware threads, but it has {}", counted(needed, "core"), shared.len()));
    }
    let lanes = programs.iter().enumerate().map(|(lane, widths)| {
        let own = shared.iter().map(|core| Core { cpus: part(&core.cpus, lane, ways).to_vec(), ..**core });
        spread(widths, &own.collect_vec())
    });
    Ok(lanes.collect())
}

/// Gives each program whole groups of cores, those with the same `key`.
fn apart(programs: &[Vec<usize>], cores: &[Core], key: fn(&Core) -> usize, noun: &str) -> Result<Vec<Places>, String> {
    let groups = cores.chunk_by(|a, b| key(a) == key(b)).collect_vec();
    // The groups that each program needs, and `extra` more. Also returns how many are left.
    let divide = |extra: usize| {
        let mut left = groups.iter();
        let regions = programs.iter().map(|widths| {
            let (mut region, needed) = (Vec::new(), widths.iter().sum::<usize>());
            while region.len() < needed {
                region.extend_from_slice(left.next()?);
            }
            region.extend(left.by_ref().take(extra).copied().flatten().cloned());
            Some(spread(widths, &region))
        });
        regions.collect::<Option<Vec<_>>>().map(|places| (places, left.len()))
    };
    let Some((tight, spare)) = divide(0) else {
        let (programs, groups) = (counted(programs.len(), "program"), counted(groups.len(), noun));
        return Err(format!(
            "whole {noun}s for each of {programs}, but it has {groups} with {}",
            counted(cores.len(), "core")
        ));
    };
    Ok(divide(spare / programs.len()).map_or(tight, |(roomy, _)| roomy))
}

/// The part with this `index`, of so many `parts` of nearly equal length.
pub(super) fn part<T>(items: &[T], index: usize, parts: usize) -> &[T] {
    &items[index * items.len() / parts..(index + 1) * items.len() / parts]
}
