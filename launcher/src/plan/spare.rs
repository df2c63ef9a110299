//! CPUs for progress engines, from what the ranks of a node have left.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Role, Seat};
use crate::topology::Core;

/// Gives each application rank whose program `wants` one a spare CPU, if `cores` have any: an idle
/// core of its own, else a hardware thread of one of its cores, else a share of an idle core.
pub fn assign(seats: &mut [Seat], cores: &[Core], wants: impl Fn(usize) -> bool) {
    let users = seats.iter().flat_map(|seat| seat.cpus.iter().copied()).counts();
    let core_of: HashMap<_, _> = cores.iter().flat_map(|core| core.cpus.iter().map(move |&cpu| (cpu, core))).collect();
    let idle = cores.iter().filter(|core| !core.cpus.iter().any(|cpu| users.contains_key(cpu))).collect_vec();
    let wanting = seats.iter_mut().filter(|seat| seat.role == Role::App && wants(seat.program));
    let by_domain = wanting.into_group_map_by(|seat| core_of.get(&seat.cpus[0]).map(|core| core.domain));
    for (domain, seats) in by_domain {
        let near = idle.iter().filter(|core| Some(core.domain) == domain).collect_vec();
        let enough = near.len() >= seats.len();
        // All cores get one engine before any gets a second.
        let threads = near.iter().flat_map(|core| core.cpus.iter().copied().enumerate()).sorted();
        let mut shared = threads.map(|(_, cpu)| cpu).cycle();
        for seat in seats {
            let is_sibling = |cpu: &usize| {
                let own = |other: &usize| other != cpu && seat.cpus.contains(other);
                users[cpu] == 1 && core_of.get(cpu).is_some_and(|core| core.cpus.iter().any(own))
            };
            seat.spare = match seat.cpus.iter().rposition(is_sibling).filter(|_| !enough) {
                Some(sibling) => Some(seat.cpus.remove(sibling)),
                None => shared.next(),
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For ranks on the first cores of one domain: each rank's CPUs, and its spare one.
    fn spares(cores: usize, threads: usize, ranks: usize) -> Vec<(Vec<usize>, Option<usize>)> {
        let core = |at: usize| Core { cpus: (0..threads).map(|thread| at + 100 * thread).collect(), ..Core::default() };
        let cores = (0..cores).map(core).collect_vec();
        let mut seats = cores[..ranks].iter().map(|core| Seat::new(0, Role::App, core.cpus.clone())).collect_vec();
        assign(&mut seats, &cores, |_| true);
        seats.into_iter().map(|seat| (seat.cpus, seat.spare)).collect()
    }

    #[test]
    fn an_idle_core_comes_before_a_sibling_and_that_before_sharing() {
        assert_eq!(spares(4, 2, 2), [(vec![0, 100], Some(2)), (vec![1, 101], Some(3))]);
        assert_eq!(spares(3, 2, 2), [(vec![0], Some(100)), (vec![1], Some(101))]);
        assert_eq!(spares(3, 1, 2), [(vec![0], Some(2)), (vec![1], Some(2))]);
        assert_eq!(spares(2, 1, 2), [(vec![0], None), (vec![1], None)]);
    }

    #[test]
    fn another_domain_and_other_programs_are_left_alone() {
        let cores = [0, 0, 0, 1]
            .iter()
            .zip(0..)
            .map(|(&domain, cpu)| Core { domain, cpus: vec![cpu], ..Core::default() })
            .collect_vec();
        let mut seats =
            [Seat::new(0, Role::App, vec![0]), Seat::new(1, Role::App, vec![1]), Seat::new(1, Role::App, vec![3])];
        assign(&mut seats, &cores, |program| program == 1);
        assert_eq!(seats.map(|seat| seat.spare), [None, Some(2), None]);
    }
}
