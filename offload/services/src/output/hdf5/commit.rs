//! Makes chunks part of a file, all at once or not at all.
//!
//! The file has two copies of its metadata. A commit rewrites the one that is not in use, and then
//! points the superblock at it, which changes a single sector.

use std::fs::File;
use std::io::{self, IoSlice};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::contents::{Contents, STEP};
use super::encode::{self, UNDEFINED, bytes};
use super::index::{self, Entry, Index};
use super::metadata;
use crate::durable;

const SECTOR: usize = 512;
/// After the superblock: this, the format's version, and the [`Anchor`].
const MAGIC: &[u8] = b"fatnode\0";
const SUPERBLOCK: usize = 96;
const VERSION: u8 = 1;
/// The first page has only the superblock, so no server's data shares it.
const START: u64 = 4096;

/// What server 0 knows about the file's structure.
pub struct Ledger {
    pub end: u64,
    anchor: Option<Anchor>,
    /// For each dataset, the address of its index or of its one element.
    roots: Vec<u64>,
    indices: Vec<Index>,
    /// The room for the copy in use, and for the other.
    rooms: [Range<u64>; 2],
    offsets: Vec<u64>,
}

/// Leads a later run to the copy in use.
#[derive(Clone, Serialize, Deserialize)]
struct Anchor {
    end: u64,
    copy: Range<u64>,
    /// Where in the copy the [`Contents`] and the roots follow on HDF5's own objects.
    contents_at: usize,
    hash: u64,
}

impl Anchor {
    fn sector(&self) -> Vec<u8> {
        let anchor = postcard::to_stdvec(self).expect("plain data");
        let mut sector = bytes![encode::superblock(self.copy.start, self.end), MAGIC, [VERSION], anchor];
        sector.resize(SECTOR, 0);
        sector
    }
}

/// Writes that commit. Each phase is synced before the next begins.
pub struct Commit {
    pub end: u64,
    pub phases: [Vec<(u64, Vec<u8>)>; 3],
}

impl Ledger {
    pub fn new() -> Self {
        Self {
            end: START,
            anchor: None,
            roots: Vec::new(),
            indices: Vec::new(),
            rooms: [0..0, 0..0],
            offsets: Vec::new(),
        }
    }

    /// Reads what an earlier run has left. Indices can grow again once they have been [`cut`](Self::cut).
    pub fn load(file: &File) -> io::Result<(Self, Contents)> {
        let changed = || io::Error::other("it has been changed since fatnode wrote it; choose a new file");
        let (len, mut sector) = (file.metadata()?.len(), vec![0; SECTOR]);
        if len >= START {
            file.read_exact_at(&mut sector, 0)?;
        }
        let anchor: Anchor = match sector[SUPERBLOCK..].strip_prefix(MAGIC) {
            Some([VERSION, anchor @ ..]) => postcard::from_bytes(anchor).map_err(|_| changed())?,
            Some(_) => return Err(io::Error::other("a later version of fatnode wrote it")),
            None => return Err(io::Error::other("fatnode did not write it; choose a new file")),
        };
        if anchor.sector() != sector || anchor.copy.is_empty() || anchor.copy.end > anchor.end || anchor.end > len {
            return Err(changed());
        }
        let mut copy = vec![0; (anchor.copy.end - anchor.copy.start) as usize];
        file.read_exact_at(&mut copy, anchor.copy.start)?;
        let stored = copy.get(anchor.contents_at..).filter(|_| XxHash3_64::oneshot(&copy) == anchor.hash);
        let (contents, roots) = stored.and_then(|stored| postcard::from_bytes(stored).ok()).ok_or_else(changed)?;
        Ok((Self { end: anchor.end, anchor: Some(anchor), roots, ..Self::new() }, contents))
    }

    /// The numbers of the steps in the file.
    pub fn steps(&self, file: &File, contents: &Contents) -> io::Result<Vec<u64>> {
        let mut steps = Vec::new();
        index::read(
            file,
            contents.find(STEP).map_or(UNDEFINED, |step| self.roots[step]),
            1,
            contents.steps(),
            &mut |entry| {
                let mut step = [0; 8];
                file.read_exact_at(&mut step, entry.address)?;
                steps.push(u64::from_ne_bytes(step));
                Ok(())
            },
        )?;
        if steps.len() == contents.steps() { Ok(steps) } else { Err(io::Error::other("its index is damaged")) }
    }

    /// Starts new indices with only the first `steps`. The old ones hold until the next commit.
    pub fn cut(&mut self, file: &File, contents: &Contents, steps: usize) -> io::Result<()> {
        self.indices.resize_with(self.roots.len(), Index::default);
        for ((dataset, root), index) in contents.datasets.iter().zip(&mut self.roots).zip(&mut self.indices) {
            if dataset.is_timed {
                *index = Index::default();
                index::read(file, std::mem::replace(root, UNDEFINED), dataset.chunk.len(), steps, &mut |entry| {
                    index.push(entry, &mut self.end);
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// Adds the chunks in `entries` to their datasets. They replace all that `constants` had.
    pub fn commit(&mut self, contents: &Contents, mut entries: Vec<(usize, Entry)>, constants: &[usize]) -> Commit {
        self.roots.resize(contents.datasets.len(), UNDEFINED);
        self.indices.resize_with(contents.datasets.len(), Index::default);
        constants.iter().for_each(|&number| (self.roots[number], self.indices[number]) = (UNDEFINED, Index::default()));
        entries.sort_unstable();
        for (number, entry) in entries {
            if entry.first.is_empty() {
                self.roots[number] = entry.address
            } else {
                self.indices[number].push(entry, &mut self.end)
            }
        }
        let mut nodes = Vec::new();
        for ((dataset, root), index) in contents.datasets.iter().zip(&mut self.roots).zip(&mut self.indices) {
            *root = index.root().unwrap_or(*root);
            nodes.extend(index.take_changes(&dataset.chunk));
        }
        let (anchor, copy) = self.next_copy(contents);
        let old = self.anchor.replace(anchor.clone());
        let (mut in_place, mut appended): (Vec<_>, _) =
            nodes.into_iter().partition(|(address, _)| old.as_ref().is_some_and(|old| *address < old.end));
        appended.push((anchor.copy.start, copy));
        // Old nodes will point at new chunks, so the old state must reach as far as those.
        in_place.extend(old.filter(|_| !in_place.is_empty()).map(|old| (0, Anchor { end: self.end, ..old }.sector())));
        let mut phases = [appended, in_place, vec![(0, anchor.sector())]];
        phases.iter_mut().for_each(|writes| writes.sort_unstable_by_key(|(address, _)| *address));
        Commit { end: self.end, phases }
    }

    fn next_copy(&mut self, contents: &Contents) -> (Anchor, Vec<u8>) {
        let (offsets, stored) =
            (metadata::offsets(contents), postcard::to_stdvec(&(contents, &self.roots)).expect("plain data"));
        // A reader that has the file open must never find another object at an address that it knows.
        if offsets != self.offsets {
            (self.offsets, self.rooms) = (offsets, [0..0, 0..0]);
        }
        self.rooms.swap(0, 1);
        let contents_at = *self.offsets.last().expect("the end is one");
        let len = contents_at + stored.len() as u64;
        if self.rooms[0].end - self.rooms[0].start < len {
            let start = self.end.next_multiple_of(8);
            self.end = start + len + len / 8;
            self.rooms[0] = start..self.end;
        }
        let start = self.rooms[0].start;
        let addresses: Vec<_> = self.offsets.iter().map(|offset| start + offset).collect();
        let copy = bytes![metadata::objects(contents, &addresses, &self.roots).concat(), stored];
        let hash = XxHash3_64::oneshot(&copy);
        (Anchor { end: self.end, copy: start..start + len, contents_at: contents_at as usize, hash }, copy)
    }
}

impl Commit {
    pub fn apply(&self, file: &File) -> io::Result<()> {
        file.set_len(self.end)?;
        for writes in self.phases.iter().filter(|writes| !writes.is_empty()) {
            for adjacent in writes.chunk_by(|(address, bytes), (next, _)| address + bytes.len() as u64 == *next) {
                let mut slices: Vec<_> = adjacent.iter().map(|(_, bytes)| IoSlice::new(bytes)).collect();
                durable::write_at(file, adjacent[0].0, &mut slices)?;
            }
            file.sync_data()?;
        }
        Ok(())
    }
}
