//! Reads a dataset of any HDF5 file. A program in Fortran order sees the axes reversed, as it does
//! through libhdf5 and NetCDF.

mod library;

use std::cmp::Ordering;
use std::path::Path;

use fatnode_offload_core::AnyResult;

use super::{Found, Slice, Stored, scatter};
use crate::array::{Block, ElementType, Layout, Order, Part};
use crate::output::hdf5::{COUNT_ATTRIBUTE, STEP};
use crate::output::tiling::{Tiling, chunk_of, index_at};
use library::{File, Window};

/// How much is read at once for an index list.
const WINDOW: usize = 16 << 20;

pub struct Dataset {
    dataset: library::Dataset,
    element: ElementType,
    /// Without the axis of `record`.
    shape: Vec<usize>,
    record: Option<usize>,
}

impl Dataset {
    pub fn open(path: &Path, name: &str, slice: Slice) -> AnyResult<Self> {
        let file = File::open(path)?;
        let dataset = file.dataset(name)?;
        let (element, mut shape) = (dataset.element()?, dataset.shape()?);
        let record = match slice {
            Slice::All => None,
            Slice::Record(index) => Some(index),
            Slice::Step(step) => {
                let steps = file.dataset(STEP).map_err(|_| "the file has no step numbers; choose a record")?;
                Some(find(&steps, step)?.ok_or(format!("the file has no step {step}"))?)
            }
        };
        if let Some(index) = record {
            let records = if shape.is_empty() { 0 } else { shape.remove(0) };
            if index >= records {
                return Err(format!("it has {records} records, so none has the index {index}").into());
            }
            if let (Some(counts), Some(longest)) = (dataset.text(COUNT_ATTRIBUTE)?, shape.first_mut()) {
                *longest = (integer(&file.dataset(&counts)?, index)? as usize).min(*longest);
            }
        }
        Ok(Self { dataset, element, shape, record })
    }

    fn read_block(&self, block: &Block, memory: Window, into: &mut [u8]) -> AnyResult<()> {
        let start: Vec<_> = self.record.iter().chain(&block.start).copied().collect();
        let count: Vec<_> = self.record.iter().map(|_| &1).chain(&block.count).copied().collect();
        // Memory gets the record's axis too, or libhdf5 would move element by element.
        let widen =
            |first, lengths: &[usize]| self.record.iter().map(|_| first).chain(lengths.iter().copied()).collect();
        self.dataset.read(
            self.element,
            &start,
            &count,
            &Window { shape: widen(1, &memory.shape), start: widen(0, &memory.start) },
            into,
        )
    }
}

/// One element of a series, or 0 beyond its end.
fn integer(series: &library::Dataset, index: usize) -> AnyResult<u64> {
    let mut value = 0i64;
    if index < length(series)? {
        series.read(ElementType::I64, &[index], &[1], &Window::all(&[1]), bytemuck::bytes_of_mut(&mut value))?;
    }
    Ok(value as u64)
}

fn length(series: &library::Dataset) -> AnyResult<usize> {
    let [length] = series.shape()?[..] else { return Err("its steps or counts are not a plain series".into()) };
    Ok(length)
}

/// Steps ascend in fatnode's files, so bisection finds one. Others may have them in any order.
fn find(steps: &library::Dataset, step: u64) -> AnyResult<Option<usize>> {
    let (mut low, mut high) = (0, length(steps)?);
    while low < high {
        let middle = low.midpoint(high);
        match integer(steps, middle)?.cmp(&step) {
            Ordering::Less => low = middle + 1,
            Ordering::Equal => return Ok(Some(middle)),
            Ordering::Greater => high = middle,
        }
    }
    let mut all = vec![0i64; length(steps)?];
    let count = [all.len()];
    steps.read(ElementType::I64, &[0], &count, &Window::all(&count), bytemuck::cast_slice_mut(&mut all))?;
    Ok(all.iter().position(|&other| other as u64 == step))
}

impl Stored for Dataset {
    fn found(&self, order: Order) -> Found {
        Found { element: self.element, shape: order.slowest_first(&self.shape) }
    }

    fn read(&self, layout: &Layout, mut into: &mut [u8]) -> AnyResult<()> {
        let (order, size) = (layout.order, self.element.size());
        let Part::Blocks(blocks) = &layout.part else {
            let chunk = chunk_of(&self.shape, WINDOW / size);
            return scatter(
                &layout.pieces(order),
                (Tiling::of_chunks(&self.shape, &chunk), size),
                into,
                |range, values| {
                    let start = index_at(&self.shape, range.start);
                    let count: Vec<_> =
                        (0..chunk.len()).map(|axis| chunk[axis].min(self.shape[axis] - start[axis])).collect();
                    self.read_block(&Block { start, count: count.clone() }, Window::all(&count), values)
                },
            );
        };
        let before: Vec<_> = layout.ghosts.iter().map(|[before, _]| *before).collect();
        blocks.iter().try_for_each(|Block { start, count }| {
            let shape = order.slowest_first(&layout.with_ghosts(count).collect::<Vec<_>>());
            let values = into.split_off_mut(..shape.iter().product::<usize>() * size).expect("the layout's size");
            let block = Block { start: order.slowest_first(start), count: order.slowest_first(count) };
            self.read_block(&block, Window { shape, start: order.slowest_first(&before) }, values)
        })
    }
}
