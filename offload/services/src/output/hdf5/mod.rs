//! An HDF5 file that is also NetCDF-4, written without libhdf5, which can neither share a file among
//! processes nor keep it whole through a crash. `docs/output.md` describes the layout.
//!
//! All servers know the file's contents and append their own chunks. Server 0 then commits them.

mod chunks;
mod commit;
mod contents;
mod encode;
mod index;
mod metadata;
#[cfg(all(test, feature = "hdf5"))]
mod tests;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use fatnode_offload_core::AnyResult;

use super::message::Moment;
use super::sink::{Array, Sink};
use super::target::{Existing, Target};
use super::variable::Description;
use crate::array::{Layout, Order};
use crate::durable::{self, cannot};
use crate::team::Team;
use chunks::ChunkWriter;
use commit::Ledger;
#[cfg(feature = "hdf5")]
pub use contents::COUNT_ATTRIBUTE;
use contents::Contents;
pub use contents::{STEP, TIME};

pub struct File {
    path: PathBuf,
    file: fs::File,
    contents: Contents,
    /// Where the next bytes go.
    end: u64,
    /// The step with which the file ended when it was opened.
    last_step: Option<u64>,
    chunks: ChunkWriter,
    /// Only on server 0.
    ledger: Option<Ledger>,
}

impl File {
    pub fn open(team: Team, target: &Target) -> AnyResult<Self> {
        let (path, mut ledger) = (target.path.clone(), None);
        let open = || fs::File::options().read(true).write(true).open(&path).map_err(cannot("write", &path));
        let (contents, last_step, end) = team.once(|| {
            let (opened, contents, last_step) = match target.existing {
                Existing::Resume(step) if path.try_exists().map_err(cannot("read", &path))? => {
                    resume(&open()?, target, step)
                        .map_err(|error| format!("cannot continue {}: {error}", path.display()))?
                }
                _ => create(target)?,
            };
            Ok((contents, last_step, ledger.insert(opened).end))
        })?;
        let file = team.agree(open().map_err(Into::into))?;
        Ok(Self { path, file, contents, end, last_step, chunks: ChunkWriter::new(target.compression), ledger })
    }

    fn commit(
        &mut self,
        replaces_last: bool,
        entries: Vec<(usize, index::Entry)>,
        constants: &[usize],
    ) -> std::io::Result<u64> {
        let ledger = self.ledger.as_mut().expect("server 0 has it");
        ledger.end = self.end;
        if replaces_last {
            ledger.cut(&self.file, &self.contents, self.contents.steps() - 1)?;
        }
        ledger.commit(&self.contents, entries, constants).apply(&self.file)?;
        // Writing to a deleted file raises no error.
        if self.file.metadata()?.nlink() == 0 {
            return Err(std::io::Error::other("it has been deleted or replaced"));
        }
        Ok(ledger.end)
    }
}

fn create(target: &Target) -> AnyResult<(Ledger, Contents, Option<u64>)> {
    if target.existing == Existing::Refuse {
        durable::refuse_to_replace(&target.path)?;
    }
    let (mut ledger, mut contents) = (Ledger::new(), Contents::default());
    contents.configure(target);
    let partial = durable::partial(&target.path);
    let created = fs::File::create(&partial).and_then(|file| ledger.commit(&contents, Vec::new(), &[]).apply(&file));
    let published = created.map_err(cannot("write", &target.path)).and_then(|()| durable::publish(&[&target.path]));
    published.inspect_err(|_| drop(fs::remove_file(partial)))?;
    Ok((ledger, contents, None))
}

/// Drops the steps after `step`, and returns the last that stays.
fn resume(file: &fs::File, target: &Target, step: u64) -> std::io::Result<(Ledger, Contents, Option<u64>)> {
    let (mut ledger, mut contents) = Ledger::load(file)?;
    let mut steps = ledger.steps(file, &contents)?;
    steps.retain(|&kept| kept <= step);
    ledger.cut(file, &contents, steps.len())?;
    contents.set_steps(steps.len());
    contents.configure(target);
    ledger.commit(&contents, Vec::new(), &[]).apply(file)?;
    Ok((ledger, contents, steps.pop()))
}

impl Sink for File {
    fn declare(&mut self, _: Team, description: &Description) -> AnyResult<()> {
        Ok(self.contents.declare(description)?)
    }

    fn write(&mut self, team: Team, moment: Option<Moment>, arrays: &[Array]) -> AnyResult<()> {
        let replaces_last = moment.is_some_and(|moment| self.last_step.take() == Some(moment.step));
        if moment.is_some() && !replaces_last {
            self.contents.set_steps(self.contents.steps() + 1);
        }
        // The time, the step and the lengths of lists are variables like any other, from server 0.
        let (labels, point) = (self.contents.label(moment, arrays), Layout::whole(&[]).pieces(Order::C));
        let labels = labels.iter().map(|(description, value)| {
            let sources = if team.rank() == 0 { vec![(&point[0], &value[..])] } else { Vec::new() };
            Array { description, shape: Vec::new(), sources, is_covered: true }
        });
        let labels: Vec<_> = labels.collect();
        let arrays: Vec<_> = arrays.iter().chain(&labels).collect();

        let written = self.chunks.write(team, &self.file, &mut self.end, &self.contents, &arrays);
        // Server 0 syncs its chunks together with the metadata.
        let is_idle = |entries: &Vec<_>| team.rank() == 0 || entries.is_empty();
        let synced = written
            .and_then(|entries| if is_idle(&entries) { Ok(entries) } else { self.file.sync_data().map(|()| entries) });
        let entries = team.agree(synced.map_err(|error| cannot("write", &self.path)(error).into()))?;
        let entries = team
            .send((!entries.is_empty()).then_some((0, entries)))
            .into_iter()
            .flat_map(|(_, entries)| entries)
            .collect();
        let constants = arrays.iter().filter(|array| array.description.is_constant);
        let constants: Vec<_> = constants.map(|array| self.contents.number(&array.description.name)).collect();
        self.end =
            team.once(|| Ok(self.commit(replaces_last, entries, &constants).map_err(cannot("write", &self.path))?))?;
        Ok(())
    }
}
