//! Rust's side of the `interfaces.*` rows. `programs/odd.*` do the same in the other languages.
//!
//! `odd-ranks FEATURE COUNT LENGTH` hands over COUNT unaligned arrays of `f32` in each step, by `call`, `output` or
//! `checkpoint`. It prints the microseconds of each step's stall.

use fatnode::checkpoint::{Options, Region, Service};
use fatnode::output::{OutputService, Target, Variable};
use fatnode::{Layout, Offload, Role, Segment};
use fatnode_bench::time;

const STEPS: u64 = 8;

fn main() {
    let arguments: Vec<_> = std::env::args().collect();
    let [count, len] = [2, 3].map(|position| arguments[position].parse::<usize>().expect("a count"));
    fatnode::with_mpi(|world| {
        let mut setup = Offload::builder();
        let take = setup.register("take", |(): (), _| Ok(()));
        let (outputs, checkpoints) = (OutputService::register(&mut setup), Service::register(&mut setup));
        let Role::Client(client) = setup.split(world)? else { return Ok(()) };

        let values = vec![1f32; 1 + count * len];
        let parts: Vec<_> =
            values[1..].chunks(len).zip(0..).map(|(part, number)| (format!("v{number}"), part)).collect();
        let output = outputs.open(&client, Target::hdf5("odd.h5"))?;
        let mut saves = checkpoints.open(&client, &Options::new("checkpoints"))?;
        let declare = |(name, part): &(String, _)| {
            (output.declare(Variable::new::<f32>(name, Layout::whole(&[len]))).unwrap(), *part)
        };
        let variables: Vec<(_, &[f32])> = parts.iter().filter(|_| arguments[1] == "output").map(declare).collect();
        let mut requests = Vec::with_capacity(count);
        for step in 0..STEPS {
            let seconds = time(|| match arguments[1].as_str() {
                "call" => requests
                    .extend(parts.iter().map(|(_, part)| client.start(&take, &(), Segment::copy(part)).unwrap())),
                "output" => variables.iter().for_each(|&(variable, part)| output.write(variable, step, part).unwrap()),
                _ => saves.save(step, parts.iter().map(|(name, part)| Region::new(name, *part))).unwrap(),
            });
            println!("{}", 1e6 * seconds);
            fatnode::wait_all(requests.drain(..))?;
            output.flush().and(saves.wait())?;
        }
        output.close().and(saves.close())?;
        Ok(client.finish().map(drop)?)
    });
}
