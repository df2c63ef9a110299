//! Reading stored arrays into any decomposition.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use fatnode::output::{Found, Prefetched, Source as Stored};

use super::{fatnode_format, is_npy};
use crate::array::{Expected, FATNODE_MAX_RANK, element_type, fatnode_type, type_code};
use crate::layout::{fatnode_layout, order};
use crate::objects::enter;
use crate::pointers::{Text, given};
use crate::segment::fatnode_segment;
use crate::setup::fatnode_offload;
use crate::status::{Result, misuse};

/// A rank's part of a stored array, on its way.
pub type fatnode_prefetched = u64;

/// How much of a stored variable is meant. 0 is all of it.
pub type fatnode_slice = c_int;
/// The step whose number is `index`, in fatnode's own files.
pub const FATNODE_STEP: fatnode_slice = 1;
/// Position `index`, from 0, along the slowest axis of an HDF5 dataset.
pub const FATNODE_RECORD: fatnode_slice = 2;

/// An array in a file.
#[repr(C)]
pub struct fatnode_source {
    /// The file. For a step of NumPy output, its directory.
    pub path: Text,
    /// The dataset or variable. NULL for a NumPy file by itself.
    pub name: Text,
    /// The form of the file.
    pub format: fatnode_format,
    /// How much of the variable is meant.
    pub slice: fatnode_slice,
    /// The step or record.
    pub index: i64,
}

/// The type and shape of a stored array.
#[repr(C)]
pub struct fatnode_found {
    /// The type of its elements.
    pub element: fatnode_type,
    /// How many axes it has.
    pub axes: usize,
    /// The length of each.
    pub shape: [usize; FATNODE_MAX_RANK],
}

pub(crate) struct Coming {
    pub offload: fatnode_offload,
    prefetched: Prefetched<u8>,
    expected: Expected,
}

impl fatnode_source {
    fn get(&self) -> Result<Stored> {
        let (path, name, index) = (self.path.path("path")?, || self.name.get("name"), || super::step(self.index));
        Ok(match (is_npy(self.format)?, self.slice) {
            (true, 0) => Stored::npy(path),
            (true, FATNODE_STEP) => Stored::npy_step(path, name()?, index()?),
            (false, 0) => Stored::hdf5(path, name()?),
            (false, FATNODE_STEP) => Stored::hdf5(path, name()?).step(index()?),
            (false, FATNODE_RECORD) => Stored::hdf5(path, name()?).record(index()? as usize),
            (_, other) => return Err(misuse(format!("in this format, `slice` cannot be {other}"))),
        })
    }
}

/// What `source` holds, with the axes as a program that uses C or Fortran order sees them.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_inspect(
    offload: fatnode_offload,
    source: Option<&fatnode_source>,
    fortran_order: c_int,
    found: Option<&mut MaybeUninit<fatnode_found>>,
) -> c_int {
    enter("fatnode_inspect", |objects| {
        let ((client, services), place) = (objects.offloads.client_and_services(offload)?, given(found, "found")?);
        let Found { element, shape } =
            services.output.inspect(client, &given(source, "source")?.get()?, order(fortran_order))?;
        let mut found = fatnode_found { element: type_code(element), axes: shape.len(), shape: [0; _] };
        found
            .shape
            .get_mut(..shape.len())
            .ok_or_else(|| misuse("the array has more than 15 axes"))?
            .copy_from_slice(&shape);
        place.write(found);
        Ok(())
    })
}

/// Has a server fetch this rank's part of `source` while the rank computes. Other ranks need not take part.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_prefetch(
    offload: fatnode_offload,
    source: Option<&fatnode_source>,
    element: fatnode_type,
    layout: Option<&fatnode_layout>,
    prefetched: Option<&mut MaybeUninit<fatnode_prefetched>>,
) -> c_int {
    enter("fatnode_prefetch", |objects| {
        let ((client, services), place) =
            (objects.offloads.client_and_services(offload)?, given(prefetched, "prefetched")?);
        let (source, element, layout) =
            (given(source, "source")?.get()?, element_type(element)?, given(layout, "layout")?.get()?);
        let prefetched = services.output.prefetch_bytes(client, &source, element, &layout)?;
        place.write(objects.prefetches.insert(Coming {
            offload,
            prefetched,
            expected: Expected::new(element, Some(&layout)),
        }));
        Ok(())
    })
}

/// Sets `*arrived` to whether `fatnode_read` would not have to wait.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_arrived(prefetched: fatnode_prefetched, arrived: Option<&mut MaybeUninit<c_int>>) -> c_int {
    enter("fatnode_arrived", |objects| {
        given(arrived, "arrived")?.write(objects.prefetches.get(prefetched)?.prefetched.test().into());
        Ok(())
    })
}

/// Waits for the array, and copies it to `into`, whose ghosts stay as they are. The handle is then stale.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_read(prefetched: fatnode_prefetched, into: fatnode_segment) -> c_int {
    enter("fatnode_read", |objects| {
        let section = into.section()?;
        objects.prefetches.get(prefetched)?.expected.check(&section)?;
        let mut opened = section.open();
        objects.prefetches.remove(prefetched)?.prefetched.read_into(opened.bytes())?;
        opened.keep();
        Ok(())
    })
}
