//! Which part of a global array one rank holds, and how that lies in its memory.

use serde::{Deserialize, Serialize};

/// HDF5 allows 32, and time takes one.
pub(crate) const MAX_AXES: usize = 31;
/// Keeps all arithmetic on bytes far from overflow.
const MAX_ELEMENTS: usize = 1 << 52;

/// Which axis runs fastest in memory.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// The last.
    #[default]
    C,
    /// The first.
    Fortran,
}

/// A box of a global array.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    /// Its first index along each axis, from 0.
    pub start: Vec<usize>,
    /// Its length along each axis.
    pub count: Vec<usize>,
}

/// What one rank holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Part {
    /// Any number of blocks, one after the other in memory.
    Blocks(Vec<Block>),
    /// Some indices along one axis, in any order, and all of the other axes.
    Indices {
        /// The axis.
        axis: usize,
        /// The global index of each local one, or [`Layout::GHOST`].
        list: Vec<usize>,
    },
}

/// A global array, and this rank's part of it. Axes are in the order in which the program writes them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The global length of each axis.
    pub shape: Vec<usize>,
    /// The order in memory.
    pub order: Order,
    /// This rank's part.
    pub part: Part,
    /// For each axis, the layers in memory before and after each block that do not belong to it.
    pub ghosts: Vec<[usize; 2]>,
}

impl Layout {
    /// In an index list, an entry that is in memory but does not belong to this rank.
    pub const GHOST: usize = usize::MAX;

    /// An array in C order, of which this rank holds nothing so far.
    pub fn new(shape: &[usize]) -> Self {
        let (order, part) = (Order::C, Part::Blocks(Vec::new()));
        Self { shape: shape.to_vec(), order, part, ghosts: vec![[0; 2]; shape.len()] }
    }

    /// An array of which this rank holds all.
    pub fn whole(shape: &[usize]) -> Self {
        Self::new(shape).block(&vec![0; shape.len()], shape)
    }

    /// Adds a block to this rank's part.
    #[must_use]
    pub fn block(mut self, start: &[usize], count: &[usize]) -> Self {
        let block = Block { start: start.to_vec(), count: count.to_vec() };
        match &mut self.part {
            Part::Blocks(blocks) => blocks.push(block),
            Part::Indices { .. } => self.part = Part::Blocks(vec![block]),
        }
        self
    }

    /// Makes this rank's part a list of indices along `axis`, as for an unstructured mesh.
    #[must_use]
    pub fn indices(self, axis: usize, list: &[usize]) -> Self {
        Self { part: Part::Indices { axis, list: list.to_vec() }, ..self }
    }

    /// Sets the ghost layers on both sides of each axis.
    #[must_use]
    pub fn ghosts(self, layers: &[usize]) -> Self {
        Self { ghosts: layers.iter().map(|&layers| [layers; 2]).collect(), ..self }
    }

    /// Sets the order in memory.
    #[must_use]
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// How many elements this rank has in memory, ghosts included, or why the layout makes no sense.
    /// The other methods need a layout that has passed this.
    pub fn check(&self) -> Result<usize, String> {
        let (shape, axes) = (&self.shape, self.shape.len());
        if axes > MAX_AXES || product(shape.iter().map(|&length| length.max(1))) > MAX_ELEMENTS {
            return Err(format!("the shape {shape:?} is beyond the limit of {MAX_AXES} axes and 2^52 elements"));
        } else if self.ghosts.len() != axes {
            return Err(format!("the shape {shape:?} needs ghost layers for {axes} axes, not {}", self.ghosts.len()));
        }
        let local = match &self.part {
            Part::Blocks(blocks) => blocks.iter().try_fold(0usize, |sum, Block { start, count }| {
                let fits = |axis: usize| start[axis].saturating_add(count[axis]) <= shape[axis];
                if start.len() != axes || count.len() != axes || !count.contains(&0) && !(0..axes).all(fits) {
                    return Err(format!("the block of {count:?} at {start:?} lies outside the shape {shape:?}"));
                }
                Ok(sum.saturating_add(product(self.with_ghosts(count))))
            })?,
            Part::Indices { axis, list } => {
                let length = shape.get(*axis).ok_or_else(|| format!("the shape {shape:?} has no axis {axis}"))?;
                if let Some(index) = list.iter().find(|&index| index >= length && *index != Self::GHOST) {
                    return Err(format!("index {index} along axis {axis} lies outside the shape {shape:?}"));
                }
                product(self.with_ghosts(&self.count_of_list(*axis, list)))
            }
        };
        if local > MAX_ELEMENTS {
            Err("this rank's part is beyond the limit of 2^52 elements".into())
        } else {
            Ok(local)
        }
    }

    /// The shape of this rank's part with its ghosts, if that is one block or a list of indices.
    pub fn shape_in_memory(&self) -> Option<Vec<usize>> {
        match &self.part {
            Part::Blocks(blocks) if blocks.len() == 1 => Some(self.with_ghosts(&blocks[0].count).collect()),
            Part::Indices { axis, list } if *axis < self.shape.len() => {
                Some(self.with_ghosts(&self.count_of_list(*axis, list)).collect())
            }
            _ => None,
        }
    }

    /// For languages whose arrays have a `shape`: refuses one with this part's axes but other lengths, such as its
    /// transpose. With another number of axes, only the number of elements matters.
    pub fn suits(&self, shape: &[usize]) -> Result<(), String> {
        match self.shape_in_memory() {
            Some(own) if own.len() == shape.len() && own != shape && !own.contains(&0) => {
                Err(format!("this rank's part has the shape {own:?} with its ghosts, not {shape:?}"))
            }
            _ => Ok(()),
        }
    }

    /// Like [`suits`](Self::suits), for any number of items that each have this layout's shape.
    pub fn suits_items(&self, shape: &[usize]) -> Result<(), String> {
        let item = self.order.slowest_first(self.order.slowest_first(shape).get(1..).unwrap_or_default());
        if item.len() == self.shape.len() && item != self.shape {
            return Err(format!("an item has the shape {:?}, not {item:?}", self.shape));
        }
        Ok(())
    }

    /// How many elements the global array has.
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether memory has elements that do not belong to the part.
    pub(crate) fn has_ghosts(&self) -> bool {
        self.ghosts.iter().any(|layers| *layers != [0; 2])
            || matches!(&self.part, Part::Indices { list, .. } if list.contains(&Self::GHOST))
    }

    pub(super) fn count_of_list(&self, axis: usize, list: &[usize]) -> Vec<usize> {
        let mut count = self.shape.clone();
        count[axis] = list.len();
        count
    }

    pub(crate) fn with_ghosts(&self, count: &[usize]) -> impl Iterator<Item = usize> {
        count
            .iter()
            .zip(&self.ghosts)
            .map(|(count, [before, after])| count.saturating_add(*before).saturating_add(*after))
    }
}

fn product(factors: impl Iterator<Item = usize>) -> usize {
    factors.fold(1, usize::saturating_mul)
}

impl Order {
    /// Values for each axis, from the slowest axis to the fastest. Doing it twice undoes it.
    pub fn slowest_first<T: Clone>(self, values: &[T]) -> Vec<T> {
        if self == Self::C { values.to_vec() } else { values.iter().rev().cloned().collect() }
    }

    /// For each axis of an array of `shape`, the elements from one index to the next.
    pub(crate) fn strides(self, shape: &[usize]) -> Vec<usize> {
        let mut strides = self.slowest_first(shape);
        strides.iter_mut().rev().fold(1, |stride, length| stride * std::mem::replace(length, stride));
        self.slowest_first(&strides)
    }
}
