//! Tells each mustered agent what to start.

use std::env;
use std::os::fd::RawFd;

use anyhow::{Result, ensure};
use fatnode_offload_files::Settings;
use itertools::Itertools;

use super::Job;
use super::journal::{Journal, Rank};
use super::muster::Muster;
use crate::link::{Assignment, Order};
use crate::plan::Variable;
use crate::program::{Files, Program};
use crate::shim::Identity;

/// Returns the session's member for each rank, and an empty journal.
pub fn start(job: &Job, Muster { session, plan, members, nodes }: &Muster) -> Result<(Vec<RawFd>, Journal)> {
    let seated = plan.hosts.iter().zip(members).flat_map(|(host, &member)| {
        let numbers = itertools::sorted(&session.nodes.members[&member].ranks);
        host.seats.iter().zip(numbers).map(move |(seat, &number)| (number, member, host, seat))
    });
    let seated = seated.sorted_by_key(|(number, ..)| *number).collect_vec();
    let numbered_once = seated.iter().map(|(number, ..)| *number).eq(0..seated.len());
    ensure!(numbered_once, "the agents are not the ranks of one MPI job; check --launcher and --launcher-args");

    let in_job = positions(seated.iter().map(|(.., seat)| seat.program));
    let on_host = positions(seated.iter().map(|(_, member, _, seat)| (member, seat.program)));
    let (mut ranks, mut assignments) = (Vec::new(), Vec::new());
    for (&(number, member, host, seat), (rank, size), (local_rank, local_size)) in
        itertools::izip!(&seated, in_job, on_host)
    {
        let program = &job.programs[seat.program];
        let mut variables = (job.variables)(host, seat);
        variables.extend(program.shim.variables(seat.program));
        if program.shim.split {
            variables.extend(Identity { rank, size, local_rank, local_size }.masks());
        }
        let cpus = seat.cpus.clone();
        let settings = |files: &Files| Settings { several_nodes: plan.hosts.len() > 1, ..files.settings.clone() };
        let file_server = seat.file_server.clone().and_then(|cpus| Some((settings(program.files.as_ref()?), cpus)));
        let leads = rank == 0;
        assignments
            .push((member, Assignment { rank: number, program: seat.program, leads, cpus, file_server, variables }));
        let node = nodes.get(&host.name).cloned();
        ranks.push(Rank { own_rank: rank, shim: program.shim, node, ..Rank::new(&host.name, &program.name, seat) });
    }

    // Open MPI, unlike the others, passes hardly any variables to other hosts.
    let inherited = env::vars_os().map(|(name, value)| Variable::Default(name, value)).collect_vec();
    let ready = |program: &Program| Program { input: super::input::needed_by(program), ..program.clone() };
    for (member, assignments) in assignments.into_iter().into_group_map() {
        let needed = assignments.iter().map(|own| own.program).unique();
        let programs = needed.map(|index| (index, ready(&job.programs[index]))).collect();
        session.nodes.send(member, &Order::Start { inherited: inherited.clone(), programs, assignments });
    }
    let mut journal = Journal::new(ranks);
    journal.file_patterns =
        job.programs.iter().flat_map(|program| &program.files).flat_map(|files| files.typed.clone()).collect();
    Ok((seated.iter().map(|(_, member, ..)| *member).collect(), journal))
}

/// For each key: how many equal ones come before it, and how many there are.
fn positions<K: std::hash::Hash + Eq>(keys: impl Iterator<Item = K> + Clone) -> Vec<(usize, usize)> {
    let mut counts: std::collections::HashMap<_, _> =
        keys.clone().counts().into_iter().map(|(key, all)| (key, (0, all))).collect();
    let next = |key| {
        let (seen, all) = counts.get_mut(&key).expect("it was counted");
        *seen += 1;
        (*seen - 1, *all)
    };
    keys.map(next).collect()
}
