//! Which servers protect each other.

use std::collections::BTreeMap;

use fatnode_node::checkpoint::Redundancy;

use crate::checkpoint::format::{Member, Set};

/// Larger groups need less parity, and are likelier to lose too many.
const GROUP: usize = 8;

/// `domains` has each server's failure domain. If there are too few of those for `redundancy`, the
/// sets survive as many losses as they can.
pub fn form_sets(domains: &[u64], redundancy: Redundancy) -> Vec<Set> {
    let mut servers: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
    domains.iter().enumerate().for_each(|(server, &domain)| servers.entry(domain).or_default().push(server));
    let mut servers: Vec<_> = servers.into_values().collect();
    servers.sort();
    let losses = redundancy.losses().min(servers.len() - 1);
    let groups = match redundancy {
        _ if losses == 0 => 0,
        Redundancy::Partner => servers.len() / 2,
        _ => servers.len().div_ceil(GROUP.max(2 * losses + 2)),
    };
    let mut sets = Vec::new();
    for group in 0..groups {
        let group = &servers[group * servers.len() / groups..(group + 1) * servers.len() / groups];
        // A domain with fewer servers than the others lends them again, to hold parity only.
        for layer in 0..group.iter().map(Vec::len).max().unwrap_or(0) {
            let member = |own: &Vec<usize>| Member { server: own[layer % own.len()], is_protected: layer < own.len() };
            sets.push(Set { losses, members: group.iter().map(member).collect() });
        }
    }
    sets
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn every_server_is_protected_once_in_a_set_that_spans_enough_domains(
            domains in prop::collection::vec(0..60u64, 1..300),
            losses in 0..=Redundancy::MAX_LOSSES,
        ) {
            let redundancy = if losses == 0 { Redundancy::Partner } else { Redundancy::Parity(losses) };
            let (sets, count) = (form_sets(&domains, redundancy), domains.iter().collect::<HashSet<_>>().len());
            let members = sets.iter().flat_map(|set| &set.members);
            let mut protected: Vec<_> = members.filter(|member| member.is_protected).map(|member| member.server).collect();
            protected.sort();
            prop_assert_eq!(protected, (0..if count > 1 { domains.len() } else { 0 }).collect::<Vec<_>>());
            for set in sets {
                let spanned: HashSet<_> = set.members.iter().map(|member| domains[member.server]).collect();
                prop_assert_eq!((spanned.len(), set.losses), (set.members.len(), redundancy.losses().min(count - 1)));
                prop_assert!(spanned.len() > set.losses && (losses > 0 || spanned.len() <= 3));
            }
        }
    }
}
