//! Heat spreading through a square plate. Every so many steps the plate goes to a file, which
//! fatnode's servers write while the ranks compute on, or while they wait. With checkpoints, a run
//! that was killed or stopped carries on where it was, on any number of ranks.

mod options;
mod plate;

use std::time::Instant;

use clap::Parser;
use fatnode::checkpoint::{self, Checkpoints, Region};
use fatnode::mpi::collective::SystemOperation;
use fatnode::mpi::topology::SimpleCommunicator;
use fatnode::mpi::traits::*;
use fatnode::output::{Declared, Existing, Output, OutputService, Target, Variable};
use fatnode::{AnyResult, Client, Layout, Offload, Role};

use options::{Format, Options, Saving, Writing};
use plate::Plate;

fn main() {
    let options = Options::parse();
    fatnode::with_mpi(|world| run(world, &options));
}

fn run(world: &SimpleCommunicator, options: &Options) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let service = OutputService::register(&mut setup);
    let saver = (options.checkpoint_every != Saving::Never).then(|| checkpoint::Service::register(&mut setup));

    // Servers serve in here, and return when every client has finished.
    let Role::Client(client) = setup.split(world)? else { return Ok(()) };
    let comm = client.comm();
    let mut plate = Plate::new(&comm, options.size);
    let layout = Layout::new(&[options.size; 2]).block(&[plate.rows().start, 0], &[plate.rows().len(), options.size]);

    // The field lives in buffers that the server can see: two to compute with, and one that it holds.
    client.reserve::<f64>(plate.cells(), if options.output == Writing::Offload || saver.is_some() { 3 } else { 2 })?;
    let mut field = client.buffer(plate.cells())?;
    plate.initialise(&mut field);

    let mut checkpoints = saver.map(|saver| open_checkpoints(&saver, &client, options)).transpose()?;
    let restore =
        |it: &mut Checkpoints| it.restore([Region::mutable("temperature", &mut field).layout(layout.clone())]);
    let resumed = checkpoints.as_mut().map(restore).transpose()?.flatten();
    let mut field = field.freeze();
    let mut step = resumed.unwrap_or(0);
    if step > options.steps {
        return Err(format!("the checkpoint is of step {step}, beyond --steps {}", options.steps).into());
    } else if resumed.is_some() && comm.rank() == 0 {
        println!("resumed at step {step}");
    }

    let existing = match &checkpoints {
        Some(checkpoints) if checkpoints.was_used() => Existing::Resume(step),
        _ if options.overwrite => Existing::Replace,
        _ => Existing::Refuse,
    };
    let output = (options.output != Writing::None).then(|| open(&service, &client, options, layout.clone(), existing));
    let output = output.transpose()?;

    comm.barrier();
    let (start, stalled_before) = (Instant::now(), client.stats().stalls.total());
    let mut is_stopping = false;
    while step < options.steps && !is_stopping {
        step += 1;
        let mut next = client.buffer(plate.cells())?;
        plate.advance(&comm, &field, &mut next);
        field = next.freeze();

        if let Some((output, temperature)) = output.as_ref().filter(|_| step % options.output_every == 0) {
            output.write(*temperature, step, &field)?;
            if options.output == Writing::Inline {
                output.flush()?;
            }
        }
        if let Some(checkpoints) = &mut checkpoints {
            is_stopping = step < options.steps && checkpoints.should_stop();
            let is_due =
                if let Saving::Every(steps) = options.checkpoint_every { step % steps == 0 } else { checkpoints.due() };
            if is_due || is_stopping {
                checkpoints.save(step, [Region::new("temperature", &field).layout(layout.clone())])?;
            }
        }
    }
    output.map(|(output, _)| output.close()).transpose()?;
    checkpoints.map(Checkpoints::close).transpose()?;
    let stalled = client.finish()?.stalls.total() - stalled_before;

    let (own, mut longest) = ([start.elapsed(), stalled].map(|time| time.as_secs_f64()), [0.0; 2]);
    comm.all_reduce_into(&own[..], &mut longest[..], SystemOperation::max());
    let checksum = plate.checksum(&comm, &field);
    if comm.rank() == 0 {
        let end = if is_stopping { format!("stopped at step {step}") } else { format!("checksum {checksum:016x}") };
        println!("wall {:.6} s\nstood still {:.6} s\n{end}", longest[0], longest[1]);
    }
    Ok(())
}

/// Once the directory of checkpoints is there, the output beside it counts as this run's.
fn open_checkpoints(saver: &checkpoint::Service, client: &Client, options: &Options) -> AnyResult<Checkpoints> {
    let directory = options.dir.join("checkpoints");
    if client.comm().rank() == 0 && !options.overwrite && !directory.exists() {
        let is_output = |name: &str| name == "heat.h5" || name.starts_with("temperature-");
        let mut files = std::fs::read_dir(&options.dir).into_iter().flatten().flatten();
        if let Some(file) = files.find(|file| file.file_name().to_str().is_some_and(is_output)) {
            return Err(format!("{} exists: add --overwrite, or choose another --dir", file.path().display()).into());
        }
    }
    Ok(saver.open(client, &checkpoint::Options::new(directory))?)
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
