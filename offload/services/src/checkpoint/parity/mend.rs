//! Carries out a [`Plan`], a slice at a time, so that it needs little memory.

use std::collections::btree_map::{BTreeMap, Entry::*};
use std::fs::File;
use std::io::IoSlice;
use std::os::unix::fs::FileExt;

use reed_solomon_simd::{ReedSolomonDecoder, ReedSolomonEncoder};

use super::stripes::{Plan, Shard, Task};
use crate::array::ElementType;
use crate::checkpoint::fault::{Fault, Result};
use crate::checkpoint::format::{Description, Encoding, Entry, Fragment, Kind, Location, Reader, Writer};
use crate::durable::{self, cannot};
use crate::team::Team;

const SLICE: usize = 1 << 20;
const FITS: &str = "the stripe has the shards that the code needs";

/// Makes this server's targets durable. All servers of the plan must call it, and it takes part to
/// the end whatever fails here. The outcome is this server's alone.
pub fn mend(team: Team, plan: &Plan, locate: &dyn Fn(Fragment) -> Location) -> Result<()> {
    let mut files = Files { locate, sources: BTreeMap::new(), targets: BTreeMap::new(), outcome: Ok(()) };
    let mut coder = Coder::default();
    for tasks in &plan.0 {
        // For each task and shard, where the current slice is on this server.
        let mut slices: Vec<_> = tasks.iter().map(|task| vec![Vec::new(); task.stripe.shards.len()]).collect();
        for start in (0..tasks.iter().map(|task| task.stripe.len).max().unwrap_or(0)).step_by(SLICE) {
            let mut round: Vec<_> = tasks.iter().zip(&mut slices).filter(|(task, _)| start < task.stripe.len).collect();
            for (task, slices) in &mut round {
                for &(place, server) in task.sources.iter().chain(&task.targets) {
                    if [server, task.worker].contains(&team.rank()) {
                        slices[place].truncate(filled(task.stripe.shards[place], start));
                        slices[place].resize(SLICE.min(task.stripe.len - start), 0);
                    }
                }
            }
            own(team, &mut round, start, |task| &task.sources, |shard, slice| files.read(shard, start, slice));
            pass(team, &mut round, start, true);
            for (task, slices) in round.iter_mut().filter(|(task, _)| task.worker == team.rank()) {
                coder.complete(task, slices);
            }
            pass(team, &mut round, start, false);
            own(team, &mut round, start, |task| &task.targets, |shard, slice| files.write(shard, start, slice));
        }
    }
    files.publish()
}

type Round<'a> = [(&'a Task, &'a mut Vec<Vec<u8>>)];

/// How much of the slice at `start` is not padding.
fn filled(shard: Shard, start: usize) -> usize {
    SLICE.min(shard.len.saturating_sub(start))
}

/// Visits this server's slices among `side`.
fn own(
    team: Team,
    round: &mut Round,
    start: usize,
    side: fn(&Task) -> &[(usize, usize)],
    mut visit: impl FnMut(Shard, &mut [u8]),
) {
    for (task, slices) in round {
        for &(place, server) in side(task) {
            let shard = task.stripe.shards[place];
            if server == team.rank() && start < shard.len {
                visit(shard, &mut slices[place][..filled(shard, start)]);
            }
        }
    }
}

/// Moves sources to their workers, or targets from them.
fn pass(team: Team, round: &mut Round, start: usize, to_workers: bool) {
    let (mut sends, mut receives) = (Vec::new(), Vec::new());
    for (task, slices) in round {
        let side = if to_workers { &task.sources } else { &task.targets };
        for (place, slice) in slices.iter_mut().enumerate() {
            let Some(&(_, server)) = side.iter().find(|(wanted, _)| *wanted == place) else { continue };
            let (from, to) = if to_workers { (server, task.worker) } else { (task.worker, server) };
            match filled(task.stripe.shards[place], start) {
                len if len == 0 || from == to => {}
                len if from == team.rank() => sends.push((to, &slice[..len])),
                len if to == team.rank() => receives.push((from, &mut slice[..len])),
                _ => {}
            }
        }
    }
    team.swap(sends, receives);
}

#[derive(Default)]
struct Coder {
    encoder: Option<ReedSolomonEncoder>,
    decoder: Option<ReedSolomonDecoder>,
}

impl Coder {
    /// The targets are all parity, or all data.
    fn complete(&mut self, task: &Task, slices: &mut [Vec<u8>]) {
        let (data, len) = (task.stripe.data, slices[task.sources[0].0].len());
        let parity = slices.len() - data;
        if task.targets[0].0 >= data {
            let encoder = self.encoder.get_or_insert_with(|| ReedSolomonEncoder::new(data, parity, len).expect(FITS));
            encoder.reset(data, parity, len).expect(FITS);
            slices[..data].iter().try_for_each(|slice| encoder.add_original_shard(slice)).expect(FITS);
            let made = encoder.encode().expect(FITS);
            task.targets.iter().for_each(|&(at, _)| slices[at].copy_from_slice(made.recovery(at - data).expect(FITS)));
        } else {
            let decoder = self.decoder.get_or_insert_with(|| ReedSolomonDecoder::new(data, parity, len).expect(FITS));
            decoder.reset(data, parity, len).expect(FITS);
            let add = |&(at, _): &(usize, usize)| match at.checked_sub(data) {
                Some(row) => decoder.add_recovery_shard(row, &slices[at]),
                None => decoder.add_original_shard(at, &slices[at]),
            };
            task.sources.iter().try_for_each(add).expect(FITS);
            let made = decoder.decode().expect(FITS);
            task.targets
                .iter()
                .for_each(|&(at, _)| slices[at].copy_from_slice(made.restored_original(at).expect(FITS)));
        }
    }
}

/// Parity is computed over the raw bytes of parts, and stored as a region of its own file.
enum Open<Parity> {
    Part(File, Location),
    Parity(Parity),
}

struct Files<'a> {
    locate: &'a dyn Fn(Fragment) -> Location,
    sources: BTreeMap<Fragment, Open<Reader>>,
    targets: BTreeMap<Fragment, Open<Writer>>,
    /// After a failure, nothing more is read or written.
    outcome: Result<()>,
}

impl Files<'_> {
    fn read(&mut self, shard: Shard, start: usize, into: &mut [u8]) {
        self.outcome = self.outcome.clone().and_then(|()| {
            let source = match (self.sources.entry(shard.fragment), (self.locate)(shard.fragment)) {
                (Occupied(open), _) => open.into_mut(),
                (Vacant(place), location) if matches!(shard.fragment, Fragment::Part(_)) => {
                    let file = File::open(&location.path).map_err(Fault::reading(&location.path))?;
                    place.insert(Open::Part(file, location))
                }
                (Vacant(place), location) => place.insert(Open::Parity(Reader::open(&[location])?)),
            };
            match source {
                Open::Part(file, Location { path, .. }) => {
                    file.read_exact_at(into, (shard.offset + start) as u64).map_err(Fault::reading(path))
                }
                Open::Parity(reader) => reader.cursor(0).read(start, into),
            }
        });
    }

    fn write(&mut self, shard: Shard, start: usize, bytes: &[u8]) {
        self.outcome = self.outcome.clone().and_then(|()| {
            let target = match (self.targets.entry(shard.fragment), (self.locate)(shard.fragment)) {
                (Occupied(open), _) => open.into_mut(),
                (Vacant(place), location) if matches!(shard.fragment, Fragment::Part(_)) => {
                    let file = File::create(location.partial().path).map_err(cannot("write", &location.path))?;
                    place.insert(Open::Part(file, location))
                }
                (Vacant(place), location) => {
                    let mut writer = Writer::create(&location, Encoding::default())?;
                    let description =
                        Description { name: "parity".into(), element: ElementType::U8, kind: Kind::Private };
                    writer.begin(Entry { rank: 0, description, bytes: shard.len });
                    place.insert(Open::Parity(writer))
                }
            };
            match target {
                Open::Part(file, Location { path, .. }) => {
                    let written = durable::write_at(file, (shard.offset + start) as u64, &mut [IoSlice::new(bytes)]);
                    Ok(written.map_err(cannot("write", path))?)
                }
                Open::Parity(writer) => writer.append(bytes),
            }
        });
    }

    /// A rebuilt part replaces a damaged one only once it has passed its own checksums.
    fn publish(self) -> Result<()> {
        self.outcome?;
        self.targets.into_values().try_for_each(|target| match target {
            Open::Part(file, location) => {
                durable::close(file).map_err(cannot("write", &location.path))?;
                Reader::verify(&location.partial())?;
                Ok(durable::publish(&[location.path])?)
            }
            Open::Parity(writer) => writer.publish().map(drop),
        })
    }
}
