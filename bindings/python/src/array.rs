//! NumPy arrays as memory, and memory as NumPy arrays, through NumPy's array interface.

use std::ffi::{c_char, c_int, c_void};

use fatnode::{Buffer, ElementType, Frozen, Order};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyCapsule, PyDict, PyString, PyType};
use serde::{Deserialize, Serialize};

use crate::error::UsageError;
use crate::value::Value;

/// NumPy's `PyArrayInterface`.
#[repr(C)]
struct Interface {
    two: c_int,
    axes: c_int,
    kind: c_char,
    item_size: c_int,
    flags: c_int,
    shape: *const usize,
    strides: *const isize,
    data: *mut u8,
    description: *mut c_void,
}

const C_CONTIGUOUS: c_int = 0x1;
const F_CONTIGUOUS: c_int = 0x2;
const ALIGNED: c_int = 0x100;
const NOT_SWAPPED: c_int = 0x200;
const WRITEABLE: c_int = 0x400;

/// All of an array but its values.
#[derive(Serialize, Deserialize)]
pub struct Form {
    dtype: Dtype,
    pub shape: Vec<usize>,
    pub is_fortran: bool,
}

#[derive(Serialize, Deserialize)]
enum Dtype {
    /// Its kind and size, in the machine's byte order.
    Number(char, usize),
    Other(Value),
}

/// An array of the program's.
pub struct Array<'py> {
    pub object: Bound<'py, PyAny>,
    pub form: Form,
    /// Absent if the elements have gaps between them, or are not aligned.
    memory: Option<*mut [u8]>,
    flags: c_int,
}

impl<'py> Array<'py> {
    /// `None` for subclasses, and for arrays of Python objects: their bytes are not all of them.
    pub fn of(object: &Bound<'py, PyAny>) -> PyResult<Option<Self>> {
        static NDARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let py = object.py();
        if !object.is_exact_instance(NDARRAY.import(py, "numpy", "ndarray")?) {
            return Ok(None);
        }
        let capsule = object.getattr(intern!(py, "__array_struct__"))?;
        // SAFETY: an `ndarray` gives this structure, which lives as long as its capsule.
        let found = unsafe { capsule.cast::<PyCapsule>()?.pointer_checked(None)?.cast::<Interface>().as_ref() };
        // SAFETY: it has a length for each axis.
        let shape: Vec<_> = (0..found.axes as usize).map(|axis| unsafe { *found.shape.add(axis) }).collect();
        let (kind, item_size) = (found.kind as u8 as char, found.item_size as usize);
        let (dtype, flags) = if "biufc".contains(kind) && found.flags & NOT_SWAPPED != 0 {
            (Dtype::Number(kind, item_size), found.flags)
        } else {
            let dtype = object.getattr("dtype")?;
            if dtype.getattr("hasobject")?.is_truthy()? || item_size == 0 {
                return Ok(None);
            }
            // For records, some releases of NumPy leave the structure's flags empty.
            (Dtype::Other(Value::of(&dtype)?), object.getattr("flags")?.getattr("num")?.extract::<i64>()? as c_int)
        };
        let is_whole = flags & (C_CONTIGUOUS | F_CONTIGUOUS) != 0 && flags & ALIGNED != 0;
        let bytes = std::ptr::slice_from_raw_parts_mut(found.data, item_size * shape.iter().product::<usize>());
        let form = Form { dtype, shape, is_fortran: flags & (C_CONTIGUOUS | F_CONTIGUOUS) == F_CONTIGUOUS };
        Ok(Some(Self { object: object.clone(), form, memory: is_whole.then_some(bytes), flags }))
    }

    pub fn require(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        Self::of(object)?
            .ok_or_else(|| PyTypeError::new_err("expected a plain NumPy array that holds no Python objects"))
    }

    pub fn has_order(&self, order: Order) -> bool {
        self.flags & if order == Order::C { C_CONTIGUOUS } else { F_CONTIGUOUS } != 0
    }

    /// Its bytes, if they have no gaps.
    ///
    /// # Safety
    /// The caller keeps the object for as long as it uses them.
    pub unsafe fn bytes<'a>(&self) -> Option<&'a [u8]> {
        // SAFETY: NumPy does not move the memory of an array that others refer to.
        self.memory.map(|bytes| unsafe { &*bytes })
    }

    /// # Safety
    /// As for [`bytes`](Self::bytes).
    pub unsafe fn bytes_mut<'a>(&self) -> PyResult<&'a mut [u8]> {
        let bytes = self.memory.filter(|_| self.flags & WRITEABLE != 0);
        // SAFETY: as above.
        bytes
            .map(|bytes| unsafe { &mut *bytes })
            .ok_or_else(|| UsageError::new_err("the array must be writeable and contiguous"))
    }

    /// The pool buffer that it is a read-only view of all of.
    pub fn frozen(&self) -> Option<Frozen<u8>> {
        let bytes = self.memory.filter(|_| self.flags & WRITEABLE == 0)?;
        let base = |object: &Bound<'py, PyAny>| object.getattr_opt(intern!(object.py(), "base")).ok()?;
        let owner =
            std::iter::successors(base(&self.object), base).find_map(|owner| owner.cast_into_exact::<Memory>().ok())?;
        owner.get().buffer.clone().filter(|buffer| std::ptr::eq(&**buffer, bytes))
    }
}

impl Form {
    pub fn element(&self) -> Option<ElementType> {
        if let Dtype::Number(kind, size) = self.dtype { ElementType::of(kind, size) } else { None }
    }

    /// The array that has this form and lies in `memory`.
    pub fn view<'py>(&self, memory: &Bound<'py, Memory>) -> PyResult<Bound<'py, PyAny>> {
        static VIEW: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let py = memory.py();
        let dtype = match &self.dtype {
            Dtype::Number(kind, size) => PyString::new(py, &format!("{kind}{size}")).into_any(),
            Dtype::Other(dtype) => dtype.object(py)?,
        };
        let order = if self.is_fortran { "F" } else { "C" };
        VIEW.import(py, "fatnode._arrays", "view")?.call1((memory, &self.shape, dtype, order))
    }
}

/// Bytes that NumPy can look at: a pool buffer, which this keeps, or a call's data.
#[pyclass(frozen, module = "fatnode._native")]
pub struct Memory {
    address: usize,
    len: usize,
    is_writeable: bool,
    buffer: Option<Frozen<u8>>,
}

impl Memory {
    pub fn owning(mut buffer: Buffer<u8>) -> Self {
        Self {
            address: buffer.as_mut_ptr() as usize,
            len: buffer.len(),
            is_writeable: true,
            buffer: Some(buffer.freeze()),
        }
    }

    pub fn lent(bytes: *const [u8], is_writeable: bool) -> Self {
        Self { address: bytes.cast::<u8>() as usize, len: bytes.len(), is_writeable, buffer: None }
    }
}

#[pymethods]
impl Memory {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("typestr", "|u1")?;
        interface.set_item("shape", (self.len,))?;
        interface.set_item("data", (self.address, !self.is_writeable))?;
        Ok(interface)
    }
}

/// An array that the server reaches where it is.
#[pyclass(frozen, module = "fatnode._native")]
pub struct Lent {
    #[pyo3(get)]
    pub array: Py<PyAny>,
    pub to_server: bool,
    pub to_client: bool,
}

#[pymethods]
impl Lent {
    #[new]
    #[pyo3(signature = (array, *, to_server, to_client))]
    fn new(array: Py<PyAny>, to_server: bool, to_client: bool) -> Self {
        Self { array, to_server, to_client }
    }
}
