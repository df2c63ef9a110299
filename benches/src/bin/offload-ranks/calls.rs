//! Calls with 64 bytes of arguments. The server plays MPI's other side from within a handler.

use std::hint::black_box;

use fatnode::mpi::topology::SimpleCommunicator;
use fatnode::{AnyResult, Offload, Role};
use fatnode_bench::{Samples, Side, time};

use crate::baseline::{self, WINDOW};

const REPEATS: usize = 31;
const ROUNDS: usize = 20_000;
const WINDOWS: usize = 1000;

pub fn small(world: &SimpleCommunicator) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let echo = setup.register("echo", |values: [f64; 8], _| Ok(values));
    let take = setup.register("take", |values: [f64; 8], _| Ok(_ = black_box(&values)));
    let mpi_echo = setup.register("mpi echo", |(): (), _| Ok([1, ROUNDS].map(baseline::ping_pong)));
    let mpi_take = setup.register("mpi take", |(): (), _| Ok([1, WINDOWS].map(baseline::stream)));
    let Role::Client(client) = setup.split(world)? else { return Ok(()) };

    let ours =
        |rounds| (0..rounds).fold([0.5; 8], |values, _| client.start(&echo, &values, ()).unwrap().wait().unwrap());
    Samples::interleaved(REPEATS, |side| {
        let partner = (side == Side::Baseline).then(|| client.start(&mpi_echo, &(), ()).unwrap());
        let play = |rounds| if side == Side::Ours { _ = ours(rounds) } else { baseline::ping_pong(rounds) };
        play(1);
        let seconds = time(|| play(ROUNDS));
        fatnode::wait_all(partner).unwrap();
        seconds / ROUNDS as f64 * 1e6
    })
    .report("round_trip");

    let mut requests = Vec::with_capacity(WINDOW);
    let mut ours = |windows| {
        for _ in 0..windows {
            requests.extend((0..WINDOW).map(|_| client.start(&take, black_box(&[0.5; 8]), ()).unwrap()));
            fatnode::wait_all(requests.drain(..)).unwrap();
        }
    };
    Samples::interleaved(REPEATS, |side| {
        let partner = (side == Side::Baseline).then(|| client.start(&mpi_take, &(), ()).unwrap());
        let mut play = |windows| if side == Side::Ours { ours(windows) } else { baseline::stream(windows) };
        play(1);
        let seconds = time(|| play(WINDOWS));
        fatnode::wait_all(partner).unwrap();
        (WINDOWS * WINDOW) as f64 / seconds / 1e6
    })
    .report("stream");
    Ok(client.finish().map(drop)?)
}
