//! Reading a stored array into any decomposition, on a server's worker thread.

#[cfg(feature = "hdf5")]
mod hdf5;
mod npy;

use std::marker::PhantomData;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytemuck::Pod;
use fatnode_offload_core::client::{Caller, Handler, Request, Segment};
use fatnode_offload_core::pool::{Buffer, copy_for_this_core};
use fatnode_offload_core::{AnyResult, Error, Result};
use fatnode_offload_mpi::Builder;
use serde::{Deserialize, Serialize};

use super::tiling::Tiling;
use crate::array::{ElementType, Layout, Order, Piece};

/// An array in a file.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[must_use]
pub struct Source {
    path: PathBuf,
    /// Only HDF5 has these.
    dataset: Option<String>,
    slice: Slice,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Slice {
    All,
    Step(u64),
    Record(usize),
}

impl Source {
    /// A dataset of an HDF5 or NetCDF-4 file. Reading it needs the cargo feature `hdf5`.
    pub fn hdf5(file: impl Into<PathBuf>, dataset: &str) -> Self {
        Self { path: file.into(), dataset: Some(dataset.to_owned()), slice: Slice::All }
    }

    /// A NumPy file.
    pub fn npy(file: impl Into<PathBuf>) -> Self {
        Self { path: file.into(), dataset: None, slice: Slice::All }
    }

    /// One step of a variable in a [`Target::npy`](super::Target::npy).
    pub fn npy_step(directory: impl AsRef<Path>, name: &str, step: u64) -> Self {
        Self::npy(super::npy::path_of(directory.as_ref(), name, Some(step)))
    }

    /// Only the step with this number, of a dataset that fatnode wrote.
    pub fn step(self, step: u64) -> Self {
        Self { slice: Slice::Step(step), ..self }
    }

    /// Only this index, from 0, along a dataset's slowest axis, which is usually time.
    pub fn record(self, index: usize) -> Self {
        Self { slice: Slice::Record(index), ..self }
    }

    /// The server may have another working directory.
    fn absolute(&self) -> Result<Self> {
        let path = std::path::absolute(&self.path).map_err(Error::system(&format!("read {:?}", self.path)))?;
        Ok(Self { path, ..self.clone() })
    }

    fn with<T>(&self, order: Order, work: impl FnOnce(&dyn Stored, Found) -> AnyResult<T>) -> AnyResult<T> {
        let stored: AnyResult<Box<dyn Stored>> = match &self.dataset {
            None if self.slice != Slice::All => Err("a NumPy file has no steps or records".into()),
            None => npy::File::open(&self.path).map(|file| Box::new(file) as _),
            #[cfg(feature = "hdf5")]
            Some(name) => hdf5::Dataset::open(&self.path, name, self.slice).map(|dataset| Box::new(dataset) as _),
            #[cfg(not(feature = "hdf5"))]
            Some(_) => Err("this program was built without fatnode's feature `hdf5`".into()),
        };
        stored.and_then(|stored| work(&*stored, stored.found(order))).map_err(|error| {
            let dataset = self.dataset.as_ref().map(|name| format!("`{name}` of ")).unwrap_or_default();
            format!("cannot read {dataset}{}: {error}", self.path.display()).into()
        })
    }
}

/// What a [`Source`] holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Found {
    /// The type of its elements.
    pub element: ElementType,
    /// Its shape.
    pub shape: Vec<usize>,
}

trait Stored {
    fn found(&self, order: Order) -> Found;

    /// Fills in the elements of `layout`, which has the right shape, and leaves its ghosts alone.
    fn read(&self, layout: &Layout, into: &mut [u8]) -> AnyResult<()>;
}

/// Fills `pieces` from the tiles that they touch. `fetch` reads one into the buffer that it is given.
fn scatter(
    pieces: &[Piece],
    (tiling, size): (Tiling, usize),
    into: &mut [u8],
    mut fetch: impl FnMut(Range<usize>, &mut [u8]) -> AnyResult<()>,
) -> AnyResult<()> {
    let mut touches: Vec<_> =
        (0..pieces.len()).flat_map(|piece| tiling.touched_by(&pieces[piece]).map(move |tile| (tile, piece))).collect();
    touches.sort_unstable();
    let mut values = Vec::new();
    for touches in touches.chunk_by(|a, b| a.0 == b.0) {
        let range = tiling.range(touches[0].0);
        values.resize(range.len() * size, 0);
        fetch(range.clone(), &mut values)?;
        for (_, piece) in touches {
            pieces[*piece].runs(range.clone(), |run| {
                into[run.local * size..][..run.len * size]
                    .copy_from_slice(&values[(run.global - range.start) * size..][..run.len * size]);
            });
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub(super) struct Handlers {
    inspect: Handler<(Source, Order), Found>,
    read: Handler<(Source, ElementType), ()>,
}

impl Handlers {
    pub fn register(setup: &mut Builder) -> Self {
        let inspect = setup.register_deferred("inspect", |(source, order): (Source, Order), call| {
            call.defer(move |_| source.with(order, |_, found| Ok(found)));
            Ok(())
        });
        let read = setup.register_deferred("read", |(source, element): (Source, ElementType), call| {
            call.defer(move |call| fill(&source, element, &postcard::from_bytes(call.input(0)?)?, call.output(0)?));
            Ok(())
        });
        Self { inspect, read }
    }

    pub fn inspect(&self, caller: &Caller, source: &Source, order: Order) -> Result<Found> {
        caller.start(&self.inspect, &(source.absolute()?, order), ())?.wait()
    }

    pub fn prefetch<T>(
        &self,
        caller: &Caller,
        source: &Source,
        element: ElementType,
        layout: &Layout,
    ) -> Result<Prefetched<T>> {
        let bytes = layout.check().map_err(Error::Usage)? * element.size();
        let encoded = postcard::to_stdvec(layout).expect("plain data");
        let payload = [Segment::copy(&encoded), Segment::fill(caller.buffer::<u8>(bytes)?)];
        let request = caller.start(&self.read, &(source.absolute()?, element), payload)?;
        Ok(Prefetched { request, layout: layout.clone(), size: element.size(), bytes, element: PhantomData })
    }
}

fn fill(source: &Source, element: ElementType, layout: &Layout, into: &mut [u8]) -> AnyResult<()> {
    source.with(layout.order, |stored, found| {
        if (found.element, &found.shape) != (element, &layout.shape) {
            let Found { element: kind, shape } = found;
            return Err(format!("it is {kind} of shape {shape:?}, not {element} of shape {:?}", layout.shape).into());
        }
        if layout.has_ghosts() {
            into.fill(0);
        }
        stored.read(layout, into)
    })
}

#[cfg(all(test, feature = "hdf5"))]
pub fn all_of(source: &Source) -> (Found, Vec<u8>) {
    let found = source.with(Order::C, |_, found| Ok(found)).unwrap();
    let layout = Layout::whole(&found.shape);
    let mut values = vec![0; layout.elements() * found.element.size()];
    fill(source, found.element, &layout, &mut values).unwrap();
    (found, values)
}

/// A rank's part of a stored array, on its way.
#[must_use]
pub struct Prefetched<T> {
    request: Request<()>,
    layout: Layout,
    size: usize,
    bytes: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Prefetched<T> {
    /// Whether it has arrived.
    pub fn test(&self) -> bool {
        self.request.test()
    }

    /// Waits for it, and returns it without a copy. Its ghosts are 0.
    pub fn read(self) -> Result<Buffer<T>> {
        self.request.wait_with_outputs()?.1.take(0)
    }

    /// Waits for it, and copies it to `values`, whose ghosts stay as they are.
    pub fn read_into(self, values: &mut [T]) -> Result<()> {
        let (into, size) = (bytemuck::cast_slice_mut::<T, u8>(values), self.size);
        if into.len() != self.bytes {
            let [wanted, given] = [self.bytes, into.len()].map(|bytes| bytes / size);
            return Err(Error::Usage(format!("this rank's part has {wanted} elements with its ghosts, not {given}")));
        }
        let buffer: Buffer<u8> = self.request.wait_with_outputs()?.1.take(0)?;
        if !self.layout.has_ghosts() {
            copy_for_this_core(&buffer, into);
            return Ok(());
        }
        for piece in self.layout.pieces(self.layout.order) {
            piece.runs(0..usize::MAX, |run| {
                let bytes = run.local * size..(run.local + run.len) * size;
                into[bytes.clone()].copy_from_slice(&buffer[bytes]);
            });
        }
        Ok(())
    }
}
