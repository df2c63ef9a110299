//! Splitting.

use fatnode::mpi::topology::Color;
use fatnode::mpi::traits::*;
use fatnode::{AnyResult, Offload, Role};

use crate::rig::{Rig, assert_fails};

crate::cases![a_mismatch_fails_on_every_rank, the_callers_communicator_is_used_not_the_world, a_dropped_client_drains];

fn a_mismatch_fails_on_every_rank(rig: &Rig) -> AnyResult<()> {
    let last = rig.world.size() - 1;
    for (flaw, words) in
        ["`two`", "u64", "no further handler", "a buffer of"].into_iter().enumerate().filter(|_| last > 0)
    {
        let mut setup = Offload::builder();
        match flaw {
            _ if rig.world.rank() != last => _ = setup.register("one", |_: u32, _| Ok(())),
            0 => _ = setup.register("two", |_: u32, _| Ok(())),
            1 => _ = setup.register("one", |_: u64, _| Ok(())),
            2 => {}
            _ => _ = setup.buffer(1 << 20).register("one", |_: u32, _| Ok(())),
        }
        assert_fails(setup.split(rig.world), &[&format!("on rank {last}"), words]);
    }
    Ok(())
}

/// Rank 0 stays out, which shifts all others.
fn the_callers_communicator_is_used_not_the_world(rig: &Rig) -> AnyResult<()> {
    let Some(rest) = rig.world.split_by_color(if rig.rank() == 0 { Color::undefined() } else { Color::with_value(0) })
    else {
        return Ok(());
    };
    let mut setup = Offload::builder();
    let who = setup.register("who", |(): (), call| Ok(call.client()));
    if let Role::Client(client) = setup.split(&rest)? {
        assert_eq!(client.start(&who, &(), ())?.wait()?, rig.rank() - 1);
        client.finish()?;
    }
    Ok(())
}

fn a_dropped_client_drains(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let gates: Vec<_> = (0..rig.world.size()).map(|rank| rig.gate(rank)).collect();
    let open = setup.register("open", move |(): (), call| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        gates[call.client()].open();
        Ok(())
    });
    if let Role::Client(client) = setup.split(rig.world)? {
        client.start(&open, &(), ())?;
        drop(client);
        assert!(rig.gate(rig.rank()).is_open());
    }
    Ok(())
}
