//! What the engine itself costs: processor time when idle, and memory.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::time::Duration;

use fatnode::mpi::topology::SimpleCommunicator;
use fatnode::{AnyResult, Offload, Role};
use fatnode_bench::{Samples, time};
use nix::time::{ClockId, clock_gettime};

pub fn idle(world: &SimpleCommunicator) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let cpu_time =
        setup.register("cpu time", |(): (), _| Ok(Duration::from(clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID)?)));
    let Role::Client(client) = setup.split(world)? else { return Ok(()) };
    let mut samples = Samples::default();
    for _ in 0..3 {
        let before = client.start(&cpu_time, &(), ())?.wait()?;
        samples.baseline.push(1e3 * time(|| std::thread::sleep(Duration::from_secs(1))));
        samples.ours.push(1e3 * (client.start(&cpu_time, &(), ())?.wait()? - before).as_secs_f64());
    }
    samples.report("idle");
    Ok(client.finish().map(drop)?)
}

/// This process's resident memory in MiB, without the pools.
pub fn resident() -> f64 {
    let (maps, mut in_pool, mut kib) = (BufReader::new(File::open("/proc/self/smaps").unwrap()), false, 0.0);
    for line in maps.lines().map(Result::unwrap) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["Rss:", size, _] if !in_pool => kib += size.parse::<f64>().unwrap(),
            [first, ..] if !first.ends_with(':') => in_pool = line.contains("fatnode-pool"),
            _ => {}
        }
    }
    kib / 1024.0
}

/// A million calls, of which every tenth has data and most are never waited for.
pub fn memory(world: &SimpleCommunicator) -> AnyResult<()> {
    let with_mpi_alone = resident();
    let mut setup = Offload::builder();
    let usage = setup.register("usage", move |(): (), _| Ok((with_mpi_alone, resident())));
    let take = setup.register("take", |values: [f64; 8], _| Ok(values));
    let Role::Client(client) = setup.split(world)? else { return Ok(()) };
    let data = vec![1u8; 5000];
    let after = |calls: usize| -> AnyResult<_> {
        for call in 0..calls {
            match call % 10 {
                0 => drop(client.start(&take, &[0.5; 8], &data[..call % data.len()])?),
                _ if call % 10_007 == 0 => drop(client.start(&take, &[0.5; 8], ())?.wait()?),
                _ => drop(client.start(&take, &[0.5; 8], ())?),
            }
        }
        Ok([client.start(&usage, &(), ())?.wait()?, (with_mpi_alone, resident())])
    };
    let (early, late) = (after(100_000)?, after(900_000)?);
    for (side, ((_, early), (before, late))) in ["server", "client"].into_iter().zip(early.into_iter().zip(late)) {
        Samples::single(late - before, 16.0).report(side);
        Samples::single(late, early).report(&format!("{side}.growth"));
    }
    Ok(client.finish().map(drop)?)
}
