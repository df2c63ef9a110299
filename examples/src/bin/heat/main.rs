//! Heat spreading through a square plate. Every so many steps the plate goes to a file, which
//! fatnode's servers write while the ranks compute on, or while they wait.

mod options;
mod plate;

use std::time::Instant;

use clap::Parser;
use fatnode::mpi::collective::SystemOperation;
use fatnode::mpi::topology::SimpleCommunicator;
use fatnode::mpi::traits::*;
use fatnode::output::{Declared, Existing, Output, OutputService, Target, Variable};
use fatnode::{AnyResult, Client, Layout, Offload, Role};

use options::{Format, Options, Writing};
use plate::Plate;

fn main() {
    let options = Options::parse();
    fatnode::with_mpi(|world| run(world, &options));
}

fn run(world: &SimpleCommunicator, options: &Options) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let service = OutputService::register(&mut setup);

    // Servers serve in here, and return when every client has finished.
    let Role::Client(client) = setup.split(world)? else { return Ok(()) };
    let comm = client.comm();
    let mut plate = Plate::new(&comm, options.size);
    let layout = Layout::new(&[options.size; 2]).block(&[plate.rows().start, 0], &[plate.rows().len(), options.size]);

    // The field lives in buffers that the server can see: two to compute with, and one that it holds.
    client.reserve::<f64>(plate.cells(), if options.output == Writing::Offload { 3 } else { 2 })?;
    let mut field = client.buffer(plate.cells())?;
    plate.initialise(&mut field);
    let mut field = field.freeze();

    let existing = if options.overwrite { Existing::Replace } else { Existing::Refuse };
    let output =
        (options.output != Writing::None).then(|| open(&service, &client, options, layout, existing)).transpose()?;

    comm.barrier();
    let (start, stalled_before) = (Instant::now(), client.stats().stalls.total());
    for step in 1..=options.steps {
        let mut next = client.buffer(plate.cells())?;
        plate.advance(&comm, &field, &mut next);
        field = next.freeze();

        if let Some((output, temperature)) = output.as_ref().filter(|_| step % options.output_every == 0) {
            output.write(*temperature, step, &field)?;
            if options.output == Writing::Inline {
                output.flush()?;
            }
        }
    }
    output.map(|(output, _)| output.close()).transpose()?;
    let stalled = client.finish()?.stalls.total() - stalled_before;

    let (own, mut longest) = ([start.elapsed(), stalled].map(|time| time.as_secs_f64()), [0.0; 2]);
    comm.all_reduce_into(&own[..], &mut longest[..], SystemOperation::max());
    let checksum = plate.checksum(&comm, &field);
    if comm.rank() == 0 {
        println!("wall {:.6} s\nstood still {:.6} s\nchecksum {checksum:016x}", longest[0], longest[1]);
    }
    Ok(())
}

fn open(
    service: &OutputService,
    client: &Client,
    options: &Options,
    layout: Layout,
    existing: Existing,
) -> AnyResult<(Output, Declared)> {
    if client.comm().rank() == 0 {
        std::fs::create_dir_all(&options.dir)
            .map_err(|error| format!("cannot create {}: {error}", options.dir.display()))?;
    }
    let target = match options.format {
        Format::Npy => Target::npy(&options.dir),
        Format::Hdf5 => Target::hdf5(options.dir.join("heat.h5")).attribute("title", "Heat in a square plate"),
    };
    let output = service.open(client, target.existing(existing))?;
    let temperature = Variable::new::<f64>("temperature", layout).dimensions(&["y", "x"]).attribute("units", "degC");
    let temperature = output.declare(temperature)?;
    Ok((output, temperature))
}
