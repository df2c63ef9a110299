//! Prints `CLIENT->SERVER`, as ranks. With an argument, the ranks that it lists ask to be servers.

use fatnode::mpi::traits::*;
use fatnode::{Offload, Role, Servers};

fn main() {
    fatnode::with_mpi(|world| {
        let rank = world.rank();
        let mut setup = Offload::builder();
        if let Some(list) = std::env::args().nth(1) {
            setup.servers(Servers::Flag(list.split(',').any(|listed| listed == rank.to_string())));
        }
        let own_rank = setup.register("rank", move |(): (), _| Ok(rank));
        if let Role::Client(client) = setup.split(world)? {
            let line = format!("{rank}->{}\n", client.start(&own_rank, &(), ())?.wait()?);
            print!("{line}");
            client.finish()?;
        }
        Ok(())
    });
}
