//! Calls that all clients make together.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use fatnode::mpi::collective::SystemOperation;
use fatnode::mpi::request::scope;
use fatnode::mpi::traits::*;
use fatnode::{AnyResult, Builder, Handler, Offload, Pending};

use crate::rig::{Rig, assert_fails, assert_same, pattern};

crate::cases![
    each_server_runs_a_collective_call_once_with_all_its_clients,
    calls_behind_a_collective_one_wait_for_it,
    clients_that_disagree_get_errors,
    a_collective_handlers_error_reaches_its_clients,
    a_waiting_client_keeps_its_own_messages_moving,
];

/// Answers each client with the sum of all clients' arguments, and the number of invocations.
fn summer(setup: &mut Builder, name: &str) -> Handler<u64, (u64, u64)> {
    setup.register_collective(name, |calls: Vec<(u64, Pending<_>)>, servers| {
        assert!(calls.is_sorted_by_key(|(_, call)| call.client()));
        let mut sums = [0u64; 2];
        servers.all_reduce_into(
            &[calls.iter().map(|(term, _)| term).sum(), 1u64][..],
            &mut sums[..],
            SystemOperation::sum(),
        );
        calls.into_iter().for_each(|(_, call)| call.reply(Ok(sums.into())));
        Ok(())
    })
}

fn each_server_runs_a_collective_call_once_with_all_its_clients(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let sums = [summer(&mut setup, "even"), summer(&mut setup, "odd")];
    rig.run(setup, |client| {
        let (rank, clients) = (client.comm().rank() as u64, client.comm().size() as u64);
        let requests = (0..6).map(|round| client.start(&sums[round as usize % 2], &(round * 100 + rank), ()).unwrap());
        let expected =
            (0..6).map(|round| (round * 100 * clients + clients * (clients - 1) / 2, client.servers() as u64));
        assert_eq!(fatnode::wait_all(requests)?, expected.collect::<Vec<_>>());
        Ok(())
    })
}

fn calls_behind_a_collective_one_wait_for_it(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let rounds = Arc::new(AtomicU64::new(0));
    let counted = rounds.clone();
    let step = setup.register_collective("step", move |calls: Vec<((), Pending<()>)>, _| {
        counted.fetch_add(1, SeqCst);
        calls.into_iter().for_each(|((), call)| call.reply(Ok(())));
        Ok(())
    });
    let count = setup.register("count", move |(): (), _| Ok(rounds.load(SeqCst)));
    rig.run(setup, |client| {
        std::thread::sleep(std::time::Duration::from_millis(10) * client.comm().rank() as u32);
        let counts = (0..4).map(|_| client.start(&step, &(), ()).and_then(|_| client.start(&count, &(), ())).unwrap());
        assert_eq!(fatnode::wait_all(counts)?, [1, 2, 3, 4]);
        Ok(())
    })
}

fn clients_that_disagree_get_errors(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let (one, other) = (summer(&mut setup, "one"), summer(&mut setup, "other"));
    rig.run(setup, |client| {
        let (rank, clients) = (client.comm().rank(), client.comm().size());
        if clients > 1 {
            assert_fails(client.start(if rank == 0 { &one } else { &other }, &1, ())?.wait(), &["disagree"]);
        }
        assert_eq!(client.start(&one, &1, ())?.wait()?.0, clients as u64);
        if rank != 0 {
            assert_fails(client.start(&one, &1, ())?.wait(), &["`one`", "finished without calling"]);
        }
        Ok(())
    })
}

fn a_collective_handlers_error_reaches_its_clients(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let picky = setup.register_collective("picky", |calls: Vec<((), Pending<()>)>, servers| {
        if servers.rank() == 0 && !calls.is_empty() {
            return Err("not on server 0".into());
        }
        calls.into_iter().for_each(|((), call)| call.reply(Ok(())));
        Ok(())
    });
    let sum = summer(&mut setup, "sum");
    rig.run(setup, |client| {
        match client.start(&picky, &(), ())?.wait() {
            outcome if client.home_server() == 0 => assert_fails(outcome, &["`picky`", "not on server 0"]),
            outcome => outcome?,
        }
        assert_eq!(client.start(&sum, &1, ())?.wait()?.0, client.comm().size() as u64);
        Ok(())
    })
}

/// Rank 1 joins the call only when it has a message that cannot arrive without rank 0's help.
fn a_waiting_client_keeps_its_own_messages_moving(rig: &Rig) -> AnyResult<()> {
    const LEN: usize = 1 << 20;
    let mut setup = Offload::builder();
    let sum = summer(&mut setup, "sum");
    rig.run(setup, |client| {
        let comm = client.comm();
        let message = pattern(1, LEN);
        scope(|scope| {
            let sending = (comm.rank() == 0 && comm.size() > 1)
                .then(|| comm.process_at_rank(1).immediate_send(scope, &message[..]));
            if comm.rank() == 1 {
                assert_same(&comm.process_at_rank(0).receive_vec().0, &message);
            }
            assert_eq!(client.start(&sum, &1, ()).unwrap().wait().unwrap().0, comm.size() as u64);
            sending.map(|request| request.wait());
        });
        Ok(())
    })
}
