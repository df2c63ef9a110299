//! Which part of a global array one rank holds.

use std::ffi::c_int;

use fatnode::{Layout, Order};

use crate::pointers::list;
use crate::status::{Result, misuse};

/// In a list of indices, an entry that is in memory but does not belong to this rank.
pub const FATNODE_GHOST: usize = SIZE_MAX;
const SIZE_MAX: usize = Layout::GHOST;

/// A global array, and this rank's part of it. Indices count from 0. Fields that do not apply are 0 or NULL, and a
/// rank with neither `count` nor `indices` holds nothing.
#[repr(C)]
pub struct fatnode_layout {
    /// How many axes there are.
    pub axes: usize,
    /// The global length of each.
    pub shape: *const usize,
    /// The first index of this rank's block along each axis. NULL stands for zeros.
    pub start: *const usize,
    /// The block's length along each axis.
    pub count: *const usize,
    /// For each axis, the layers in memory on both sides of a block that do not belong to it.
    pub ghosts: *const usize,
    /// The layers after a block, where they differ from those before it.
    pub ghosts_after: *const usize,
    /// If there are several blocks, their number. They follow each other in `start`, in `count` and in memory.
    pub blocks: usize,
    /// In place of blocks: the global index of each local one along `index_axis`, or FATNODE_GHOST.
    pub indices: *const usize,
    /// How many `indices` there are.
    pub index_count: usize,
    /// Their axis. The rank holds all of the others.
    pub index_axis: usize,
    /// Whether the first axis runs fastest in memory, not the last.
    pub fortran_order: c_int,
}

pub(crate) fn order(fortran_order: c_int) -> Order {
    if fortran_order == 0 { Order::C } else { Order::Fortran }
}

impl fatnode_layout {
    pub(crate) fn get(&self) -> Result<Layout> {
        // SAFETY: only the program makes these, with as many values as the header says.
        let values = |start: *const usize, len, name| unsafe { list(start, len, name) };
        let optional =
            |start: *const usize, len, name| (!start.is_null()).then(|| values(start, len, name)).transpose();
        let (axes, blocks) = (self.axes, self.blocks.max(1));
        let mut layout = Layout::new(values(self.shape, axes, "shape")?).order(order(self.fortran_order));
        if let Some(ghosts) = optional(self.ghosts, axes, "ghosts")? {
            layout = layout.ghosts(ghosts);
        }
        let after = optional(self.ghosts_after, axes, "ghosts_after")?.unwrap_or_default();
        layout.ghosts.iter_mut().zip(after).for_each(|(ghosts, &after)| ghosts[1] = after);
        let (len, zeros) = (axes.saturating_mul(blocks), vec![0; axes]);
        match (optional(self.start, len, "start")?, optional(self.count, len, "count")?) {
            (None, None) if self.indices.is_null() && self.index_count == 0 => Ok(layout),
            (None, None) => Ok(layout.indices(self.index_axis, values(self.indices, self.index_count, "indices")?)),
            (start, Some(count)) if self.indices.is_null() => Ok((0..blocks).fold(layout, |layout, block| {
                let own = block * axes..(block + 1) * axes;
                layout.block(start.map_or(&zeros, |start| &start[own.clone()]), &count[own])
            })),
            _ => Err(misuse("a layout has `count` with or without `start`, or else `indices`")),
        }
    }
}
