//! A directory of NumPy files, one for each variable and step.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::IoSlice;
use std::path::{Path, PathBuf};

use fatnode_offload_core::{AnyResult, Result};
use nix::unistd::{AccessFlags, access};

use super::merge::{Merger, Tile};
use super::message::Moment;
use super::sink::{Array, Sink};
use super::target::{Existing, Target};
use super::tiling::{Tiling, tile_for};
use super::variable::Description;
use crate::array::Order;
use crate::durable::{self, cannot};
use crate::team::Team;

/// Syncing files together is quicker than one by one.
const OPEN_FILES: usize = 32;

pub struct Directory {
    path: PathBuf,
    existing: Existing,
    /// On server 0: the steps that were there at the start, by variable.
    found: HashMap<String, Vec<u64>>,
    scratch: Vec<u8>,
}

pub fn path_of(directory: &Path, name: &str, step: Option<u64>) -> PathBuf {
    directory.join(step.map_or_else(|| format!("{name}.npy"), |step| format!("{name}-{step:06}.npy")))
}

impl Directory {
    pub fn open(team: Team, target: &Target) -> AnyResult<Self> {
        let (path, mut found) = (target.path.clone(), HashMap::<_, Vec<_>>::new());
        team.once(|| {
            access(&path, AccessFlags::W_OK).map_err(|error| cannot("write to", &path)(error.into()))?;
            for entry in fs::read_dir(&path).map_err(cannot("write to", &path))? {
                let file = entry.map_err(cannot("list", &path))?.file_name();
                let parts = file.to_str().and_then(|file| file.strip_suffix(".npy")?.rsplit_once('-'));
                if let Some((name, Ok(step))) = parts.map(|(name, step)| (name, step.parse()))
                    && path_of(&path, name, Some(step)).ends_with(&file)
                {
                    found.entry(name.to_owned()).or_default().push(step);
                }
            }
            Ok(())
        })?;
        Ok(Self { path, existing: target.existing, found, scratch: Vec::new() })
    }

    /// Removes a variable's files that this run is to replace, the last first so that no hole opens.
    fn clear(&mut self, description: &Description) -> AnyResult<()> {
        let path_of = |step| path_of(&self.path, &description.name, step);
        let mut steps =
            self.found.get(&description.name).filter(|_| !description.is_constant).cloned().unwrap_or_default();
        steps.sort_unstable();
        if self.existing == Existing::Refuse {
            let taken = if description.is_constant {
                Some(path_of(None))
            } else {
                steps.first().map(|&step| path_of(Some(step)))
            };
            return Ok(taken.iter().try_for_each(|path| durable::refuse_to_replace(path))?);
        }
        steps.retain(|&step| !matches!(self.existing, Existing::Resume(last) if step <= last));
        for path in steps.iter().rev().map(|&step| path_of(Some(step))) {
            fs::remove_file(&path).map_err(cannot("replace", &path))?;
        }
        Ok(if steps.is_empty() { Ok(()) } else { durable::sync_directory(&self.path) }?)
    }
}

impl Sink for Directory {
    fn declare(&mut self, team: Team, description: &Description) -> AnyResult<()> {
        team.once(|| self.clear(description))
    }

    fn write(&mut self, team: Team, moment: Option<Moment>, arrays: &[Array]) -> AnyResult<()> {
        let step = |array: &Array| moment.filter(|_| !array.description.is_constant).map(|moment| moment.step);
        let paths: Vec<_> =
            arrays.iter().map(|array| path_of(&self.path, &array.description.name, step(array))).collect();
        let written = write_files(team, arrays, &paths, &mut self.scratch).and_then(|()| {
            team.once(|| {
                // Another job may have come since the declaration. Constants may be written again.
                let mut new = paths.iter().zip(arrays).filter(|(_, array)| step(array).is_some());
                if self.existing == Existing::Refuse {
                    new.try_for_each(|(path, _)| durable::refuse_to_replace(path))?;
                }
                Ok(durable::publish(&paths)?)
            })
        });
        if written.is_err() && team.rank() == 0 {
            paths.iter().for_each(|path| drop(fs::remove_file(durable::partial(path))));
        }
        written
    }
}

/// Collective. Makes each array the synced, partial file of its path.
fn write_files(team: Team, arrays: &[Array], paths: &[PathBuf], scratch: &mut Vec<u8>) -> AnyResult<()> {
    let headers: Vec<_> = arrays.iter().map(header).collect();
    let tiling = |(array, header): (&Array, &Vec<u8>)| {
        let size = array.description.element.size();
        Tiling::after(header.len() / size, array.elements(), tile_for(array.elements(), size))
    };
    let tiled: Vec<_> = arrays.iter().zip(arrays.iter().zip(&headers).map(tiling)).collect();
    let mut files = Files { paths, open: Vec::new() };
    let mut outcome = Ok(());
    Merger::new(team, &tiled).run(true, |tiles| {
        if outcome.is_ok() {
            outcome = tiles.iter().try_for_each(|tile| files.write(tile, &headers[tile.number], scratch));
        }
    });
    team.agree(outcome.and_then(|()| files.close()).map_err(Into::into))
}

/// The files that this server is writing to.
struct Files<'a> {
    paths: &'a [PathBuf],
    open: Vec<(usize, File)>,
}

impl Files<'_> {
    fn write(&mut self, tile: &Tile, header: &[u8], scratch: &mut Vec<u8>) -> Result<()> {
        let (paths, size) = (self.paths, tile.array.description.element.size());
        let refused = cannot("write", &paths[tile.number]);
        if self.open.last().is_none_or(|(number, _)| *number != tile.number) {
            if self.open.len() == OPEN_FILES {
                self.close()?;
            }
            let file =
                File::options().write(true).create(true).truncate(false).open(durable::partial(&paths[tile.number]));
            self.open.push((tile.number, file.map_err(&refused)?));
        }
        let (_, file) = self.open.last().expect("just opened");
        let mut slices = tile.slices(tile.range.len(), scratch);
        let mut offset = header.len() + tile.range.start * size;
        if tile.range.start == 0 {
            // A killed run may have left a longer file.
            file.set_len((header.len() + tile.array.elements() * size) as u64).map_err(&refused)?;
            slices.insert(0, IoSlice::new(header));
            offset = 0;
        }
        durable::write_at(file, offset as u64, &mut slices).map_err(refused)
    }

    fn close(&mut self) -> Result<()> {
        self.open
            .drain(..)
            .try_for_each(|(number, file)| durable::close(file).map_err(cannot("write", &self.paths[number])))
    }
}

/// Format version 1.0.
fn header(array: &Array) -> Vec<u8> {
    const PREFIX: usize = 10;
    let Description { element, order, .. } = array.description;
    let shape: String = order.slowest_first(&array.shape).iter().map(|length| format!("{length}, ")).collect();
    let text = format!(
        "{{'descr': '{}{}{}', 'fortran_order': {}, 'shape': ({shape}), }}",
        if cfg!(target_endian = "little") { '<' } else { '>' },
        element.kind(),
        element.size(),
        if *order == Order::Fortran { "True" } else { "False" }
    );
    let text = format!("{text:0$}\n", (PREFIX + text.len() + 1).next_multiple_of(64) - PREFIX - 1);
    [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes()].concat()
}
