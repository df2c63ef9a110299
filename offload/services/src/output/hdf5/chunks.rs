//! Appends a step's chunks. Each server has stretches of the file to itself.

use std::fs::File;
use std::io::{self, IoSlice};

use libdeflater::{CompressionLvl, Compressor};

use super::contents::{Contents, Dataset};
use super::index::Entry;
use crate::durable;
use crate::output::merge::{Merger, Tile};
use crate::output::sink::Array;
use crate::output::tiling::{Tiling, index_at};
use crate::team::Team;

/// On NFS, nodes that write to one page undo each other's bytes. No page is larger than this.
const PAGE: u64 = 64 << 10;
const STRIPE: u64 = 1 << 20;
/// Smaller chunks are collected into one write.
const SMALL: usize = 64 << 10;

pub struct ChunkWriter {
    compressor: Compressor,
    scratch: Vec<u8>,
    shuffled: Vec<u8>,
    /// A round's small and compressed chunks.
    collected: Vec<u8>,
}

impl ChunkWriter {
    pub fn new(level: u8) -> Self {
        // A resumed file may have compressed datasets although this run asks for none.
        let compressor = Compressor::new(CompressionLvl::new(level.max(1).into()).expect("levels go up to 9"));
        Self { compressor, scratch: Vec::new(), shuffled: Vec::new(), collected: Vec::new() }
    }

    /// Collective, also after an error. Moves `end` on, and returns this server's chunks with their datasets.
    pub fn write(
        &mut self,
        team: Team,
        file: &File,
        end: &mut u64,
        contents: &Contents,
        arrays: &[&Array],
    ) -> io::Result<Vec<(usize, Entry)>> {
        let numbers: Vec<_> = arrays.iter().map(|array| contents.number(&array.description.name)).collect();
        let dataset = |tile: &Tile| &contents.datasets[numbers[tile.number]];
        let tiling = |(array, &number): (&&Array, _)| {
            let Dataset { chunk, .. } = &contents.datasets[number];
            Tiling::of_chunks(&array.shape, &chunk[chunk.len() - array.shape.len()..])
        };
        let tiled: Vec<_> = arrays.iter().copied().zip(arrays.iter().zip(&numbers).map(tiling)).collect();
        let merger = Merger::new(team, &tiled);
        let is_bulk = merger.share as u64 >= 16 * STRIPE
            && !numbers.iter().any(|&number| contents.datasets[number].compression > 0);
        let alignment = if is_bulk {
            STRIPE
        } else if merger.is_spread() {
            PAGE
        } else {
            8
        };
        let (mut entries, mut outcome) = (Vec::new(), Ok(()));
        merger.run(true, |tiles| {
            self.collected.clear();
            let tiles: Vec<_> = tiles
                .iter()
                .filter(|tile| !tile.is_gap())
                .map(|tile| (tile, self.collect(tile, dataset(tile))))
                .collect();
            let direct = tiles.iter().filter(|(_, collected)| collected.is_none());
            let direct: usize = direct.map(|(tile, _)| dataset(tile).chunk_bytes()).sum();
            let (before, total) =
                team.before_and_total(((direct + self.collected.len()) as u64).next_multiple_of(alignment));
            let mut next = end.next_multiple_of(alignment) + before;
            let collected_at = next + direct as u64;
            *end = end.next_multiple_of(alignment) + total;
            for (tile, collected) in tiles {
                let (address, bytes) = match collected {
                    Some(range) => (collected_at + range.start as u64, range.len()),
                    None => {
                        let (address, len) = (next, dataset(tile).chunk.iter().product());
                        next += dataset(tile).chunk_bytes() as u64;
                        if outcome.is_ok() {
                            outcome = durable::write_at(file, address, &mut tile.slices(len, &mut self.scratch));
                        }
                        (address, dataset(tile).chunk_bytes())
                    }
                };
                let time = (!tile.array.description.is_constant).then(|| contents.steps() - 1);
                let first =
                    time.into_iter().chain(index_at(&tile.array.shape, tile.range.start)).map(|index| index as u64);
                entries.push((numbers[tile.number], Entry { first: first.collect(), bytes: bytes as u32, address }));
            }
            if outcome.is_ok() {
                outcome = durable::write_at(file, collected_at, &mut [IoSlice::new(&self.collected)]);
            }
        });
        outcome.map(|()| entries)
    }

    /// Where among the collected bytes the tile now is, unless it is better written from where it lies.
    fn collect(&mut self, tile: &Tile, dataset: &Dataset) -> Option<std::ops::Range<usize>> {
        if dataset.compression == 0 && dataset.chunk_bytes() > SMALL {
            return None;
        }
        let (start, bytes) = (self.collected.len(), tile.assemble(dataset.chunk.iter().product(), &mut self.scratch));
        if dataset.compression == 0 {
            self.collected.extend_from_slice(bytes);
        } else {
            shuffle(bytes, dataset.element.size(), &mut self.shuffled);
            self.collected.resize(start + self.compressor.zlib_compress_bound(bytes.len()), 0);
            let len =
                self.compressor.zlib_compress(&self.shuffled, &mut self.collected[start..]).expect("within the bound");
            self.collected.truncate(start + len);
        }
        Some(start..self.collected.len())
    }
}

/// All first bytes of the elements, then all second ones. Numbers compress far better that way.
fn shuffle(bytes: &[u8], size: usize, shuffled: &mut Vec<u8>) {
    shuffled.clear();
    for byte in 0..size {
        shuffled.extend(bytes.chunks_exact(size).map(|element| element[byte]));
    }
}
