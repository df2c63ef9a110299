//! How long a client stands still to hand bulk data over.

use std::hint::black_box;
use std::time::Duration;

use fatnode::mpi::topology::SimpleCommunicator;
use fatnode::{AnyResult, Builder, Client, Handler, Offload, Role, Segment};
use fatnode_bench::{Samples, Side, compute, median, time};

use crate::baseline;

const MIB: usize = 1 << 20;
const LARGE: usize = 256 * MIB;
/// Long enough for a server to fall asleep.
pub const LULL: Duration = Duration::from_millis(5);

/// A handler that reads every cache line of its input, as a real one would.
fn reader(setup: &mut Builder) -> Handler<(), u64> {
    setup
        .register("read", |(): (), call| Ok(call.input::<u8>(0)?.iter().step_by(64).map(|&byte| u64::from(byte)).sum()))
}

/// Microseconds in `start`, for a call that is then waited for.
fn stall(client: &Client, read: &Handler<(), u64>, segment: Segment<'_, 'static>) -> f64 {
    let mut request = None;
    let seconds = time(|| request = Some(client.start(read, &(), segment).unwrap()));
    request.unwrap().wait().unwrap();
    seconds * 1e6
}

/// `ours` with a sleeping server, against `memcpy` of `source` into warm shared memory.
pub fn against_memcpy(
    client: &Client,
    source: &[u8],
    repeats: usize,
    mut ours: impl FnMut() -> f64,
) -> AnyResult<Samples> {
    let mut target = client.buffer::<u8>(source.len())?;
    ours();
    Ok(Samples::interleaved(repeats, |side| {
        std::thread::sleep(LULL);
        if side == Side::Ours { ours() } else { 1e6 * time(|| black_box(&mut target).copy_from_slice(source)) }
    }))
}

pub fn share(world: &SimpleCommunicator) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let read = reader(&mut setup);
    let Role::Client(client) = setup.split(world)? else { return Ok(()) };
    let mut field = client.buffer::<u8>(LARGE)?;
    field.fill(1);
    let field = field.freeze();
    against_memcpy(&client, &vec![1; LARGE], 21, || stall(&client, &read, Segment::share(&field)))?.report("share");
    Ok(client.finish().map(drop)?)
}

pub fn copies(world: &SimpleCommunicator) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let read = reader(&mut setup);
    let mut inbox = vec![1; 64 * MIB];
    let mpi_read = setup.register("mpi read", move |(len, count): (usize, usize), _| {
        for _ in 0..count {
            baseline::send(0, &[0]);
            baseline::receive(0, &mut inbox[..len]);
            black_box(inbox[..len].iter().step_by(64).map(|&byte| u64::from(byte)).sum::<u64>());
        }
        Ok(())
    });
    let Role::Client(client) = setup.split(world)? else { return Ok(()) };
    let mut source = vec![1u8; LARGE];
    for len in (6..=13).map(|power| 1usize << (2 * power)) {
        let count = (16 * MIB / len).clamp(3, 200);
        let samples = Samples::interleaved(11, |side| {
            let partner = (side == Side::Baseline).then(|| client.start(&mpi_read, &(len, count), ()).unwrap());
            let stalls = (0..count).map(|round| {
                // The client has just computed the data.
                source[..len].fill(round as u8);
                if side == Side::Ours {
                    return stall(&client, &read, Segment::copy(&source[..len]));
                }
                baseline::receive(1, &mut [0]);
                1e6 * time(|| baseline::send(1, &source[..len]))
            });
            let typical = median(&stalls.collect::<Vec<_>>()).unwrap();
            fatnode::wait_all(partner).unwrap();
            typical
        });
        samples.report(&if len < MIB { format!("{}KiB", len >> 10) } else { format!("{}MiB", len >> 20) });
    }
    against_memcpy(&client, &source, 21, || stall(&client, &read, Segment::copy(&source)))?.report("256MiB");
    Ok(client.finish().map(drop)?)
}

/// Computation alone plus transfer alone, less both together, against the transfer alone.
pub fn hidden(world: &SimpleCommunicator) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let take = setup.register("take", |(): (), call| Ok(call.input::<u8>(0)?.len()));
    let Role::Client(client) = setup.split(world)? else { return Ok(()) };
    let mut field = client.buffer::<u8>(LARGE)?;
    field.fill(1);
    let field = field.freeze();
    let transfer_beside = |rounds| {
        time(|| {
            let request = client.start(&take, &(), &field).unwrap();
            compute(rounds);
            assert_eq!(request.wait(), Ok(LARGE));
        })
    };
    const PROBE: u64 = 100_000_000;
    transfer_beside(0);
    let rounds = (PROBE as f64 * transfer_beside(0) / time(|| compute(PROBE))) as u64;
    let mut samples = Samples::default();
    for _ in 0..3 {
        let (computation, transfer, both) = (time(|| compute(rounds)), transfer_beside(0), transfer_beside(rounds));
        samples.ours.push(1e3 * (computation + transfer - both));
        samples.baseline.push(1e3 * transfer);
        samples.control.push(1e3 * transfer_beside(0));
    }
    samples.report("256MiB");
    Ok(client.finish().map(drop)?)
}
