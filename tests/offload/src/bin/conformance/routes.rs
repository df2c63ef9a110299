//! Which server gets a call.

use fatnode::mpi::traits::*;
use fatnode::{AnyResult, Offload, Role, Route};

use crate::calls::hold_and_release;
use crate::rig::{Rig, assert_fails, assert_same, barrier, pattern};

crate::cases![
    every_server_can_be_called_by_number,
    least_busy_passes_a_loaded_server_by,
    servers_outlast_their_own_clients
];

fn every_server_can_be_called_by_number(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let which = setup.register("which", |(): (), call| {
        assert_same(call.input(0)?, &pattern(call.client(), 30_000));
        Ok(call.server())
    });
    rig.run(setup, |client| {
        for server in 0..client.servers() {
            let request = client.start(&which.to(Route::Server(server)), &(), &pattern(rig.rank(), 30_000));
            if rig.has_private_servers(client) && server != client.home_server() {
                assert_fails(request, &["MPI_THREAD_MULTIPLE"]);
            } else {
                assert_eq!(request?.wait()?, server);
            }
        }
        Ok(())
    })
}

fn least_busy_passes_a_loaded_server_by(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let (hold, release) = hold_and_release(&mut setup);
    let which = setup.register("which", |(): (), call| Ok(call.server())).to(Route::LeastBusy);
    let shares_memory = std::env::var_os("FATNODE_SHARED_MEMORY").is_none();
    let ranks_on_node = rig.world.split_shared(0).size();
    rig.run(setup, |client| {
        let (comm, home) = (client.comm(), client.home_server());
        let servers_on_node = if shares_memory { ranks_on_node - comm.split_shared(0).size() } else { 0 };
        let has_choice = rig.has_server_ranks(client) && client.servers() > 1 && servers_on_node != 1;
        let choose = || client.start(&which, &(), ())?.wait();
        // Rank 0 loads its home server. On one node, the others must notice that too.
        let held = (comm.rank() == 0).then(|| [0, 1, 2].map(|key| client.start(&hold, &key, ()).unwrap()));
        if held.is_some() {
            client.start(&which.to(Route::Home), &(), ())?.wait()?;
            assert_eq!(choose()? != home, has_choice);
        }
        barrier(&comm);
        if comm.rank() == 1 && servers_on_node > 1 && ranks_on_node == rig.world.size() {
            assert_ne!(choose()?, 0);
        }
        barrier(&comm);
        if let Some(held) = held {
            (0..3).try_for_each(|key| client.start(&release, &key, ()).map(drop))?;
            fatnode::wait_all(held)?;
            assert_eq!(choose()?, home);
        }
        Ok(())
    })
}

/// All clients but one have finished, without waiting for it, before that one makes its first call.
fn servers_outlast_their_own_clients(rig: &Rig) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let which = setup.register("which", |(): (), call| Ok(call.server()));
    let Role::Client(client) = setup.split(rig.world)? else { return Ok(()) };
    let comm = client.comm();
    if comm.rank() != 0 {
        client.finish()?;
        barrier(&comm);
        return Ok(());
    }
    barrier(&comm);
    for server in 0..if rig.has_private_servers(&client) { 1 } else { client.servers() } {
        assert_eq!(client.start(&which.to(Route::Server(server)), &(), ())?.wait()?, server);
    }
    Ok(client.finish().map(drop)?)
}
