//! Asking for the checkpoint to resume from.

use std::path::Path;

use fatnode_offload_core::client::Segment;
use fatnode_offload_core::{Error, Result};

use super::region::Contents;
use super::{Checkpoints, Region, Saved};
use crate::checkpoint::restore::{Offer, Want};
use crate::checkpoint::server::{Ask, Restored};
use crate::checkpoint::store::create_directory;
use crate::durable;
use crate::team::Team;

impl Checkpoints {
    /// What [`restore`](Self::restore) would bring, so that the program can size its regions first.
    /// This reads the whole checkpoint once more, to be sure of it.
    pub fn saved(&mut self) -> Result<Option<Saved>> {
        self.caller.start(&self.service.inspect, &(), ())?.wait()
    }

    /// Fills the regions from the newest checkpoint that can be made whole, and returns its step.
    /// `None` means that there has never been one, and that the regions are as they were.
    ///
    /// It fails if the checkpoint has other regions, or if there have been checkpoints and none is
    /// usable. The regions may then hold anything.
    pub fn restore<'a>(&mut self, regions: impl IntoIterator<Item = Region<'a>>) -> Result<Option<u64>> {
        let mut regions: Vec<_> = regions.into_iter().collect();
        let has_files = regions.iter().any(|region| matches!(region.contents, Contents::File(_)));
        let comm = self.comm.clone();
        let team = Team::new(&comm);
        let saved = if team.max([has_files.into()]) == [1] { self.saved()? } else { None };
        let mut files: Vec<(&Path, Vec<u8>)> = Vec::new();
        for Region { description, contents } in &regions {
            if let Contents::File(path) = contents {
                let region = saved.as_ref().and_then(|saved| saved.region(&description.name));
                files.push((path, vec![0; region.map_or(0, |region| region.bytes)]));
            }
        }
        let mut contents_of_files = files.iter_mut().map(|(_, bytes)| bytes);
        let prepared = regions.iter_mut().map(|Region { description, contents }| {
            let bytes = match contents {
                Contents::Mutable(bytes) => &mut **bytes,
                Contents::File(_) => contents_of_files.next().expect("one for each"),
                Contents::Data(_) => {
                    return Err(format!("region `{}` is read-only, so it cannot be restored", description.name));
                }
            };
            description.check(bytes.len())?;
            let place = Place { is_array: description.layout().is_some(), is_filled: false, bytes };
            Ok((Want { description: description.clone(), bytes: place.bytes.len() }, place))
        });
        let (ask, places) = match prepared.collect::<Result<(Vec<_>, Vec<_>), _>>() {
            Ok((wants, places)) => (Ok(Ask { wants, is_near: self.caller.is_home_near() }), places),
            Err(failure) => (Err(failure), Vec::new()),
        };
        let step = self.fill(&ask, places)?;
        if step.is_some() {
            let written = files.iter().try_for_each(|(path, bytes)| {
                create_directory(durable::directory(path), 0o777)?;
                Ok(durable::write_among_others(path, bytes)?)
            });
            team.agree(written).map_err(|error| Error::Usage(error.to_string()))?;
        }
        self.schedule.restart();
        Ok(step)
    }

    fn fill(&self, ask: &Result<Ask, String>, mut places: Vec<Place>) -> Result<Option<u64>> {
        let offer = self.caller.start(&self.service.offer, ask, ())?.wait()?;
        // Whatever goes wrong here, the server meets too, and knows what to do about it.
        let mut has_read = offer.is_some_and(|Offer { wants, excerpt }| {
            wants.iter().for_each(|&want| places[want].is_filled = true);
            let mut bytes: Vec<_> = places.iter_mut().map(|place| &mut *place.bytes).collect();
            excerpt.read(wants.iter().map(|&want| std::mem::take(&mut bytes[want]))).is_ok()
        });
        loop {
            let segments = places.iter_mut().map(|place| match place {
                Place { is_filled: true, .. } if has_read => Segment::fill_slice::<u8>(&mut []),
                // Another decomposition leaves an array's ghost cells as they are.
                Place { is_array: true, bytes, .. } => Segment::update_slice(bytes),
                Place { bytes, .. } => Segment::fill_slice(bytes),
            });
            let segments: Vec<_> = segments.collect();
            match self.caller.scope(|scope| scope.start(&self.service.restore, &has_read, segments)?.wait())? {
                Restored::Step(step) => return Ok(step),
                Restored::NotYet => has_read = false,
            }
        }
    }
}

/// The memory of a region.
struct Place<'a> {
    bytes: &'a mut [u8],
    is_array: bool,
    is_filled: bool,
}
