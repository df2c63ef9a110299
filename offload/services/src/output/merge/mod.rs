//! Brings the ranks' parts together into tiles, each on the one server that is to write it.
//!
//! The tiles of all arrays stand in a line, of which each server gets an equal stretch. That needs no
//! plan, and with ranks in the order of their rows most data is there already. Servers go through
//! their stretches a window at a time, which bounds their memory.

mod tile;
mod tree;

use std::collections::BTreeMap;

pub use tile::Tile;

use super::sink::Array;
use super::tiling::Tiling;
use crate::team::Team;

const WINDOW: usize = 16 << 20;
/// Fewer bytes are not worth another writer.
const LEAST_SHARE: usize = 1 << 20;

pub struct Merger<'a> {
    team: Team<'a>,
    arrays: &'a [(&'a Array<'a>, Tiling)],
    /// Where in the line each array starts, in bytes, and where the last ends.
    starts: Vec<usize>,
    /// The bytes of one server's stretch.
    pub share: usize,
}

/// One local source has elements in one tile. They sort by the order in which they are needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Touch {
    round: usize,
    owner: usize,
    array: usize,
    tile: usize,
    source: usize,
}

impl<'a> Merger<'a> {
    pub fn new(team: Team<'a>, arrays: &'a [(&'a Array<'a>, Tiling)]) -> Self {
        let mut merger = Self { team, arrays, starts: vec![0], share: 0 };
        for (array, (_, tiling)) in arrays.iter().enumerate() {
            merger.starts.push(merger.starts[array] + tiling.count() * merger.pitch(array));
        }
        merger.share = merger.starts[arrays.len()].div_ceil(team.size()).max(LEAST_SHARE);
        merger
    }

    /// The room of each of an array's tiles in the line.
    fn pitch(&self, array: usize) -> usize {
        let (array, tiling) = self.arrays[array];
        tiling.tile.min(array.elements()).max(1) * array.description.element.size()
    }

    /// Where in the line a tile starts.
    fn place(&self, array: usize, tile: usize) -> usize {
        self.starts[array] + tile * self.pitch(array)
    }

    /// Whether any server but the first gets tiles.
    pub fn is_spread(&self) -> bool {
        self.share < self.starts[self.arrays.len()]
    }

    /// Collective. Calls `each_round` equally often on all servers, with this one's next tiles in order.
    /// Without `values`, tiles only know where their runs lie.
    pub fn run(&self, values: bool, mut each_round: impl FnMut(&[Tile])) {
        let touches = self.touches();
        let mut touches = &touches[..];
        for round in 0..self.share.div_ceil(WINDOW) {
            let due = touches.split_off(..touches.partition_point(|touch| touch.round == round)).expect("in range");
            let (own, others): (Vec<&Touch>, Vec<_>) = due.iter().partition(|touch| touch.owner == self.team.rank());
            let letters = self.letters(&others, values);
            let letters = if self.team.size() > 1 { self.team.exchange(letters) } else { letters };
            let mut tiles = self.tiles_of(round, values);
            for touch in own {
                tiles.get_mut(&(touch.array, touch.tile)).expect("ours").add_source(touch.source);
            }
            for (array, tile, packed) in letters.iter().flat_map(|(_, letter)| entries(letter)) {
                tiles.get_mut(&(array, tile)).expect("ours").add_packed(packed);
            }
            each_round(&tiles.into_values().collect::<Vec<_>>());
        }
    }

    fn touches(&self) -> Vec<Touch> {
        let mut touches = Vec::new();
        for (array, (Array { sources, .. }, tiling)) in self.arrays.iter().enumerate() {
            for (source, (piece, _)) in sources.iter().enumerate() {
                touches.extend(tiling.touched_by(piece).map(|tile| {
                    let at = self.place(array, tile);
                    Touch { round: at % self.share / WINDOW, owner: at / self.share, array, tile, source }
                }));
            }
        }
        touches.sort_unstable();
        touches
    }

    /// This server's tiles in `round`: those that start in its window.
    fn tiles_of(&self, round: usize, values: bool) -> BTreeMap<(usize, usize), Tile<'a>> {
        let stretch = self.team.rank() * self.share;
        let (from, to) = (stretch + round * WINDOW, stretch + self.share.min((round + 1) * WINDOW));
        let first = self.starts.partition_point(|&start| start <= from) - 1;
        let mut tiles = BTreeMap::new();
        for array in (first..self.arrays.len()).take_while(|&array| self.starts[array] < to) {
            let [from, to] = [from, to].map(|at| at.saturating_sub(self.starts[array]).div_ceil(self.pitch(array)));
            for tile in from..to.min(self.arrays[array].1.count()) {
                tiles.insert((array, tile), self.tile(array, tile, values));
            }
        }
        tiles
    }

    fn tile(&self, array: usize, tile: usize, values: bool) -> Tile<'a> {
        Tile::new(array, self.arrays[array].0, self.arrays[array].1.range(tile), values)
    }

    /// Collective. What this server has for others, by their number.
    fn letters(&self, touches: &[&Touch], values: bool) -> Vec<(usize, Vec<u8>)> {
        let (mut letters, mut to_combine) = (Letters::new(), BTreeMap::new());
        for touches in touches.chunk_by(|a, b| (a.array, a.tile) == (b.array, b.tile)) {
            let Touch { owner, array, tile: number, .. } = *touches[0];
            let mut tile = self.tile(array, number, values);
            touches.iter().for_each(|touch| tile.add_source(touch.source));
            match tile.array.description.combine {
                Some(_) => tile.pack(to_combine.entry((array, number)).or_default()),
                None => add_entry(letters.entry(owner).or_default(), (array, number), |letter| tile.pack(letter)),
            }
        }
        self.combine_on_the_way(to_combine, values, &mut letters);
        letters.into_iter().collect()
    }
}

type Letters = BTreeMap<usize, Vec<u8>>;
/// A letter has this for each tile: its array, its number and the length of its runs, which follow.
type Heading = [usize; 3];

fn add_entry(letter: &mut Vec<u8>, (array, tile): (usize, usize), add_runs: impl FnOnce(&mut Vec<u8>)) {
    let start = letter.len() + size_of::<Heading>();
    letter.resize(start, 0);
    add_runs(letter);
    let heading: Heading = [array, tile, letter.len() - start];
    letter[start - size_of::<Heading>()..start].copy_from_slice(bytemuck::bytes_of(&heading));
}

fn entries(mut letter: &[u8]) -> impl Iterator<Item = (usize, usize, &[u8])> {
    std::iter::from_fn(move || {
        let [array, tile, len]: Heading = bytemuck::pod_read_unaligned(letter.split_off(..size_of::<Heading>())?);
        Some((array, tile, letter.split_off(..len)?))
    })
}
