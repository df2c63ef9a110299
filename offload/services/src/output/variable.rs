//! What a program says about a variable, once.

use serde::{Deserialize, Serialize};

use super::attribute::{Attributes, Value, check_name};
use super::function::{Function, Stage};
use crate::array::{Element, ElementType, Layout, MAX_AXES, Order};

const MAX_ITEM: usize = 1 << 20;

/// How the values of ranks whose parts overlap become one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Combine {
    /// Their sum. Integers wrap around.
    Sum,
    /// The least.
    Min,
    /// The greatest.
    Max,
}

/// A variable to declare.
#[derive(Clone)]
#[must_use]
pub struct Variable {
    pub(super) description: Description,
    pub(super) layout: Layout,
    pub(super) stage: Option<Stage>,
    /// Every rank has all of it.
    pub(super) replicated: bool,
}

/// What all ranks say alike.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    /// The type in the file.
    pub element: ElementType,
    /// In the program's order. For a list, that of one item.
    pub shape: Vec<usize>,
    pub order: Order,
    pub is_list: bool,
    pub is_constant: bool,
    pub dimensions: Option<Vec<String>>,
    pub attributes: Attributes,
    pub fill: Option<Value>,
    pub combine: Option<Combine>,
}

impl Variable {
    /// A global array of which this rank has a part.
    pub fn new<T: Element>(name: &str, layout: Layout) -> Self {
        Self::of_type(T::TYPE, name, layout)
    }

    /// Like [`new`](Self::new), for a type that is known only at run time.
    pub fn of_type(element: ElementType, name: &str, layout: Layout) -> Self {
        let description = Description {
            name: name.to_owned(),
            element,
            shape: layout.shape.clone(),
            order: layout.order,
            is_list: false,
            is_constant: false,
            dimensions: None,
            attributes: Attributes::default(),
            fill: None,
            combine: None,
        };
        Self { description, layout, stage: None, replicated: false }
    }

    /// One number for each step. The first rank's is written, unless they are to be [`combined`](Self::combined).
    pub fn scalar<T: Element>(name: &str) -> Self {
        Self::new::<T>(name, Layout::new(&[])).replicated()
    }

    /// The values along the dimension `name`, which all ranks know.
    pub fn coordinate<T: Element>(name: &str, len: usize) -> Self {
        Self::new::<T>(name, Layout::new(&[len])).replicated().constant().dimensions(&[name])
    }

    /// A list, such as of particles, whose length differs by rank and step. Each item has `item_shape`.
    pub fn list<T: Element>(name: &str, item_shape: &[usize]) -> Self {
        Self::new::<T>(name, Layout::new(item_shape)).listed()
    }

    /// Makes the variable a [`list`](Self::list), of items with its shape. The list runs along the slowest axis.
    pub fn listed(mut self) -> Self {
        self.description.is_list = true;
        self
    }

    /// Says that every rank passes the whole array, of which one copy is to be written.
    pub fn replicated(self) -> Self {
        Self { layout: Layout::whole(&self.layout.shape).order(self.layout.order), replicated: true, ..self }
    }

    /// Takes the time axis away: the variable goes once into each file.
    pub fn constant(mut self) -> Self {
        self.description.is_constant = true;
        self
    }

    /// Names the axes, without time. Variables share the dimensions that have the same name.
    pub fn dimensions(mut self, names: &[&str]) -> Self {
        self.description.dimensions = Some(names.iter().map(|&name| name.to_owned()).collect());
        self
    }

    /// Sets an attribute, such as `units`.
    pub fn attribute(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.description.attributes.set(name, value);
        self
    }

    /// Sets what gaps read as, in the file's type. The default is NaN, or 0 for integers.
    pub fn fill(mut self, value: impl Into<Value>) -> Self {
        self.description.fill = Some(value.into());
        self
    }

    /// Lets the ranks' parts overlap, and has the servers reduce them.
    pub fn combined(mut self, combine: Combine) -> Self {
        self.description.combine = Some(combine);
        self
    }

    /// Has the servers round `f64` values to `f32`, also in complex numbers. Other types stay as they are.
    pub fn single_precision(mut self) -> Self {
        let written = self.description.element;
        if written.component() == ElementType::F64 && self.stage.is_none() {
            self.description.element = ElementType::of(written.kind(), written.size() / 2).expect("each has one");
            self.stage = Some(Stage::rounding(written));
        }
        self
    }

    /// Has the servers pass what this rank writes through `function`, with this rank's `arguments`.
    /// The variable's type and layout are those of the result.
    pub fn through<A: Serialize>(self, function: &Function<A>, arguments: &A) -> Self {
        Self { stage: Some(function.with(arguments)), ..self }
    }
}

impl Description {
    pub fn check(&self) -> Result<(), String> {
        check_name(&self.name)?;
        self.attributes.check()?;
        let (dimensions, axes) = (self.dimension_names(), self.shape.len() + usize::from(self.is_list));
        dimensions.iter().try_for_each(|name| check_name(name))?;
        let is_element = |value: &Value| matches!(value, Value::Numbers(element, bytes) if (*element, bytes.len()) == (self.element, element.size()));
        Err(match self {
            _ if axes > MAX_AXES => format!("it has more than {MAX_AXES} axes"),
            _ if dimensions.len() != axes => format!("it has {axes} axes, but names for {}", dimensions.len()),
            Self { fill: Some(fill), .. } if !is_element(fill) => {
                format!("its fill value must be one {}", self.element)
            }
            Self { combine: Some(Combine::Min | Combine::Max), .. } if self.element.kind() == 'c' => {
                "complex numbers have no least or greatest".into()
            }
            Self { is_list: true, .. } if self.is_constant || self.combine.is_some() => {
                "a list can be neither constant nor combined".into()
            }
            Self { is_list: true, .. } if !(1..=MAX_ITEM).contains(&self.shape.iter().product()) => {
                format!("an item of a list has from 1 to {MAX_ITEM} elements")
            }
            _ => return Ok(()),
        })
    }

    /// Slowest first, for a step in which a list has `items`.
    pub fn stored_shape(&self, items: usize) -> Vec<usize> {
        self.is_list.then_some(items).into_iter().chain(self.order.slowest_first(&self.shape)).collect()
    }

    /// Slowest first.
    pub fn dimension_names(&self) -> Vec<String> {
        let invented = |(axis, length)| match axis {
            0 if self.is_list => format!("{}_item", self.name),
            _ => format!("dim{axis}_{length}"),
        };
        match &self.dimensions {
            Some(names) => self.order.slowest_first(names),
            None => self.stored_shape(0).into_iter().enumerate().map(invented).collect(),
        }
    }

    /// The bytes of the element that gaps read as.
    pub fn fill_bytes(&self) -> Vec<u8> {
        let component = match (&self.fill, self.element.component()) {
            (Some(Value::Numbers(_, bytes)), _) => bytes.clone(),
            (_, ElementType::F32) => f32::NAN.to_ne_bytes().into(),
            (_, ElementType::F64) => f64::NAN.to_ne_bytes().into(),
            _ => vec![0],
        };
        component.repeat(self.element.size() / component.len())
    }
}
