//! For `tests/cli/files`: writes `a.out` while its file server, whose process id it is given, is stopped.
//! A checkpoint must then not count before the server has been let go.

use std::time::Duration;

use fatnode::checkpoint::{Options, Region, Service};
use fatnode::{Offload, Role};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

fn main() {
    fatnode::with_mpi(|world| {
        let server = Pid::from_raw(std::env::args().nth(1).ok_or("expected a process id")?.parse()?);
        let mut setup = Offload::builder();
        let service = Service::register(&mut setup);
        let Role::Client(client) = setup.split(world)? else { return Ok(()) };
        let mut checkpoints = service.open(&client, &Options::new("checkpoints"))?;

        kill(server, Signal::SIGSTOP)?;
        std::fs::write("a.out", [1; 1 << 18])?;
        let release = std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(500));
            println!("released");
            kill(server, Signal::SIGCONT)
        });
        checkpoints.save(1, [Region::mutable("state", &mut [1.0, 2.0])])?;
        checkpoints.wait()?;
        println!("saved");
        release.join().expect("it does not panic")?;
        client.finish()?;
        Ok(())
    });
}
