//! Cuts an array's sequence of elements into tiles. One server puts each together and writes it.

use std::ops::Range;

/// Large enough for disks and for Lustre's stripes, and small enough for a cache.
const TILE_BYTES: usize = 1 << 20;
const LARGEST_TILE_BYTES: usize = 64 << 20;
/// Huge arrays get larger tiles, which keeps the index of a file small.
const TILES: usize = 1 << 14;

/// The sequence is made of rows, and tiles do not reach from one into the next.
#[derive(Clone, Copy)]
pub struct Tiling {
    rows: usize,
    row: usize,
    /// The elements in a whole tile.
    pub tile: usize,
    /// So many elements' room at the start is taken by something else.
    shift: usize,
}

/// How many elements of `size` a tile should have, in an array of `elements`.
pub fn tile_for(elements: usize, size: usize) -> usize {
    (elements * size / TILES).next_power_of_two().clamp(TILE_BYTES, LARGEST_TILE_BYTES) / size
}

/// A box of at most `limit` elements that is one stretch of the sequence of `shape`, and that
/// overhangs the edge as little as it can.
pub fn chunk_of(shape: &[usize], mut limit: usize) -> Vec<usize> {
    let mut chunk = vec![1; shape.len()];
    for (axis, length) in shape.iter().map(|&length| length.max(1)).enumerate().rev() {
        if length > limit {
            let candidates = (limit.div_ceil(2)..=limit).rev().take(4096);
            chunk[axis] = candidates.min_by_key(|&count| length.next_multiple_of(count)).expect("the limit is one");
            break;
        }
        chunk[axis] = length;
        limit /= length;
    }
    chunk
}

impl Tiling {
    /// Tiles that are aligned in a file whose first `shift` elements are a header.
    pub fn after(shift: usize, elements: usize, tile: usize) -> Self {
        Self { rows: 1, row: elements, tile, shift }
    }

    /// Tiles that are the chunks of an array of `shape`, from [`chunk_of`].
    pub fn of_chunks(shape: &[usize], chunk: &[usize]) -> Self {
        let (outer, inner) = shape.split_at((0..shape.len()).rfind(|&axis| chunk[axis] != shape[axis]).unwrap_or(0));
        Self { rows: outer.iter().product(), row: inner.iter().product(), tile: chunk.iter().product(), shift: 0 }
    }

    fn per_row(self) -> usize {
        (self.shift + self.row).div_ceil(self.tile)
    }

    pub fn count(self) -> usize {
        self.rows * self.per_row()
    }

    /// The elements of tile number `tile`.
    pub fn range(self, tile: usize) -> Range<usize> {
        let (row, first) = (tile / self.per_row() * self.row, tile % self.per_row() * self.tile);
        row + first.saturating_sub(self.shift)..row + self.row.min(first + self.tile - self.shift)
    }

    /// The numbers of the tiles in which `piece` has elements.
    pub fn touched_by(self, piece: &crate::array::Piece) -> impl Iterator<Item = usize> {
        let holding =
            move |position| position / self.row * self.per_row() + (position % self.row + self.shift) / self.tile;
        std::iter::successors(piece.first_from(0).map(holding), move |&tile| {
            piece.first_from(self.range(tile).end).map(holding)
        })
    }
}

/// The index along each axis of `shape` of the element at `position`.
pub fn index_at(shape: &[usize], mut position: usize) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (index, length) in index.iter_mut().zip(shape).rev() {
        (*index, position) = (position % length, position / length);
    }
    index
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_cover_the_sequence_once_and_start_on_their_grid() {
        for shape in [&[][..], &[7], &[1009], &[3, 1009], &[5, 3, 4], &[2, 3, 50, 2], &[4, 0]] {
            for limit in [1, 5, 12, 100, 5000] {
                let chunk = chunk_of(shape, limit);
                let tiling = Tiling::of_chunks(shape, &chunk);
                assert!(tiling.tile <= limit);
                let mut next = 0;
                for range in (0..tiling.count()).map(|tile| tiling.range(tile)) {
                    assert!(range.start == next && (1..=tiling.tile).contains(&range.len()), "{shape:?} {chunk:?}");
                    assert!(index_at(shape, next).iter().zip(&chunk).all(|(index, count)| index % count == 0));
                    next = range.end;
                }
                assert_eq!(next, shape.iter().product::<usize>());
            }
        }
    }
}
