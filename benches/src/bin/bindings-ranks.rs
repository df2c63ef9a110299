//! Rust's side of the `bindings.*` rows. `programs/handoff.*` do the same in the other languages.
//!
//! Each prints the median microseconds of a round trip, and of the stall to copy and to share 256 MiB.

use std::time::Duration;

use fatnode::mpi::{self, Threading};
use fatnode::{Offload, Role, Segment};
use fatnode_bench::{median, time};

const ROUNDS: usize = 20_000;
const LEN: usize = 32 << 20;

fn typical(repeats: usize, mut measure: impl FnMut() -> f64) -> f64 {
    1e6 * median(&(0..repeats).map(|_| measure()).collect::<Vec<_>>()).expect("there are some")
}

fn main() {
    let _universe = mpi::initialize_with_threading(Threading::Single);
    fatnode::with_mpi(|world| {
        let mut setup = Offload::builder();
        let echo = setup.register("echo", |values: [f64; 8], _| Ok(values));
        let take = setup.register("take", |(): (), call| Ok(call.input::<f64>(0).map(drop)?));
        let Role::Client(client) = setup.split(world)? else { return Ok(()) };

        let play = || (0..ROUNDS).fold([0.5; 8], |values, _| client.start(&echo, &values, ()).unwrap().wait().unwrap());
        let round_trip = typical(21, || time(play) / ROUNDS as f64);
        let mut field = client.buffer::<f64>(LEN)?;
        field.fill(1.0);
        let field = field.freeze();
        let stall = |segment: Segment<'_, 'static>| {
            // The server falls asleep.
            std::thread::sleep(Duration::from_millis(5));
            let mut request = None;
            let seconds = time(|| request = Some(client.start(&take, &(), segment).unwrap()));
            request.unwrap().wait().unwrap();
            seconds
        };
        let copy = typical(9, || stall(Segment::copy(&field)));
        println!("{round_trip} {copy} {}", typical(31, || stall(Segment::share(&field))));
        Ok(client.finish().map(drop)?)
    });
}
