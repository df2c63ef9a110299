//! The budget: what happens when pools are full.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use fatnode::mpi::traits::*;
use fatnode::{AnyResult, Error, Offload, Pending};

use crate::bulk::verifier;
use crate::rig::{Rig, assert_same, barrier, pattern};

crate::cases![
    a_full_pool_blocks_and_drops_nothing,
    payloads_larger_than_the_pool_go_through,
    holding_too_much_is_an_error_that_names_the_size_needed,
    a_fast_client_cannot_starve_a_collective_call,
    data_that_waits_behind_a_collective_call_does_not_keep_others_from_making_it,
];

const MIB: usize = 1 << 20;
const BUDGET: usize = 4 * MIB;

/// What the kernel says that the largest pool known to this process takes.
fn largest_pool() -> usize {
    let descriptors = std::fs::read_dir("/proc/self/fd").unwrap().flatten().map(|entry| entry.path());
    let pools =
        descriptors.filter(|path| path.read_link().is_ok_and(|name| name.to_string_lossy().contains("fatnode-pool")));
    pools.filter_map(|path| Some(path.metadata().ok()?.blocks() as usize * 512)).max().unwrap()
}

fn a_full_pool_blocks_and_drops_nothing(rig: &Rig) -> AnyResult<()> {
    const LEN: usize = MIB / 16;
    let mut setup = Offload::builder();
    setup.buffer(BUDGET as u64);
    let slowly = setup.register_deferred("slowly", |seed: usize, call: Pending<usize>| {
        call.defer(move |call| {
            std::thread::sleep(Duration::from_millis(if seed == 0 { 200 } else { 1 }));
            assert_same(call.input(0)?, &pattern(seed, LEN));
            Ok(largest_pool())
        });
        Ok(())
    });
    rig.run(setup, |client| {
        let payloads: Vec<_> = (0..40).map(|seed| pattern(seed, LEN)).collect();
        let requests =
            payloads.iter().enumerate().map(|(seed, payload)| client.start(&slowly, &seed, payload).unwrap());
        let on_server = fatnode::wait_all(requests)?.into_iter().max().unwrap();
        assert!(!client.stats().stalls.pool_full.is_zero());
        // Private servers of earlier cases keep their pools until MPI ends.
        assert!(
            rig.has_private_servers(client) || on_server.max(largest_pool()) <= BUDGET,
            "{on_server} {}",
            largest_pool()
        );
        Ok(())
    })
}

fn payloads_larger_than_the_pool_go_through(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    setup.buffer(BUDGET as u64);
    let verify = verifier(&mut setup, None);
    rig.run(setup, |client| {
        let requests = (0..3).map(|seed| client.start(&verify, &seed, &pattern(seed, 3 * BUDGET / 4)).unwrap());
        assert_eq!(fatnode::wait_all(requests)?, [[3 * BUDGET / 4]; 3]);
        Ok(())
    })
}

fn holding_too_much_is_an_error_that_names_the_size_needed(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    setup.buffer(BUDGET as u64);
    rig.run(setup, |client| {
        if client.comm().rank() == 0 {
            let held = client.buffer::<u8>(3 * MIB)?;
            let error = client.buffer::<u8>(2 * MIB).err().expect("no room");
            assert!(matches!(error, Error::PoolFull { needed, .. } if needed >= 5 * MIB as u64), "{error}");
            assert!(
                error.to_string().contains("2.0 MiB beside the 3.0 MiB") && error.to_string().contains("--buffer"),
                "{error}"
            );
            drop(held);
            client.buffer::<u8>(2 * MIB)?;
            assert!(client.buffer::<f64>(usize::MAX).is_err());
            assert!((3..=4).contains(&client.reserve::<u8>(MIB, 100)?));
        }
        Ok(())
    })
}

/// One client takes all the memory it can get before the others make their first call.
fn a_fast_client_cannot_starve_a_collective_call(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    setup.buffer(BUDGET as u64);
    let gather = setup.register_collective("gather", |calls: Vec<(usize, Pending<()>)>, _| {
        for (seed, call) in calls {
            assert_same(call.input(0)?, &pattern(seed, MIB / 4));
            call.reply(Ok(()));
        }
        Ok(())
    });
    rig.run(setup, |client| {
        barrier(&client.comm());
        if client.comm().rank() != 0 {
            std::thread::sleep(Duration::from_millis(100));
        }
        fatnode::wait_all((0..8).map(|seed| client.start(&gather, &seed, &pattern(seed, MIB / 4)).unwrap()))?;
        Ok(())
    })
}

/// As in a series of checkpoints, each larger than the budget.
fn data_that_waits_behind_a_collective_call_does_not_keep_others_from_making_it(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    setup.buffer(BUDGET as u64);
    let verify = verifier(&mut setup, None);
    let commit = setup.register_collective("commit", |calls: Vec<((), Pending<()>)>, _| {
        calls.into_iter().for_each(|(_, call)| call.reply(Ok(())));
        Ok(())
    });
    rig.run(setup, |client| {
        let data = client.copy(&pattern(0, BUDGET / 3))?;
        barrier(&client.comm());
        if client.comm().rank() != 0 {
            std::thread::sleep(Duration::from_millis(200));
        }
        let save = |_| Ok((client.start(&verify, &0, &data)?, client.start(&commit, &(), ())?));
        let (puts, commits): (Vec<_>, Vec<_>) = (0..2).map(save).collect::<fatnode::Result<_>>()?;
        assert_eq!(fatnode::wait_all(puts)?, [[BUDGET / 3]; 2]);
        Ok(fatnode::wait_all(commits).map(drop)?)
    })
}
