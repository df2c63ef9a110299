//! Programs in which something goes wrong: `mishap NAME DIR`.

use std::path::PathBuf;
use std::time::Duration;

use fatnode::mpi::traits::*;
use fatnode::{AnyResult, Client, Handler, Offload, Pending, Role};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

struct Handlers {
    /// Slowly writes its input to the file with this number.
    store: Handler<u32, ()>,
    refuse: Handler<(), ()>,
    pid: Handler<(), i32>,
    /// Is never answered.
    keep: Handler<(), ()>,
    /// Fails on server 0, while the others wait for it in a barrier.
    desert: Handler<(), ()>,
}

fn main() {
    let [_, name, dir] = std::env::args().collect::<Vec<_>>().try_into().expect("usage: mishap NAME DIR");
    fatnode::with_mpi(|world| {
        let mut setup = Offload::builder();
        let mut kept = Vec::new();
        let handlers = Handlers {
            store: setup.register("store", move |number: u32, call| {
                std::thread::sleep(Duration::from_millis(30));
                Ok(std::fs::write(PathBuf::from(&dir).join(number.to_string()), call.input::<u8>(0)?)?)
            }),
            refuse: setup.register("refuse", |(), _| Err("as requested".into())),
            pid: setup.register("pid", |(), _| Ok(Pid::this().as_raw())),
            keep: setup.register_deferred("keep", move |(), call| {
                kept.push(call);
                Ok(())
            }),
            desert: setup.register_collective("desert", |_: Vec<((), Pending<()>)>, servers| {
                if servers.rank() != 0 {
                    servers.barrier();
                }
                Err("deserted".into())
            }),
        };
        match name.as_str() {
            "finish-hook" | "careless" => setup.on_finish(|| Err("the disk is full".into())),
            "poll-hook" => setup.on_poll(|| Err("the disk is gone".into())),
            _ => {}
        }
        if name == "low-limit" {
            setrlimit(Resource::RLIMIT_FSIZE, 1 << 20, 1 << 20)?;
        }
        match setup.split(world) {
            Ok(Role::Client(client)) => act(&name, client, &handlers),
            Err(error) if name != "careless" => Err(error.into()),
            _ => Ok(()),
        }
    });
}

fn act(name: &str, client: Client, handlers: &Handlers) -> AnyResult<()> {
    let comm = client.comm();
    if comm.rank() != 0 {
        // Only the end of the job gets these ranks out of here, unless rank 0 gets to its own barrier.
        if name == "desert" {
            client.start(&handlers.desert, &(), ())?.wait()?;
        }
        comm.barrier();
        return Ok(client.finish().map(drop)?);
    }
    let server = Pid::from_raw(client.start(&handlers.pid, &(), ())?.wait()?);
    for number in 0..5 {
        client.start(&handlers.store, &number, &[number as u8; 1000][..])?;
    }
    match name {
        "unwaited" => {
            client.start(&handlers.refuse, &(), ())?;
            comm.barrier();
            println!("finish said: {}", client.finish().expect_err("a call has failed"));
            return Ok(());
        }
        "question-mark" => client.start(&handlers.refuse, &(), ())?.wait()?,
        "dropped" => return Ok(client.start(&handlers.refuse, &(), ()).map(drop)?),
        "low-limit" => _ = client.buffer::<u8>(2 << 20)?,
        "own-error" => return Err("the input is missing".into()),
        "panic" => panic!("as requested"),
        "exit" => std::process::exit(0),
        "abort" => comm.abort(7),
        "killed-client" => kill(Pid::this(), Signal::SIGKILL)?,
        "killed-server" => {
            let request = client.start(&handlers.keep, &(), ())?;
            kill(server, Signal::SIGKILL)?;
            println!("noticed in time: {}", request.wait_for(Duration::from_secs(1)));
            request.wait()?;
        }
        "terminated" => {
            let request = client.start(&handlers.keep, &(), ())?;
            kill(server, Signal::SIGTERM)?;
            request.wait()?;
        }
        "forgotten" => {
            comm.barrier();
            std::mem::forget(client);
            return Ok(());
        }
        "desert" => println!("ignoring: {}", client.start(&handlers.desert, &(), ())?.wait().expect_err("it fails")),
        _ => {}
    }
    comm.barrier();
    Ok(client.finish().map(drop)?)
}
