//! The output service: what a client pays, and what a server achieves.

use std::fs;
use std::hint::black_box;
use std::io::Write;
use std::path::Path;

use fatnode::mpi::topology::SimpleCommunicator;
use fatnode::output::{Existing, OutputService, Source, Target, Variable};
use fatnode::{AnyResult, Client, Data, Frozen, Handler, Layout, Offload, Role};
use fatnode_bench::{Samples, Side, time};

use crate::bulk::{LULL, against_memcpy};
use crate::footprint::resident;

/// 256 MiB of `f64`.
const SHAPE: [usize; 3] = [256, 256, 512];
const CELLS: usize = SHAPE[0] * SHAPE[1] * SHAPE[2];

struct Rig<'a> {
    client: &'a Client,
    service: OutputService,
    server_memory: Handler<(), f64>,
}

pub fn measure(world: &SimpleCommunicator, what: &str) -> AnyResult<()> {
    let mut setup = Offload::builder();
    let service = OutputService::register(&mut setup);
    let server_memory = setup.register("memory", |(): (), _| Ok(resident()));
    let Role::Client(client) = setup.split(world)? else { return Ok(()) };
    let rig = Rig { client: &client, service, server_memory };
    let (disk, memory) = (tempfile::tempdir()?, tempfile::tempdir_in("/dev/shm")?);
    match what {
        "stall" => rig.large_stalls(disk.path()).and_then(|()| rig.many_variables(disk.path())),
        "throughput" => rig.throughput("disk", disk.path()).and_then(|()| rig.throughput("tmpfs", memory.path())),
        "read" => rig.prefetched(memory.path()),
        _ => rig.memory(disk.path()),
    }?;
    Ok(client.finish().map(drop)?)
}

impl Rig<'_> {
    fn field(&self) -> AnyResult<Frozen<f64>> {
        let mut field = self.client.buffer(CELLS)?;
        field.iter_mut().zip(0..).for_each(|(cell, number)| *cell = f64::from(number));
        Ok(field.freeze())
    }

    /// Microseconds in the first `write` to a new file, which is then left to become durable.
    fn stall(&self, dir: &Path, layout: &Layout, data: Data<'_, 'static>) -> f64 {
        let output =
            self.service.open(self.client, Target::hdf5(dir.join("stall.h5")).existing(Existing::Replace)).unwrap();
        let variable = output.declare(Variable::new::<f64>("field", layout.clone())).unwrap();
        std::thread::sleep(LULL);
        let seconds = time(|| output.write(variable, 1, data).unwrap());
        output.close().unwrap();
        seconds * 1e6
    }

    fn large_stalls(&self, dir: &Path) -> AnyResult<()> {
        let (field, plain) = (self.field()?, Layout::whole(&SHAPE));
        let with_ghosts = plain.clone().ghosts(&[1; 3]);
        let own = vec![1.5f64; with_ghosts.check()?];
        let source = bytemuck::cast_slice(&own[..CELLS]);
        against_memcpy(self.client, source, 9, || self.stall(dir, &plain, Data::share(&field)))?.report("shared");
        against_memcpy(self.client, source, 9, || self.stall(dir, &plain, Data::copy(&own[..CELLS])))?.report("copied");
        against_memcpy(self.client, source, 9, || self.stall(dir, &with_ghosts, Data::copy(&own)))?
            .report("copied_with_ghosts");
        Ok(())
    }

    fn many_variables(&self, dir: &Path) -> AnyResult<()> {
        let output = self.service.open(self.client, Target::hdf5(dir.join("many.h5")))?;
        let declare = |number| output.declare(Variable::new::<f64>(&format!("v{number}"), Layout::whole(&[128])));
        let variables = (0..1000).map(declare).collect::<Result<Vec<_>, _>>()?;
        let (mut values, mut samples) = (vec![[0.0f64; 128]; 1000], Samples::single(0.0, 300.0));
        samples.ours.clear();
        for step in 0..41 {
            std::thread::sleep(LULL);
            values.fill([step as f64; 128]);
            let write = || {
                variables
                    .iter()
                    .zip(&values)
                    .for_each(|(variable, values)| output.write(*variable, step, values).unwrap())
            };
            samples.ours.push(1e6 * time(write));
            output.flush()?;
        }
        samples.report("1000_variables");
        Ok(output.close()?)
    }

    /// From `write` until the step is durable, against one `write` and `fsync` of the same bytes.
    fn throughput(&self, place: &str, dir: &Path) -> AnyResult<()> {
        let field = self.field()?;
        let columns =
            (0..4).fold(Layout::new(&SHAPE), |layout, part| layout.block(&[0, 0, 128 * part], &[256, 256, 128]));
        for (format, target) in [("npy", Target::npy(dir)), ("hdf5", Target::hdf5(dir.join("field.h5")))] {
            for (blocks, layout) in [("whole", Layout::whole(&SHAPE)), ("split", columns.clone())] {
                let ours = || -> AnyResult<f64> {
                    let output = self.service.open(self.client, target.clone())?;
                    let variable = output.declare(Variable::new::<f64>("field", layout.clone()))?;
                    let seconds = time(|| output.write(variable, 1, &field).and_then(|()| output.flush()).unwrap());
                    output.close()?;
                    Ok(seconds)
                };
                let plain = || -> AnyResult<f64> {
                    let mut file = fs::File::create(dir.join("plain"))?;
                    Ok(time(|| file.write_all(bytemuck::cast_slice(&field)).and_then(|()| file.sync_data()).unwrap()))
                };
                let samples = Samples::interleaved(7, |side| {
                    let seconds = if side == Side::Ours { ours() } else { plain() }.unwrap();
                    fs::read_dir(dir).unwrap().for_each(|file| fs::remove_file(file.unwrap().path()).unwrap());
                    fs::File::open(dir).unwrap().sync_all().unwrap();
                    size_of_val(&*field) as f64 / seconds / 1e9
                });
                samples.report(&format!("{format}.{blocks}.{place}"));
            }
        }
        Ok(())
    }

    fn prefetched(&self, dir: &Path) -> AnyResult<()> {
        let (path, layout) = (dir.join("field.h5"), Layout::whole(&SHAPE));
        let output = self.service.open(self.client, Target::hdf5(&path))?;
        output.write(output.declare(Variable::new::<f64>("field", layout.clone()))?, 1, &self.field()?)?;
        output.close()?;
        let (source, mut own) = (vec![1u8; 8 * CELLS], vec![1.0; CELLS]);
        let arrived = || {
            let prefetched =
                self.service.prefetch::<f64>(self.client, &Source::hdf5(&path, "field").step(1), &layout).unwrap();
            while !prefetched.test() {
                std::thread::sleep(LULL);
            }
            prefetched
        };
        let in_place = || {
            let prefetched = arrived();
            1e6 * time(|| black_box(prefetched.read().unwrap()))
        };
        against_memcpy(self.client, &source, 5, in_place)?.report("in_place");
        let copied = || {
            let prefetched = arrived();
            1e6 * time(|| prefetched.read_into(&mut own).unwrap())
        };
        against_memcpy(self.client, &source, 9, copied)?.report("copied");
        Ok(())
    }

    /// Copies come far faster than the disk takes them, and the budget holds four.
    fn memory(&self, dir: &Path) -> AnyResult<()> {
        let values = vec![1.5f64; 2 << 20];
        let usage = || -> AnyResult<f64> { Ok(resident() + self.client.start(&self.server_memory, &(), ())?.wait()?) };
        let before = usage()?;
        let output = self.service.open(self.client, Target::hdf5(dir.join("stream.h5")))?;
        let variable = output.declare(Variable::new::<f64>("field", Layout::whole(&[values.len()])))?;
        (0..100).try_for_each(|step| output.write(variable, step, &values))?;
        let pools = fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.path());
        let pools =
            pools.filter(|path| fs::read_link(path).is_ok_and(|name| name.to_string_lossy().contains("fatnode-pool")));
        let blocks: u64 = pools.map(|path| std::os::unix::fs::MetadataExt::blocks(&fs::metadata(path).unwrap())).sum();
        Samples::single(blocks as f64 / 2048.0, 64.0).report("pool");
        Samples::single(usage()? - before, 16.0).report("other");
        Ok(output.close()?)
    }
}
