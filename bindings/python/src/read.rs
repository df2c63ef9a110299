//! Reading stored arrays. `fatnode/_reading.py` has the manual.

use std::cell::RefCell;
use std::path::PathBuf;

use fatnode::output::{self, Source};
use pyo3::prelude::*;

use crate::array::{Array, Memory};
use crate::client::Client;
use crate::error::{UsageError, raise};
use crate::gil::released;
use crate::layout::{Layout, element, order};

/// The path, the variable's name, a step, a record, and whether it is NumPy's format.
type Place = (PathBuf, Option<String>, Option<u64>, Option<usize>, bool);

fn source(place: Place) -> PyResult<Source> {
    Ok(match place {
        (path, None, None, None, _) => Source::npy(path),
        (path, Some(name), Some(step), None, true) => Source::npy_step(path, &name, step),
        (path, Some(name), None, None, false) => Source::hdf5(path, &name),
        (path, Some(name), Some(step), None, false) => Source::hdf5(path, &name).step(step),
        (path, Some(name), None, Some(record), false) => Source::hdf5(path, &name).record(record),
        _ => {
            return Err(UsageError::new_err(
                "a source has a name with a step or a record; in NumPy output, with a step",
            ));
        }
    })
}

/// NumPy's name for the type, and the shape.
#[pyfunction]
pub fn inspect(py: Python, client: &Client, place: Place, is_fortran: bool) -> PyResult<(&'static str, Vec<usize>)> {
    let (engine, source) = (client.0.client()?, source(place)?);
    let found =
        released(py, || client.0.services.output.inspect(&engine, &source, order(is_fortran))).map_err(raise)?;
    Ok((found.element.name(), found.shape))
}

#[pyclass(frozen, unsendable, module = "fatnode._native")]
pub struct Prefetched(RefCell<Option<output::Prefetched<u8>>>);

impl Prefetched {
    fn take(&self) -> PyResult<output::Prefetched<u8>> {
        self.0.take().ok_or_else(|| UsageError::new_err("the array has been read already"))
    }
}

#[pymethods]
impl Prefetched {
    #[new]
    fn new(py: Python, client: &Client, place: Place, dtype: (char, usize), layout: &Layout) -> PyResult<Self> {
        let (engine, source, element) = (client.0.client()?, source(place)?, element(dtype)?);
        let prefetched = released(py, || client.0.services.output.prefetch_bytes(&engine, &source, element, &layout.0));
        Ok(Self(RefCell::new(Some(prefetched.map_err(raise)?))))
    }

    fn done(&self) -> bool {
        self.0.borrow().as_ref().is_none_or(output::Prefetched::test)
    }

    fn read(&self, py: Python) -> PyResult<Memory> {
        let prefetched = self.take()?;
        released(py, || prefetched.read()).map(Memory::owning).map_err(raise)
    }

    fn read_into(&self, py: Python, array: &Bound<PyAny>) -> PyResult<()> {
        // SAFETY: the caller has the array.
        let (bytes, prefetched) = (unsafe { Array::require(array)?.bytes_mut()? }, self.take()?);
        released(py, || prefetched.read_into(bytes)).map_err(raise)
    }
}
