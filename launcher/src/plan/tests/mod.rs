mod colocated;

use std::collections::{BTreeMap, BTreeSet};

use hwlocality::Topology;
use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::deal::Deal;
use super::request::ServersOn;
use super::*;

/// A synthetic node. hwloc numbers its CPUs in order, so the tests know each one's place by arithmetic.
#[derive(Debug, Clone, Copy)]
struct Shape {
    packages: usize,
    domains: usize,
    cores: usize,
    threads: usize,
}

const BIG: Shape = Shape { packages: 2, domains: 4, cores: 32, threads: 2 };

impl Shape {
    fn node(self, allowed: impl Fn(usize) -> bool) -> Node {
        let Self { packages, domains, cores, threads } = self;
        let description = format!("pack:{packages} numa:{domains} core:{cores} pu:{threads}");
        Node::of(&Topology::builder().from_synthetic(&description).unwrap().build().unwrap(), allowed).unwrap()
    }

    fn cores_of(self, seat: &Seat) -> BTreeSet<usize> {
        seat.cpus.iter().map(|cpu| cpu / self.threads).collect()
    }

    /// How many ranks of `role` each domain has, if none spans two.
    fn per_domain(self, plan: &Plan, role: Role) -> BTreeMap<usize, usize> {
        let domain = |seat| self.cores_of(seat).iter().map(|core| core / self.cores).dedup().exactly_one().unwrap();
        let seats = plan.seats().map(|(_, seat)| seat).filter(|seat| seat.role == role);
        seats.map(domain).counts().into_iter().collect()
    }
}

fn shapes() -> impl Strategy<Value = Shape> {
    (1..=4_usize, 1..=4_usize, 1..=32_usize, prop::sample::select(vec![1, 2, 4])).prop_map(
        |(packages, domains, cores, threads)| Shape {
            packages,
            domains,
            cores: cores.min(512 / (packages * domains * threads)),
            threads,
        },
    )
}

fn plan(request: &Request, nodes: &[&Node]) -> Result<Plan> {
    let hosts = (0..nodes.len()).map(|index| Host { name: format!("n{index}"), slots: None }).collect_vec();
    Plan::new(request, &hosts, nodes)
}

fn counts(plan: &Plan) -> Vec<usize> {
    plan.hosts.iter().map(|host| host.seats.len()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn ranks_get_cpus_of_their_own_among_those_given_or_are_refused(
        shape in shapes(), given in prop::collection::vec(prop::bool::weighted(0.8), 512),
        ranks in prop::option::of(1..40_usize), threads in 1..5_usize, servers in 0..6_usize,
        reserve_cores in 0..3_usize, siblings: bool,
    ) {
        let allowed = |cpu: usize| cpu == 0 || given[cpu];
        let servers_on = if siblings { ServersOn::Siblings } else { ServersOn::Cores };
        let request = Request {
            ranks, threads: Some(threads), servers_per_node: Some(servers), servers_on, reserve_cores, ..Request::default()
        };
        let cpus = (0..shape.packages * shape.domains * shape.cores * shape.threads).filter(|&cpu| allowed(cpu));
        let usable = cpus.map(|cpu| cpu / shape.threads).dedup_with_count().skip(reserve_cores).collect_vec();
        let room = usable.len().saturating_sub(if siblings { 0 } else { servers }) / threads;
        let fits = room >= ranks.unwrap_or(1) && (!siblings || usable.iter().filter(|(cpus, _)| *cpus > 1).count() >= servers);

        let planned = plan(&request, &[&shape.node(allowed)]);
        prop_assert_eq!(planned.is_ok(), fits);
        let Ok(plan) = planned else { return Ok(()) };
        let roles = [vec![Role::App; ranks.unwrap_or(room)], vec![Role::Server; servers]].concat();
        prop_assert_eq!(plan.seats().map(|(_, seat)| seat.role).collect_vec(), roles);
        let seats = &plan.hosts[0].seats;
        prop_assert!(seats.iter().flat_map(|seat| &seat.cpus).all_unique());
        prop_assert!(seats.iter().flat_map(|seat| &seat.cpus).all(|&cpu| allowed(cpu) && cpu / shape.threads >= usable[0].1));
        for seat in seats {
            prop_assert_eq!(shape.cores_of(seat).len(), if seat.role == Role::App { threads } else { 1 });
        }
        let whole = seats.iter().filter(|seat| seat.role == Role::App || !siblings);
        prop_assert!(whole.flat_map(|seat| shape.cores_of(seat)).all_unique());
    }

    #[test]
    fn servers_and_clients_share_numa_domains(
        shape in shapes(), ranks in 1..200_usize, threads in 1..4_usize, servers in 1..20_usize, siblings: bool,
    ) {
        let siblings = siblings && shape.threads > 1;
        let shape = Shape { cores: shape.cores.max(threads + 1), ..shape };
        // As many as fit with a client beside each server and no rank across two domains.
        let domains = shape.packages * shape.domains;
        let servers = servers.min(ranks.min(domains) * (shape.cores - threads));
        let per_domain = (shape.cores - if siblings { 0 } else { servers.div_ceil(ranks.min(domains)) }) / threads;
        let ranks = ranks.min(per_domain * domains);
        let servers_on = if siblings { ServersOn::Siblings } else { ServersOn::Cores };
        let request = Request {
            ranks: Some(ranks), threads: Some(threads), servers_per_node: Some(servers), servers_on, ..Request::default()
        };

        let plan = plan(&request, &[&shape.node(|_| true)]).unwrap();
        let (with_clients, with_servers) = (shape.per_domain(&plan, Role::App), shape.per_domain(&plan, Role::Server));
        prop_assert!(with_servers.keys().all(|domain| with_clients.contains_key(domain)));
        prop_assert!(with_servers.values().max().unwrap() - with_servers.values().min().unwrap() <= 1);
        if servers >= domains || ranks <= per_domain * with_servers.len() {
            prop_assert!(with_clients.keys().eq(with_servers.keys()));
        }
        let apps = plan.seats().filter(|(_, seat)| seat.role == Role::App);
        prop_assert!(apps.map(|(_, seat)| seat.cpus[0]).is_sorted());
    }

    #[test]
    fn dealing_in_rounds_is_dealing_one_by_one(total in 0..60_usize, limits in prop::collection::vec(0..12_usize, 1..8)) {
        let turns = (0..12).cartesian_product(0..limits.len()).filter(|&(round, at)| round < limits[at]);
        let expected = turns.take(total).map(|(_, at)| at).counts();
        let deal = Deal::new(total, limits.len()).up_to(|at| limits[at]);
        prop_assert_eq!(deal.left, total - expected.values().sum::<usize>());
        prop_assert_eq!(deal.counts, (0..limits.len()).map(|at| *expected.get(&at).unwrap_or(&0)).collect_vec());
    }
}

#[test]
fn two_servers_go_to_different_packages() {
    let plan = plan(&Request { servers_per_node: Some(2), ..Request::default() }, &[&BIG.node(|_| true)]).unwrap();
    assert_eq!(BIG.per_domain(&plan, Role::Server), [(0, 1), (4, 1)].into());
}

#[test]
fn unlike_nodes_take_what_they_have_room_for() {
    let (large, small) = (BIG.node(|cpu| cpu < 16), BIG.node(|cpu| cpu < 6));
    let request = |ranks| Request { ranks, servers_per_node: Some(1), ..Request::default() };
    let nodes = [&large, &small, &large];
    assert_eq!(counts(&plan(&request(None), &nodes).unwrap()), [8, 3, 8]);
    assert_eq!(counts(&plan(&request(Some(11)), &nodes).unwrap()), [6, 3, 5]);
    assert_eq!(counts(&plan(&request(Some(2)), &nodes).unwrap()), [2, 2]);
}

#[test]
fn a_dedicated_node_has_a_server_in_each_domain_and_the_others_none() {
    let node = BIG.node(|_| true);
    let plan = plan(&Request { server_nodes: 1, ..Request::default() }, &[&node; 3]).unwrap();
    assert_eq!(counts(&plan), [256, 256, 8]);
    assert_eq!(BIG.per_domain(&plan, Role::Server), (0..8).map(|domain| (domain, 1)).collect());
    assert!(plan.hosts[2].seats.iter().all(|seat| seat.role == Role::Server && seat.cpus.len() == 64));
}

#[test]
fn unpinned_ranks_still_keep_off_reserved_cores() {
    let node = BIG.node(|cpu| cpu < 6);
    let request = Request { reserve_cores: 1, ..Request::default() };
    for request in
        [Request { no_pin: true, ..request.clone() }, Request { ranks: Some(3), oversubscribe: true, ..request }]
    {
        assert!(plan(&request, &[&node]).unwrap().seats().all(|(_, seat)| seat.cpus == [2, 3, 4, 5]));
    }
}
