//! The records that say what a checkpoint, and a directory of them, consists of.

use std::ops::Range;
use std::path::PathBuf;

use fatnode_node::checkpoint::Origin;
use serde::{Deserialize, Serialize};

use super::Id;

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
