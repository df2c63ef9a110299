//! Python objects on their way between processes. Small plain ones bypass pickle, which costs more than a call.

use std::cell::RefCell;
use std::ptr::null_mut;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, ffi};
use serde::{Deserialize, Serialize};

/// Beyond this many objects, or lists and dictionaries, pickle is as quick.
const PLAIN_OBJECTS: usize = 64;
const PLAIN_CONTAINERS: usize = 8;
/// Most values fit, so that they take one allocation.
const USUAL_BYTES: usize = 256;
/// Strings up to this length are likely to be names, which come again.
const NAME_BYTES: usize = 32;
const NAMES: usize = 256;

/// A sequence of objects, and of whatever its maker puts between them. It is encoded as a `&[u8]` is decoded.
#[derive(Serialize, Deserialize)]
pub struct Value(#[serde(with = "serde_bytes")] Vec<u8>);

// An object begins with one of these bytes. Its length or value follows, and then its bytes or items. A dictionary's
// items are keys and values in turn.
const NONE: u8 = 0;
const BOOL: u8 = 1;
const INT: u8 = 2;
const FLOAT: u8 = 3;
const STR: u8 = 4;
const BYTES: u8 = 5;
const TUPLE: u8 = 6;
const LIST: u8 = 7;
const DICT: u8 = 8;
const PICKLE: u8 = 9;

/// What has been met within one object.
struct Census {
    objects: usize,
    /// Only pickle can say that two lists or dictionaries are the same one.
    mutable: [*mut ffi::PyObject; PLAIN_CONTAINERS],
}

impl Value {
    pub fn new() -> Self {
        Self(Vec::with_capacity(USUAL_BYTES))
    }

    pub fn of(object: &Bound<PyAny>) -> PyResult<Self> {
        let mut value = Self::new();
        value.add_object(object).map(|()| value)
    }

    #[inline(always)]
    pub fn add(&mut self, plain_data: impl Serialize) {
        postcard::to_io(&plain_data, &mut self.0).expect("a vector takes anything");
    }

    #[inline(always)]
    fn begin(&mut self, kind: u8, len: usize) {
        match u8::try_from(len) {
            Ok(len @ ..128) => self.0.extend_from_slice(&[kind, len]),
            _ => self.add((kind, len)),
        }
    }

    #[inline(always)]
    fn add_bytes(&mut self, kind: u8, bytes: &[u8]) {
        self.begin(kind, bytes.len());
        self.0.extend_from_slice(bytes);
    }

    pub fn add_object(&mut self, object: &Bound<PyAny>) -> PyResult<()> {
        static DUMPS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let (start, mut census) = (self.0.len(), Census { objects: 0, mutable: [null_mut(); _] });
        if self.add_plain(object, &mut census).is_none() {
            let pickle = DUMPS.import(object.py(), "pickle", "dumps")?.call1((object, 5))?;
            self.0.truncate(start);
            self.add_bytes(PICKLE, pickle.cast::<PyBytes>()?.as_bytes());
        }
        Ok(())
    }

    /// Only the exact types count: a subclass has to arrive as that.
    #[inline(always)]
    fn add_plain(&mut self, object: &Bound<PyAny>, census: &mut Census) -> Option<()> {
        census.objects = Some(census.objects + 1).filter(|&count| count <= PLAIN_OBJECTS)?;
        if let Some(text) = exactly::<PyString>(object) {
            self.add_bytes(STR, text.to_str().ok()?.as_bytes());
        } else if let Some(number) = exactly::<PyFloat>(object) {
            self.add((FLOAT, number.value()));
        } else if let Some(number) = exactly::<PyInt>(object) {
            self.add((INT, number.extract::<i64>().ok()?));
        } else if object.is_none() {
            self.add(NONE);
        } else if let Some(flag) = exactly::<PyBool>(object) {
            self.add((BOOL, flag.is_true()));
        } else if let Some(bytes) = exactly::<PyBytes>(object) {
            self.add_bytes(BYTES, bytes.as_bytes());
        } else {
            self.add_container(object, census)?;
        }
        Some(())
    }

    fn add_container(&mut self, object: &Bound<PyAny>, census: &mut Census) -> Option<()> {
        if let Some(tuple) = exactly::<PyTuple>(object) {
            self.begin(TUPLE, tuple.len());
            return tuple.iter_borrowed().try_for_each(|item| self.add_plain(&item, census));
        } else if census.mutable.contains(&object.as_ptr()) {
            return None;
        }
        *census.mutable.iter_mut().find(|place| place.is_null())? = object.as_ptr();
        if let Some(list) = exactly::<PyList>(object) {
            self.begin(LIST, list.len());
            return list.iter().try_for_each(|item| self.add_plain(&item, census));
        }
        self.begin(DICT, exactly::<PyDict>(object)?.len());
        let (mut position, mut key, mut value) = (0, null_mut(), null_mut());
        // SAFETY: it is a dictionary, and keeps its items, as no Python code runs meanwhile.
        while unsafe { ffi::PyDict_Next(object.as_ptr(), &raw mut position, &raw mut key, &raw mut value) } != 0 {
            for item in [key, value] {
                // SAFETY: as above.
                let item = unsafe { Borrowed::from_ptr(object.py(), item) };
                self.add_plain(&item, census)?;
            }
        }
        Some(())
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader(&self.0)
    }

    pub fn object<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.reader().object(py)
    }
}

/// Unlike a cast, it makes no error where the type is another.
#[inline(always)]
pub fn exactly<'a, 'py, T: pyo3::PyTypeInfo>(object: &'a Bound<'py, PyAny>) -> Option<&'a Bound<'py, T>> {
    // SAFETY: the type has just been checked.
    object.is_exact_instance_of::<T>().then(|| unsafe { object.cast_unchecked() })
}

/// What is left of a [`Value`].
#[derive(Deserialize)]
pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    #[inline(always)]
    pub fn take<T: Deserialize<'a>>(&mut self) -> PyResult<T> {
        let found;
        (found, self.0) = postcard::take_from_bytes(self.0).map_err(|_| PyValueError::new_err("a value is damaged"))?;
        Ok(found)
    }

    pub fn object<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        static LOADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        match self.take()? {
            NONE => Ok(py.None().into_bound(py)),
            BOOL => self.take::<bool>()?.into_bound_py_any(py),
            INT => self.take::<i64>()?.into_bound_py_any(py),
            FLOAT => self.take::<f64>()?.into_bound_py_any(py),
            STR => Ok(string(py, self.take()?)?.into_any()),
            BYTES => Ok(PyBytes::new(py, self.take()?).into_any()),
            TUPLE => Ok(PyTuple::new(py, (0..self.take::<usize>()?).map(|_| Item(self.object(py))))?.into_any()),
            LIST => Ok(PyList::new(py, (0..self.take::<usize>()?).map(|_| Item(self.object(py))))?.into_any()),
            DICT => {
                let dictionary = PyDict::new(py);
                (0..self.take::<usize>()?).try_for_each(|_| dictionary.set_item(self.object(py)?, self.object(py)?))?;
                Ok(dictionary.into_any())
            }
            _ => LOADS.import(py, "pickle", "loads")?.call1((PyBytes::new(py, self.take()?),)),
        }
    }
}

/// Lets a container be made of items that may fail, without a list of them in between.
pub struct Item<'py>(pub PyResult<Bound<'py, PyAny>>);

impl<'py> IntoPyObject<'py> for Item<'py> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, _: Python<'py>) -> PyResult<Self::Output> {
        self.0
    }
}

/// A name that has come before needs neither memory nor hashing.
pub fn string<'py>(py: Python<'py>, text: &[u8]) -> PyResult<Bound<'py, PyString>> {
    type Name = (Box<[u8]>, Py<PyString>);
    thread_local!(static RECENT: RefCell<[Option<Name>; NAMES]> = const { RefCell::new([const { None }; _]) });
    if text.len() > NAME_BYTES {
        return PyString::from_bytes(py, text);
    }
    let place = text.iter().fold(0usize, |sum, &byte| sum.wrapping_mul(31).wrapping_add(byte.into())) % NAMES;
    RECENT.with_borrow_mut(|recent| match &mut recent[place] {
        Some((known, name)) if **known == *text => Ok(name.bind(py).clone()),
        other => PyString::from_bytes(py, text).inspect(|name| *other = Some((text.into(), name.clone().unbind()))),
    })
}
