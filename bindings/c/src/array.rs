//! Element types, and descriptions of arrays.

use std::ffi::c_int;

use fatnode::{ElementType, Layout, Order};
use serde::{Deserialize, Serialize};

use crate::section::Section;
use crate::status::{Result, misuse};

/// The type of an array's elements.
pub type fatnode_type = c_int;
/// Anything else.
pub const FATNODE_BYTES: fatnode_type = 0;
/// `int8_t`
pub const FATNODE_INT8: fatnode_type = 1;
/// `int16_t`
pub const FATNODE_INT16: fatnode_type = 2;
/// `int32_t`
pub const FATNODE_INT32: fatnode_type = 3;
/// `int64_t`
pub const FATNODE_INT64: fatnode_type = 4;
/// `uint8_t`
pub const FATNODE_UINT8: fatnode_type = 5;
/// `uint16_t`
pub const FATNODE_UINT16: fatnode_type = 6;
/// `uint32_t`
pub const FATNODE_UINT32: fatnode_type = 7;
/// `uint64_t`
pub const FATNODE_UINT64: fatnode_type = 8;
/// `float`
pub const FATNODE_FLOAT: fatnode_type = 9;
/// `double`
pub const FATNODE_DOUBLE: fatnode_type = 10;
/// `float complex`
pub const FATNODE_FLOAT_COMPLEX: fatnode_type = 11;
/// `double complex`
pub const FATNODE_DOUBLE_COMPLEX: fatnode_type = 12;

/// The most axes of a `fatnode_array`, as in Fortran.
pub const FATNODE_MAX_RANK: usize = 15;

/// Describes an array, or a section of one. Its elements are handed over with the first axis running fastest.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct fatnode_array {
    /// The type of the elements.
    pub element: fatnode_type,
    /// How many axes there are.
    pub rank: c_int,
    /// The bytes in one element.
    pub element_size: usize,
    /// The length of each axis.
    pub extent: [usize; FATNODE_MAX_RANK],
    /// The bytes from one index of each axis to the next.
    pub stride: [isize; FATNODE_MAX_RANK],
}

/// What a handler learns of an array.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub element: fatnode_type,
    pub element_size: usize,
    pub extents: Vec<usize>,
}

impl Shape {
    /// The array without gaps.
    pub fn packed(&self) -> fatnode_array {
        let Self { element, element_size, .. } = *self;
        let mut array =
            fatnode_array { element, element_size, rank: self.extents.len() as c_int, ..Default::default() };
        let mut stride = element_size;
        for (axis, &extent) in self.extents.iter().enumerate() {
            (array.extent[axis], array.stride[axis]) = (extent, stride as isize);
            stride = stride.wrapping_mul(extent);
        }
        array
    }
}

/// The codes count the service's types from 1.
pub(crate) fn element_type(code: fatnode_type) -> Result<ElementType> {
    let found = ElementType::ALL.get((code as usize).wrapping_sub(1));
    found.copied().ok_or_else(|| misuse("files hold only integers, and real and complex numbers, of up to 64 bits"))
}

pub(crate) fn type_code(element: ElementType) -> fatnode_type {
    element as fatnode_type + 1
}

/// What a service needs of a described array, and cannot check because it gets only bytes.
pub(crate) struct Expected {
    element: ElementType,
    layout: Option<Layout>,
    /// Whether the layout is that of one item.
    pub is_list: bool,
}

impl Expected {
    pub fn new(element: ElementType, layout: Option<&Layout>) -> Self {
        Self { element, layout: layout.cloned(), is_list: false }
    }

    pub fn check(&self, section: &Section) -> Result {
        let Some(Shape { element, extents, .. }) = &section.shape else { return Ok(()) };
        let found = element_type(*element).ok();
        if found.unwrap_or(ElementType::U8) != self.element {
            return Err(misuse(format!(
                "it takes {}, not {}",
                self.element,
                found.map_or("this type", ElementType::name)
            )));
        }
        let Some(layout) = &self.layout else { return Ok(()) };
        let shape = layout.order.slowest_first(&Order::Fortran.slowest_first(extents));
        if self.is_list { layout.suits_items(&shape) } else { layout.suits(&shape) }.map_err(misuse)
    }
}
