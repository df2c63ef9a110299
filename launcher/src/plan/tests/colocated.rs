//! Plans for several programs, and the packing of ensembles.

use clap::ValueEnum;

use super::*;

fn hosts(count: usize) -> Vec<Host> {
    (0..count).map(|index| Host { name: format!("n{index}"), slots: None }).collect()
}

fn demands() -> impl Strategy<Value = Vec<Demand>> {
    let demand = (1..20_usize, 1..4_usize, 0..2_usize);
    let demand = demand.prop_map(|(ranks, threads, servers_per_node)| Demand {
        ranks,
        threads: Some(threads),
        servers_per_node,
        ..Demand::default()
    });
    prop::collection::vec(demand, 1..5)
}

/// Asserts that each program has its ranks and servers, of the right widths, and that no CPU is used twice.
fn assert_sound(plan: &Plan, demands: &[Demand], shape: Shape) {
    for host in &plan.hosts {
        assert!(host.seats.iter().flat_map(|seat| &seat.cpus).all_unique());
        for (program, seats) in host.seats.iter().into_group_map_by(|seat| seat.program) {
            let (servers, apps): (Vec<&Seat>, Vec<_>) = seats.into_iter().partition(|seat| seat.role == Role::Server);
            assert_eq!(servers.len(), demands[program].servers_per_node);
            assert!(apps.iter().all(|seat| Some(shape.cores_of(seat).len()) == demands[program].threads));
        }
    }
    let ranks = plan.seats().filter(|(_, seat)| seat.role == Role::App).counts_by(|(_, seat)| seat.program);
    assert_eq!(ranks, demands.iter().map(|demand| demand.ranks).enumerate().collect());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

    #[test]
    fn programs_share_only_what_their_layout_allows(
        shape in shapes(), demands in demands(), count in 1..5_usize, layout in prop::sample::select(Layout::value_variants()),
    ) {
        let sharing = Sharing { demands: &demands.iter().collect_vec(), layout, oversubscribe: false };
        let planned = sharing.plan(&hosts(count), &vec![&shape.node(|_| true); count]);
        let cores = shape.packages * shape.domains * shape.cores;
        if layout == Layout::Interleaved && count == 1 {
            let needed: usize = demands.iter().map(|it| it.ranks * it.threads.unwrap() + it.servers_per_node).sum();
            prop_assert_eq!(planned.is_ok(), needed <= cores);
        }
        let Ok(plan) = planned else { return Ok(()) };
        assert_sound(&plan, &demands, shape);
        prop_assert_eq!(plan.hosts[0].seats[0].program, 0);
        let cpus_in_unit = match layout {
            Layout::Siblings => 1,
            Layout::Interleaved => shape.threads,
            Layout::Numa => shape.threads * shape.cores,
            Layout::Socket | Layout::Cache => shape.threads * shape.cores * shape.domains,
        };
        for host in &plan.hosts {
            let owners = host.seats.iter().flat_map(|seat| seat.cpus.iter().map(|cpu| (cpu / cpus_in_unit, seat.program)));
            prop_assert!(owners.unique().map(|(unit, _)| unit).all_unique());
        }
    }

    #[test]
    fn members_never_overlap_and_all_cores_come_back(shape in shapes(), demands in demands(), count in 1..5_usize) {
        let (hosts, node) = (hosts(count), shape.node(|_| true));
        let nodes = vec![&node; count];
        let mut packer = Packer::new(&hosts, &nodes, false);
        let fill = |packer: &mut Packer| demands.iter().cycle().map_while(|demand| packer.take(demand)).collect_vec();
        fill(&mut packer).into_iter().for_each(|berths| packer.release(berths));
        let wave = fill(&mut packer);
        let members = demands.iter().cycle().take(wave.len()).cloned().collect_vec();
        assert_sound(&Berth::together(wave), &members, shape);

        let single = Demand { ranks: 1, ..Demand::default() };
        let taken = members.iter().map(|member| member.ranks * member.threads.unwrap()).sum::<usize>();
        let left = std::iter::from_fn(|| packer.take(&single)).count();
        let servers = count * node.cores.len() - taken - left;
        let served = members.iter().filter(|member| member.servers_per_node > 0).count();
        prop_assert!((served..=served * count).contains(&servers));
    }
}

#[test]
fn a_program_alone_is_spread_over_all_hosts_and_domains() {
    let (demand, node) = (Demand { ranks: 16, threads: Some(3), ..Demand::default() }, BIG.node(|_| true));
    let sharing = Sharing { demands: &[&demand], layout: Layout::Interleaved, oversubscribe: false };
    let plan = sharing.plan(&hosts(2), &[&node; 2]).unwrap();
    assert_eq!(counts(&plan), [8, 8]);
    assert_eq!(BIG.per_domain(&plan, Role::App), (0..8).map(|domain| (domain, 2)).collect());
}
