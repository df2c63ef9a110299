//! Layouts, element types and arrays, as the services take them.

use fatnode::{Block, Data, ElementType, Order, Part};
use pyo3::intern;
use pyo3::prelude::*;

use crate::array::{Array, Lent};
use crate::client::Client;
use crate::error::UsageError;

/// A global array, and this rank's part of it. `fatnode.Layout` makes these.
#[pyclass(frozen, subclass, module = "fatnode._native")]
pub struct Layout(pub fatnode::Layout);

pub fn order(is_fortran: bool) -> Order {
    if is_fortran { Order::Fortran } else { Order::C }
}

/// A negative index is outside every shape, so that the servers refuse it on all ranks.
fn sizes(values: Vec<i64>) -> Vec<usize> {
    values.into_iter().map(|value| value as usize).collect()
}

#[pymethods]
impl Layout {
    #[new]
    fn new(
        shape: Vec<usize>,
        blocks: Vec<(Vec<i64>, Vec<i64>)>,
        indices: Option<(usize, Vec<i64>)>,
        ghosts: Vec<[usize; 2]>,
        is_fortran: bool,
    ) -> Self {
        let part = match indices {
            Some((axis, list)) => Part::Indices { axis, list: sizes(list) },
            None => Part::Blocks(
                blocks.into_iter().map(|(start, count)| Block { start: sizes(start), count: sizes(count) }).collect(),
            ),
        };
        Self(fatnode::Layout { shape, order: order(is_fortran), part, ghosts })
    }

    /// The shape of this rank's array, with its ghosts. Several blocks lie in a row.
    #[getter]
    fn local_shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, pyo3::types::PyTuple>> {
        let elements = self.0.check().map_err(UsageError::new_err)?;
        pyo3::types::PyTuple::new(py, self.0.shape_in_memory().unwrap_or(vec![elements]))
    }

    /// "C" or "F".
    #[getter]
    fn order(&self) -> &str {
        if self.0.order == Order::C { "C" } else { "F" }
    }
}

/// From NumPy's kind and size.
pub fn element((kind, size): (char, usize)) -> PyResult<ElementType> {
    ElementType::of(kind, size).ok_or_else(|| UsageError::new_err(format!("files cannot hold the dtype {kind}{size}")))
}

const SMALL: usize = 64 << 10;

/// An array as a service takes it, and the object to keep for as long as that is used.
pub struct Given {
    pub data: Data<'static, 'static>,
    pub owner: Py<PyAny>,
    pub is_borrowed: bool,
    /// Absent for booleans, records and the like.
    pub element: Option<ElementType>,
}

impl Given {
    /// Copies the array first if it does not lie in memory as `layout` says. With none, that is in C order.
    pub fn of(client: &Bound<Client>, argument: &Bound<PyAny>, layout: Option<&fatnode::Layout>) -> PyResult<Self> {
        let lent = argument.cast_exact::<Lent>().ok().map(|lent| lent.get().array.bind(client.py()));
        let array = Array::require(lent.unwrap_or(argument))?;
        let order = array.suit(layout)?;
        // SAFETY: the caller keeps `owner`.
        let data = match (array.frozen(), unsafe { array.bytes() }.filter(|_| array.has_order(order))) {
            (Some(buffer), Some(_)) => Data::share(&buffer),
            (_, Some(bytes)) if lent.is_some() => Data::borrow(bytes),
            (_, Some(bytes)) => Data::copy(bytes),
            (_, None) => {
                let order = if order == Order::C { "C" } else { "F" };
                // Packing into the pool saves a second copy, but takes some microseconds to set up.
                let packed = match array.object.getattr(intern!(client.py(), "nbytes"))?.extract()? {
                    0..SMALL => array.object.call_method1(intern!(client.py(), "copy"), (order,)),
                    _ => client.call_method1("_packed", (array.object, order)),
                }?;
                return Self::of(client, &packed, layout);
            }
        };
        Ok(Self { data, is_borrowed: lent.is_some(), element: array.form.element(), owner: array.object.unbind() })
    }
}

impl Array<'_> {
    /// Refuses a shape that has the layout's axes but other lengths, and returns the order that it needs.
    pub fn suit(&self, layout: Option<&fatnode::Layout>) -> PyResult<Order> {
        layout.map_or(Ok(Order::C), |layout| {
            layout.suits(&self.form.shape).map(|()| layout.order).map_err(UsageError::new_err)
        })
    }
}
