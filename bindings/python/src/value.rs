//! Python objects on their way between processes. Small plain ones bypass pickle, which costs more than a call.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// Beyond this many objects, pickle is as quick.
const PLAIN_OBJECTS: usize = 64;

#[derive(Serialize, Deserialize)]
pub enum Value {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(String),
    Bytes(ByteBuf),
    Tuple(Vec<Value>),
    List(Vec<Value>),
    Dict(Vec<(Value, Value)>),
    Pickle(ByteBuf),
}

struct Encoder {
    objects_left: usize,
    /// Only pickle can say that two lists or dictionaries are the same one.
    mutable: Vec<*mut pyo3::ffi::PyObject>,
}

impl Encoder {
    /// Only the exact types count: a subclass has to arrive as that.
    fn plain(&mut self, object: &Bound<PyAny>) -> Option<Value> {
        self.objects_left = self.objects_left.checked_sub(1)?;
        Some(if object.is_none() {
            Value::None
        } else if let Ok(number) = object.cast_exact::<PyFloat>() {
            Value::Float(number.value())
        } else if let Ok(number) = object.cast_exact::<PyInt>() {
            Value::Int(number.extract().ok()?)
        } else if let Ok(text) = object.cast_exact::<PyString>() {
            Value::Str(text.to_str().ok()?.to_owned())
        } else if let Ok(flag) = object.cast_exact::<PyBool>() {
            Value::Bool(flag.is_true())
        } else if let Ok(bytes) = object.cast_exact::<PyBytes>() {
            Value::Bytes(ByteBuf::from(bytes.as_bytes()))
        } else if let Ok(tuple) = object.cast_exact::<PyTuple>() {
            Value::Tuple(self.all(tuple.iter(), |this, item| this.plain(&item))?)
        } else if self.mutable.contains(&object.as_ptr()) {
            return None;
        } else if let Ok(list) = object.cast_exact::<PyList>() {
            self.mutable.push(object.as_ptr());
            Value::List(self.all(list.iter(), |this, item| this.plain(&item))?)
        } else {
            let entries = object.cast_exact::<PyDict>().ok()?.iter();
            self.mutable.push(object.as_ptr());
            Value::Dict(self.all(entries, |this, (key, value)| Some((this.plain(&key)?, this.plain(&value)?)))?)
        })
    }

    fn all<I, T>(
        &mut self,
        items: impl ExactSizeIterator<Item = I>,
        each: impl Fn(&mut Self, I) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut values = Vec::with_capacity(Some(items.len()).filter(|&len| len <= self.objects_left)?);
        for item in items {
            values.push(each(self, item)?);
        }
        Some(values)
    }
}

impl Value {
    pub fn of(object: &Bound<PyAny>) -> PyResult<Self> {
        static DUMPS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        if let Some(value) = (Encoder { objects_left: PLAIN_OBJECTS, mutable: Vec::new() }).plain(object) {
            return Ok(value);
        }
        let pickle = DUMPS.import(object.py(), "pickle", "dumps")?.call1((object, 5))?;
        Ok(Self::Pickle(ByteBuf::from(pickle.cast::<PyBytes>()?.as_bytes())))
    }

    pub fn object<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        static LOADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        match self {
            Self::None => Ok(py.None().into_bound(py)),
            Self::Bool(flag) => flag.into_bound_py_any(py),
            Self::Int(number) => number.into_bound_py_any(py),
            Self::Float(number) => number.into_bound_py_any(py),
            Self::Str(text) => text.into_bound_py_any(py),
            Self::Bytes(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
            Self::Tuple(items) => Ok(PyTuple::new(py, items)?.into_any()),
            Self::List(items) => Ok(PyList::new(py, items)?.into_any()),
            Self::Dict(entries) => {
                let dictionary = PyDict::new(py);
                entries.iter().try_for_each(|(key, value)| dictionary.set_item(key, value))?;
                Ok(dictionary.into_any())
            }
            Self::Pickle(bytes) => LOADS.import(py, "pickle", "loads")?.call1((PyBytes::new(py, bytes),)),
        }
    }
}

impl<'py> IntoPyObject<'py> for &Value {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        self.object(py)
    }
}
