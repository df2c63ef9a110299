//! The output service. `fatnode/_output.py` has its manual.

use std::cell::{Ref, RefCell};
use std::collections::VecDeque;
use std::path::PathBuf;

use fatnode::ElementType;
use fatnode::output::{self, Combine, Declared, Existing, Function, Target, Value as Attribute};
use pyo3::prelude::*;

use crate::array::Array;
use crate::client::Client;
use crate::error::{UsageError, raise};
use crate::gil::released;
use crate::layout::{Given, Layout, element};
use crate::value::Value;

/// Text, or NumPy's kind and size with the bytes of some numbers.
#[derive(FromPyObject)]
enum Plain {
    Text(String),
    Numbers((char, usize), Vec<u8>),
}

impl Plain {
    fn get(self) -> PyResult<Attribute> {
        Ok(match self {
            Self::Text(text) => text.into(),
            Self::Numbers(dtype, bytes) => Attribute::Numbers(element(dtype)?, bytes),
        })
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct TargetOptions {
    is_npy: bool,
    replace: bool,
    resume: Option<u64>,
    compression: u8,
    time_units: Option<String>,
    calendar: Option<String>,
    attrs: Vec<(String, Plain)>,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct VariableOptions {
    dimensions: Option<Vec<String>>,
    attrs: Vec<(String, Plain)>,
    fill: Option<Plain>,
    replicated: bool,
    constant: bool,
    items: bool,
    single_precision: bool,
    combine: Option<String>,
    transform: Option<(Py<Transform>, Py<PyAny>)>,
}

/// A function that the servers pass a variable through.
#[pyclass(frozen, module = "fatnode._native")]
pub struct Transform(pub Function<Value>);

#[pyclass(frozen, module = "fatnode._native")]
pub struct Variable {
    name: String,
    declared: Declared,
    /// What the program's arrays hold.
    element: ElementType,
    layout: fatnode::Layout,
    /// For a list, the layout of one item.
    item: Option<fatnode::Layout>,
}

#[pyclass(frozen, unsendable, module = "fatnode._native")]
pub struct Output {
    client: Py<Client>,
    output: RefCell<Option<output::Output>>,
    /// The arrays that servers may still fetch, by step.
    lent: RefCell<VecDeque<(u64, Py<PyAny>)>>,
}

impl Output {
    fn with<T>(&self, py: Python, work: impl FnOnce(&output::Output) -> fatnode::Result<T>) -> PyResult<T> {
        let output = Ref::filter_map(self.output.borrow(), Option::as_ref)
            .map_err(|_| UsageError::new_err("the output is closed"))?;
        let (outcome, durable) = released(py, || (work(&output), output.durable().ok().flatten()));
        let free = self.lent.borrow().partition_point(|(step, _)| Some(*step) <= durable);
        let _free: Vec<_> = self.lent.borrow_mut().drain(..free).collect();
        outcome.map_err(raise)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        let lent = self.lent.take().into_iter().map(|(_, array)| array);
        Python::try_attach(|py| self.client.borrow(py).0.keep_to_the_end(lent));
    }
}

#[pymethods]
impl Output {
    #[new]
    fn new(client: Bound<Client>, path: PathBuf, options: TargetOptions) -> PyResult<Self> {
        let mut target =
            if options.is_npy { Target::npy(path) } else { Target::hdf5(path) }.compression(options.compression);
        target = target.existing(
            options.resume.map_or(if options.replace { Existing::Replace } else { Existing::Refuse }, Existing::Resume),
        );
        target = options.time_units.as_deref().into_iter().fold(target, Target::time_units);
        target = options.calendar.as_deref().into_iter().fold(target, Target::calendar);
        for (name, value) in options.attrs {
            target = target.attribute(&name, value.get()?);
        }
        let session = client.borrow().0.clone();
        let engine = session.client()?;
        let output = released(client.py(), || session.services.output.open(&engine, target)).map_err(raise)?;
        Ok(Self { client: client.unbind(), output: RefCell::new(Some(output)), lent: RefCell::default() })
    }

    /// `stored` is the variable's type, and `given` that of the arrays, which a transform may change.
    fn declare(
        &self,
        py: Python,
        name: String,
        stored: (char, usize),
        given: (char, usize),
        layout: &Layout,
        options: VariableOptions,
    ) -> PyResult<Variable> {
        let mut variable = output::Variable::of_type(element(stored)?, &name, layout.0.clone());
        let switches: [(_, fn(_) -> _); 4] = [
            (options.replicated, output::Variable::replicated),
            (options.constant, output::Variable::constant),
            (options.items, output::Variable::listed),
            (options.single_precision, output::Variable::single_precision),
        ];
        variable =
            switches.into_iter().filter(|(is_on, _)| *is_on).fold(variable, |variable, (_, switch)| switch(variable));
        if let Some(names) = &options.dimensions {
            variable = variable.dimensions(&names.iter().map(String::as_str).collect::<Vec<_>>());
        }
        for (name, value) in options.attrs {
            variable = variable.attribute(&name, value.get()?);
        }
        if let Some(fill) = options.fill {
            variable = variable.fill(fill.get()?);
        }
        if let Some((transform, arguments)) = &options.transform {
            variable = variable.through(&transform.get().0, &Value::of(arguments.bind(py))?);
        }
        variable = match options.combine.as_deref() {
            None => variable,
            Some("sum") => variable.combined(Combine::Sum),
            Some("min") => variable.combined(Combine::Min),
            Some("max") => variable.combined(Combine::Max),
            Some(other) => {
                return Err(UsageError::new_err(format!("`combine` is 'sum', 'min' or 'max', not {other:?}")));
            }
        };
        let any_shape = options.items || options.transform.is_some();
        let item = options.items.then(|| layout.0.clone());
        let layout = if any_shape { fatnode::Layout::new(&[]).order(layout.0.order) } else { layout.0.clone() };
        Ok(Variable {
            name,
            element: element(given)?,
            layout,
            item,
            declared: self.with(py, |output| output.declare(variable))?,
        })
    }

    /// A constant has no step.
    fn write(&self, py: Python, variable: &Variable, step: Option<u64>, array: &Bound<PyAny>) -> PyResult<()> {
        let Given { data, owner, is_borrowed, element } =
            Given::of(self.client.bind(py), array, Some(&variable.layout))?;
        if element != Some(variable.element) {
            let (name, wanted, found) = (&variable.name, variable.element, owner.bind(py).getattr("dtype")?);
            return Err(UsageError::new_err(format!("cannot write `{name}`: it takes {wanted}, not {found}")));
        }
        if let Some(item) = &variable.item {
            item.suits_items(&Array::require(owner.bind(py))?.form.shape).map_err(UsageError::new_err)?;
        }
        let Some(step) = step else {
            // SAFETY: `owner` is here.
            let bytes = unsafe { Array::require(owner.bind(py))?.bytes() }.expect("it was packed");
            return self.with(py, |output| output.write_constant(variable.declared, bytes));
        };
        self.lent.borrow_mut().extend(is_borrowed.then(|| (step, owner.clone_ref(py))));
        self.with(py, |output| output.write(variable.declared, step, data))
    }

    fn set_time(&self, py: Python, step: u64, time: f64) -> PyResult<()> {
        self.with(py, |output| output.set_time(step, time))
    }

    fn end_step(&self, py: Python) -> PyResult<()> {
        self.with(py, output::Output::end_step)
    }

    fn start_file(&self, py: Python, path: PathBuf) -> PyResult<()> {
        self.with(py, |output| output.start_file(path))
    }

    fn durable(&self, py: Python) -> PyResult<Option<u64>> {
        self.with(py, output::Output::durable)
    }

    fn wait(&self, py: Python, step: u64) -> PyResult<()> {
        self.with(py, |output| output.wait(step))
    }

    fn flush(&self, py: Python) -> PyResult<()> {
        self.with(py, output::Output::flush)
    }

    /// Closing twice does nothing.
    fn close(&self, py: Python) -> PyResult<()> {
        let output = self.output.take();
        let outcome = released(py, || output.map_or(Ok(()), output::Output::close));
        self.lent.take();
        outcome.map_err(raise)
    }
}
