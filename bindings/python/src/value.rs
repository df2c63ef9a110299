//! Python objects on their way between processes. Small plain ones bypass pickle, which costs more than a call.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// Beyond this many objects, pickle is as quick.
const PLAIN_OBJECTS: usize = 64;
/// Most values fit, so that they take one allocation.
const USUAL_BYTES: usize = 128;

/// A sequence of [`Token`]s.
#[derive(Serialize, Deserialize)]
pub struct Value(ByteBuf);

/// One object. A container's items follow it, and a dictionary's are keys and values in turn.
#[derive(Serialize, Deserialize)]
enum Token<'a> {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(&'a str),
    Bytes(#[serde(with = "serde_bytes")] &'a [u8]),
    Tuple(usize),
    List(usize),
    Dict(usize),
    Pickle(#[serde(with = "serde_bytes")] &'a [u8]),
}

struct Encoder {
    bytes: Vec<u8>,
    objects: usize,
    /// Only pickle can say that two lists or dictionaries are the same one.
    mutable: [*mut pyo3::ffi::PyObject; PLAIN_OBJECTS],
}

impl Encoder {
    #[inline]
    fn add(&mut self, token: Token) {
        postcard::to_io(&token, &mut self.bytes).expect("a vector takes anything");
    }

    /// Only the exact types count: a subclass has to arrive as that.
    fn plain(&mut self, object: &Bound<PyAny>) -> Option<()> {
        let number = Some(self.objects).filter(|&number| number < PLAIN_OBJECTS)?;
        self.objects += 1;
        if object.is_none() {
            self.add(Token::None);
        } else if let Ok(text) = object.cast_exact::<PyString>() {
            self.add(Token::Str(text.to_str().ok()?));
        } else if let Ok(number) = object.cast_exact::<PyFloat>() {
            self.add(Token::Float(number.value()));
        } else if let Ok(number) = object.cast_exact::<PyInt>() {
            self.add(Token::Int(number.extract().ok()?));
        } else if let Ok(flag) = object.cast_exact::<PyBool>() {
            self.add(Token::Bool(flag.is_true()));
        } else if let Ok(bytes) = object.cast_exact::<PyBytes>() {
            self.add(Token::Bytes(bytes.as_bytes()));
        } else if let Ok(tuple) = object.cast_exact::<PyTuple>() {
            self.add(Token::Tuple(tuple.len()));
            tuple.iter_borrowed().try_for_each(|item| self.plain(&item))?;
        } else if self.mutable[..number].contains(&object.as_ptr()) {
            return None;
        } else if let Ok(list) = object.cast_exact::<PyList>() {
            self.mutable[number] = object.as_ptr();
            self.add(Token::List(list.len()));
            list.iter().try_for_each(|item| self.plain(&item))?;
        } else {
            let dictionary = object.cast_exact::<PyDict>().ok()?;
            self.mutable[number] = object.as_ptr();
            self.add(Token::Dict(dictionary.len()));
            dictionary.iter().try_for_each(|(key, value)| self.plain(&key).and_then(|()| self.plain(&value)))?;
        }
        Some(())
    }
}

impl Value {
    pub fn of(object: &Bound<PyAny>) -> PyResult<Self> {
        static DUMPS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let mut encoder = Encoder {
            bytes: Vec::with_capacity(USUAL_BYTES),
            objects: 0,
            mutable: [std::ptr::null_mut(); PLAIN_OBJECTS],
        };
        if encoder.plain(object).is_none() {
            let pickle = DUMPS.import(object.py(), "pickle", "dumps")?.call1((object, 5))?;
            encoder.bytes.clear();
            encoder.add(Token::Pickle(pickle.cast::<PyBytes>()?.as_bytes()));
        }
        Ok(Self(ByteBuf::from(encoder.bytes)))
    }

    pub fn object<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        next_object(py, &mut &self.0[..])
    }
}

fn next_object<'py>(py: Python<'py>, bytes: &mut &[u8]) -> PyResult<Bound<'py, PyAny>> {
    static LOADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let token;
    (token, *bytes) = postcard::take_from_bytes(bytes).map_err(|_| PyValueError::new_err("a value is damaged"))?;
    let mut items = |len| (0..len).map(|_| next_object(py, bytes)).collect::<PyResult<Vec<_>>>();
    match token {
        Token::None => Ok(py.None().into_bound(py)),
        Token::Bool(flag) => flag.into_bound_py_any(py),
        Token::Int(number) => number.into_bound_py_any(py),
        Token::Float(number) => number.into_bound_py_any(py),
        Token::Str(text) => text.into_bound_py_any(py),
        Token::Bytes(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
        Token::Tuple(len) => Ok(PyTuple::new(py, items(len)?)?.into_any()),
        Token::List(len) => Ok(PyList::new(py, items(len)?)?.into_any()),
        Token::Dict(len) => {
            let dictionary = PyDict::new(py);
            (0..len).try_for_each(|_| dictionary.set_item(next_object(py, bytes)?, next_object(py, bytes)?))?;
            Ok(dictionary.into_any())
        }
        Token::Pickle(bytes) => LOADS.import(py, "pickle", "loads")?.call1((PyBytes::new(py, bytes),)),
    }
}
