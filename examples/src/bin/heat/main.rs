//! Heat spreading through a square plate. Every so many steps the plate goes to a `.npy` file,
//! written by the ranks themselves or by a fatnode server while they compute on.

mod npy;
mod options;
mod plate;

use std::time::{Duration, Instant};

use clap::Parser;
use fatnode::mpi::collective::SystemOperation;
use fatnode::mpi::topology::SimpleCommunicator;
use fatnode::mpi::traits::*;
use fatnode::{AnyResult, Handler, Offload, Request, Role};

use npy::Rows;
use options::{Options, Output};
use plate::Plate;

fn main() {
    let options = Options::parse();
    fatnode::with_mpi(|world| run(world, &options));
}

fn run(world: &SimpleCommunicator, options: &Options) -> AnyResult<()> {
    // A server runs this once all its clients have handed over a step and their first row's number.
    let mut setup = Offload::builder();
    let (dir, size) = (options.dir.clone(), options.size);
    let save: Handler<(u64, usize), ()> = setup.register_collective("save", move |calls, servers| {
        let mut step = calls.first().map_or(0, |((step, _), _)| *step);
        servers.all_reduce_into(&{ step }, &mut step, SystemOperation::max()); // A server may have no clients.
        let rows = calls.iter().map(|((_, first), call)| Ok(Rows { first: *first, values: call.input(0)? }));
        npy::write(servers, &dir, step, size, &rows.collect::<AnyResult<Vec<_>>>()?)?;
        calls.into_iter().for_each(|(_, call)| call.reply(Ok(())));
        Ok(())
    });

    // Servers serve in here, and return when every client has finished.
    let Role::Client(client) = setup.split(world)? else { return Ok(()) };
    let comm = client.comm();
    let mut plate = Plate::new(&comm, size);

    // The field lives in buffers that the server can see: two to compute with, and one that it holds.
    client.reserve::<f64>(plate.cells(), if options.output == Output::Offload { 3 } else { 2 })?;
    let mut field = client.buffer(plate.cells())?;
    plate.initialise(&mut field);
    let mut field = field.freeze();

    comm.barrier();
    let (start, mut writing) = (Instant::now(), Duration::ZERO);
    let mut saving: Vec<Request<()>> = Vec::new();
    for step in 1..=options.steps {
        let mut next = client.buffer(plate.cells())?;
        plate.advance(&comm, &field, &mut next);
        field = next.freeze();

        match options.output {
            _ if step % options.output_every != 0 => {}
            Output::None => {}
            Output::Inline => {
                let start = Instant::now();
                npy::write(&comm, &options.dir, step, size, &[Rows { first: plate.first_row(), values: &field }])?;
                writing += start.elapsed();
            }
            Output::Offload => {
                // Stop now if an earlier file has failed; `finish` would say so only at the end.
                fatnode::wait_all(saving.extract_if(.., |request| request.test()))?;
                saving.push(client.start(&save, &(step, plate.first_row()), &field)?);
            }
        }
    }
    fatnode::wait_all(saving)?;
    let stalls = client.finish()?.stalls;

    let (own, mut longest) = ([start.elapsed(), writing + stalls.total()].map(|time| time.as_secs_f64()), [0.0; 2]);
    comm.all_reduce_into(&own[..], &mut longest[..], SystemOperation::max());
    let checksum = plate.checksum(&comm, &field);
    if comm.rank() == 0 {
        println!("wall {:.6} s\nstood still {:.6} s\nchecksum {checksum:016x}", longest[0], longest[1]);
    }
    Ok(())
}
