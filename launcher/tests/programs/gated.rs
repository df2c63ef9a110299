//! Each client makes three calls, prints a line, and waits. The calls cannot finish before the file
//! `gate` exists, and each then writes a file `done-*`. Given `crash` or `abort`, the last client does that.

use std::path::Path;
use std::time::Duration;

use fatnode::mpi::traits::*;
use fatnode::{Offload, Role};
use nix::sys::signal::{Signal, raise};

fn main() {
    fatnode::with_mpi(|world| {
        let mut setup = Offload::builder();
        let write = setup.register("write", |name: String, _| {
            std::fs::write("entered", "")?;
            wait_for("gate");
            Ok(std::fs::write(name, "")?)
        });
        let Role::Client(client) = setup.split(world)? else { return Ok(()) };

        let comm = client.comm();
        let requests = (0..3).map(|call| client.start(&write, &format!("done-{}-{call}", comm.rank()), ()));
        let requests = requests.collect::<Result<Vec<_>, _>>()?;
        wait_for("entered");
        println!("called");
        comm.barrier();
        match std::env::args().nth(1).filter(|_| comm.rank() == comm.size() - 1).as_deref() {
            Some("crash") => raise(Signal::SIGKILL)?,
            Some("abort") => world.abort(7),
            _ => {}
        }
        fatnode::wait_all(requests)?;
        client.finish()?;
        Ok(())
    });
}

fn wait_for(file: &str) {
    while !Path::new(file).exists() {
        std::thread::sleep(Duration::from_millis(5));
    }
}
