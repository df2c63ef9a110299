//! What checkpoints look like on disk. `docs/checkpoint-format.md` describes it, and the order of
//! the fields and variants here is a part of it.

mod manifest;
mod names;
mod reader;
pub mod record;
mod writer;

use std::fs::File;

use serde::{Deserialize, Serialize};

pub use manifest::{Manifest, Member, PartInfo, Run, Set};
pub use names::{Fragment, Id, Location};
pub use reader::{Excerpt, Reader};
pub use writer::{Encoding, Fingerprints, Writer};

use super::fault::{Fault, Result};
use crate::array::{ElementType, Layout, Order};

/// A block is hashed and written, or read and hashed, while it is in the core's cache.
const BLOCK: usize = 256 << 10;
/// For differential chains. A change of 64 KiB then costs an eighth more on average.
const FINE_BLOCK: usize = 8 << 10;
const MAX_NAME: usize = 4096;

/// What a region is, apart from its contents.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    pub element: ElementType,
    pub kind: Kind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// One rank's own.
    Private,
    /// The same on all ranks, and stored for rank 0.
    Replicated,
    /// One rank's part of a global array.
    Array(Layout),
    /// A file of one rank.
    File,
}

impl Description {
    /// Whether it is bound to its rank.
    pub fn is_private(&self) -> bool {
        matches!(self.kind, Kind::Private | Kind::File)
    }

    pub fn layout(&self) -> Option<&Layout> {
        if let Kind::Array(layout) = &self.kind { Some(layout) } else { None }
    }

    /// What all ranks have in common, unless it is private.
    pub fn outline(&self) -> (&str, ElementType, Option<(&[usize], Order)>) {
        (&self.name, self.element, self.layout().map(|layout| (&layout.shape[..], layout.order)))
    }

    /// Whether it makes sense for a region of so many `bytes`.
    pub fn check(&self, bytes: usize) -> Result<(), String> {
        let Self { name, element, .. } = self;
        let elements = self.layout().map(Layout::check).transpose().map_err(|why| format!("region `{name}`: {why}"))?;
        match elements {
            _ if !(1..=MAX_NAME).contains(&name.len()) => {
                Err(format!("a region needs a name, of up to {MAX_NAME} bytes"))
            }
            Some(elements) if elements * element.size() != bytes => {
                Err(format!("region `{name}` has {bytes} bytes, but its layout has {elements} values of {element}"))
            }
            None if !bytes.is_multiple_of(element.size()) => {
                Err(format!("region `{name}` has {bytes} bytes, which is no whole number of {element}"))
            }
            _ => Ok(()),
        }
    }
}

/// One region of one rank.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub rank: usize,
    pub description: Description,
    pub bytes: usize,
}

impl Entry {
    fn key(&self) -> (usize, &str) {
        (self.rank, &self.description.name)
    }

    /// Its size, or that of the whole array.
    pub fn global_bytes(&self) -> usize {
        self.description.layout().map_or(self.bytes, |layout| layout.elements() * self.description.element.size())
    }
}

/// The record at the end of a part or a parity file. The blocks precede it, in its order.
#[derive(Serialize, Deserialize)]
struct Index {
    block_bytes: usize,
    entries: Vec<(Entry, Vec<Block>)>,
}

impl Index {
    /// Fails unless a writer could have made it.
    fn open(location: &Location) -> Result<(File, Self)> {
        let (file, index, data_bytes) = record::open::<Self>(location)?;
        let is_sound = |(entry, blocks): &(Entry, Vec<Block>)| {
            let (count, sizes) = (entry.bytes.div_ceil(index.block_bytes), 1..=index.block_bytes);
            entry.description.check(entry.bytes).is_ok()
                && blocks.iter().all(|block| block.number < count && sizes.contains(&block.stored_bytes))
        };
        if [BLOCK, FINE_BLOCK].contains(&index.block_bytes)
            && index.entries.iter().all(is_sound)
            && index.blocks().map(|block| block.stored_bytes as u64).sum::<u64>() == data_bytes
        {
            return Ok((file, index));
        }
        Err(Fault::damaged(&location.path, "does not fit its index"))
    }

    fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.entries.iter().flat_map(|(_, blocks)| blocks)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Block {
    /// Its place in the region.
    number: usize,
    /// Less than the region has there, if it is compressed.
    stored_bytes: usize,
    /// Of the stored bytes.
    hash: Hash,
}

pub type Hash = [u8; 16];

pub fn hash(bytes: &[u8]) -> Hash {
    twox_hash::XxHash3_128::oneshot(bytes).to_le_bytes()
}

/// A number that stands for `value`.
pub fn digest(value: &impl Serialize) -> u64 {
    twox_hash::XxHash3_128::oneshot(&postcard::to_stdvec(value).expect("plain data")) as u64
}

/// Reads `from` as rows of `columns` bytes, and writes it column by column, with what is left over
/// at the end. The high bytes of numbers then lie together, and compress.
fn transpose(from: &[u8], columns: usize, into: &mut [u8]) {
    let rows = from.len().checked_div(columns).unwrap_or(0);
    let whole = rows * columns;
    for (column, line) in into[..whole].chunks_exact_mut(rows.max(1)).enumerate() {
        line.iter_mut().zip(from[column..].iter().step_by(columns)).for_each(|(to, from)| *to = *from);
    }
    into[whole..].copy_from_slice(&from[whole..]);
}
