//! The records that say what a checkpoint, and a directory of them, consists of.

use std::ops::Range;
use std::path::PathBuf;

use fatnode_node::checkpoint::Origin;
use serde::{Deserialize, Serialize};

use super::{Id, Location, record};
use crate::checkpoint::fault::{Fault, Result};

const MOST_MEMBERS: usize = 256;
const YEAR_10000: u64 = 253_402_300_800;

/// Written once all of a checkpoint is durable. One readable copy makes the checkpoint count.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub id: Id,
    /// [`Run::id`], in case that file is lost.
    pub run: u64,
    /// Counts checkpoints from 1, across restarts.
    pub number: u64,
    /// In seconds since 1970.
    pub time: u64,
    /// For a differential checkpoint, those that it adds to: a full one first.
    pub bases: Vec<Id>,
    pub parts: Vec<PartInfo>,
    pub sets: Vec<Set>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PartInfo {
    /// The length of its file.
    pub bytes: usize,
    pub ranks: Vec<Range<usize>>,
}

/// Servers in different failure domains that protect each other's parts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Set {
    /// How many members may be lost.
    pub losses: usize,
    pub members: Vec<Member>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub server: usize,
    /// If not, another set protects its part, and here it only holds parity.
    pub is_protected: bool,
}

impl Manifest {
    /// Fails unless a server could have written it.
    pub fn read(location: &Location) -> Result<Self> {
        let manifest: Self = record::read(location)?;
        let is_part =
            |part: &PartInfo| part.bytes < 1 << 60 && part.ranks.iter().all(|ranks| ranks.end <= i32::MAX as usize);
        let is_set = |Set { losses, members }: &Set| {
            (1..members.len()).contains(losses)
                && members.len() <= MOST_MEMBERS
                && members.iter().all(|member| member.server < manifest.parts.len())
        };
        let are_parts = !manifest.parts.is_empty() && manifest.parts.iter().all(is_part);
        if are_parts && manifest.sets.iter().all(is_set) && manifest.time < YEAR_10000 && manifest.number < u64::MAX {
            return Ok(manifest);
        }
        Err(Fault::damaged(&location.path, "makes no sense"))
    }

    /// How many ranks have saved it.
    pub fn ranks(&self) -> usize {
        self.parts.iter().flat_map(|part| &part.ranks).map(Range::len).sum()
    }

    pub fn part_of(&self, rank: usize) -> Option<usize> {
        self.parts.iter().position(|part| part.ranks.iter().any(|ranks| ranks.contains(&rank)))
    }
}

/// What a shared directory knows beyond its checkpoints, so that their loss shows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// Random. It keeps this run's node-local data apart from any other's.
    pub id: u64,
    /// Whether any checkpoint has counted, at any level.
    pub has_committed: bool,
    /// The checkpoints that this directory should have in full, oldest first.
    pub whole: Vec<Id>,
    /// The serial numbers that restores have gone back beyond. The output that such a checkpoint
    /// relies on may be gone, so it must not count again when its nodes come back.
    pub void: Vec<Range<u64>>,
    pub local_dir: Option<PathBuf>,
    /// What the run has branched from.
    pub origin: Option<Origin>,
}

impl Run {
    pub fn is_void(&self, id: Id) -> bool {
        self.void.iter().any(|serials| serials.contains(&id.serial))
    }

    pub fn add_whole(&mut self, ids: impl IntoIterator<Item = Id>) {
        self.whole.extend(ids);
        self.whole.sort();
        self.whole.dedup();
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::checkpoint::format::Fragment;
    use crate::checkpoint::parity::Plan;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

        /// A checksum keeps damage from getting this far, so these are sealed anew.
        #[test]
        fn any_manifest_that_is_accepted_can_be_planned_with(changes in vec(vec((any::<Index>(), any::<u8>()), 1..4), 10)) {
            let (id, file) = (Id { serial: 1, step: 2, kept: false }, tempfile::NamedTempFile::new()?);
            let parts = (0..3).map(|part| PartInfo { bytes: 5000, ranks: std::iter::once(part..part + 1).collect() }).collect();
            let set = Set { losses: 1, members: (0..3).map(|server| Member { server, is_protected: true }).collect() };
            let manifest = Manifest { id, run: 3, number: 4, time: 5, bases: vec![id], parts, sets: vec![set] };
            for changes in changes {
                let mut bytes = postcard::to_stdvec(&manifest).unwrap();
                changes.into_iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = byte);
                let Ok(changed) = postcard::from_bytes::<Manifest>(&bytes) else { continue };
                std::fs::write(&file, record::seal("manifest", &changed))?;
                let Ok(found) = Manifest::read(&Location { path: file.path().into(), name: "manifest".into() }) else { continue };
                prop_assert!(found.part_of(0).is_none() || found.ranks() > 0);
                let _ = Plan::new(&found, &[(Fragment::Part(1), 0)].into(), &[(Fragment::Part(0), 0)].into(), 0);
            }
        }
    }
}
