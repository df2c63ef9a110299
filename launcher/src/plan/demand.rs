//! What one of several programs asks of a plan.

use std::str::FromStr;

use itertools::Itertools;
use nix::sched::CpuSet;

use super::Request;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Demand {
    pub ranks: usize,
    /// Cores for each rank.
    pub threads: Option<usize>,
    /// Servers on each host where it has ranks, with a core each.
    pub servers_per_node: usize,
    /// Its CPUs on every host, if the layout is not to choose them.
    pub cpus: Option<CpuList>,
    /// Whether its ranks have progress engines.
    pub progress: bool,
}

impl Demand {
    pub fn cores_per_rank(&self) -> usize {
        self.threads.unwrap_or(1)
    }

    /// The cores that it takes on a host where it has so many `ranks`.
    pub fn cores_for(&self, ranks: usize) -> usize {
        ranks * self.cores_per_rank() + if ranks > 0 { self.servers_per_node } else { 0 }
    }

    /// How many of its ranks fit on so many `cores` of one host.
    pub fn ranks_on(&self, cores: usize) -> usize {
        cores.saturating_sub(self.servers_per_node) / self.cores_per_rank()
    }

    /// The same as a request to `fatnode run`, whose variables it needs.
    pub fn request(&self, buffer: Option<u64>) -> Request {
        Request {
            threads: self.threads,
            servers_per_node: Some(self.servers_per_node),
            buffer,
            progress: self.progress,
            ..Request::default()
        }
    }
}

/// CPUs as `taskset` lists them: `0-3,8` or `0-6:2`. Never empty.
#[derive(Debug, Clone, PartialEq)]
pub struct CpuList(pub Vec<usize>);

impl FromStr for CpuList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse().ok().filter(|&number| number < CpuSet::count());
        let range = |part: &str| {
            let (range, step) = part.split_once(':').unwrap_or((part, "1"));
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last, step) = (number(first)?, number(last)?, number(step)?);
            (first <= last && step > 0).then(|| (first..=last).step_by(step))
        };
        let ranges: Option<Vec<_>> = text.split(',').map(range).collect();
        let ranges = ranges.ok_or(format!("expected CPUs below {}, such as 0-3,8 or 0-6:2", CpuSet::count()))?;
        Ok(Self(ranges.into_iter().flatten().unique().collect()))
    }
}
