//! Declaring variables, and writing them.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;

use fatnode::output::{Combine, Declared, Function, Value, Variable};
use fatnode::{ElementType, Layout};

use super::attribute::{attributes, fatnode_attribute};
use super::fatnode_output;
use crate::array::{Expected, element_type, fatnode_type};
use crate::handles::Table;
use crate::layout::fatnode_layout;
use crate::objects::enter;
use crate::pointers::{Source, Target, Text, given, list};
use crate::segment::fatnode_segment;
use crate::setup::fatnode_offload;
use crate::status::{Result, misuse, verdict};

/// A variable of one output.
pub type fatnode_variable = u64;

/// A function that the servers pass a variable through.
pub type fatnode_transform = u64;

/// Gets one rank's `arguments` and what that rank wrote, and fills its part of the variable. Sizes are in bytes, and
/// `arguments` is aligned for 8-byte types.
pub type fatnode_transform_function = Option<
    extern "C" fn(
        arguments: *const c_void,
        input: *const c_void,
        input_size: usize,
        output: *mut c_void,
        output_size: usize,
        context: *mut c_void,
    ) -> c_int,
>;

/// How the values of ranks whose parts overlap become one. With 0, overlap is an error.
pub type fatnode_combine = c_int;
/// Their sum.
pub const FATNODE_SUM: fatnode_combine = 1;
/// The least.
pub const FATNODE_MIN: fatnode_combine = 2;
/// The greatest.
pub const FATNODE_MAX: fatnode_combine = 3;

/// The choices for a variable. All may be 0 or NULL.
#[repr(C)]
pub struct fatnode_variable_options {
    /// The attribute "units".
    pub units: Text,
    /// A name for each axis, without time. A list's own axis has one too.
    pub dimensions: *const *const c_char,
    /// Further attributes.
    pub attributes: *const fatnode_attribute,
    /// How many there are.
    pub attribute_count: usize,
    /// One value of the variable's type, which gaps read as.
    pub fill: Source,
    /// Whether every rank passes the whole array, of which one copy is written.
    pub replicated: c_int,
    /// Whether it has no time axis, and takes `fatnode_write_constant`.
    pub constant: c_int,
    /// Whether each rank passes any number of items that have the layout's shape, such as particles.
    pub list: c_int,
    /// Whether the servers round doubles to floats.
    pub single_precision: c_int,
    /// Lets the ranks' parts overlap.
    pub combine: fatnode_combine,
    /// Has the servers pass the data through this. The variable's type and layout are those of the result.
    pub transform: fatnode_transform,
    /// This rank's arguments for it.
    pub arguments: Source,
    /// Their size in bytes.
    pub arguments_size: usize,
}

pub(crate) struct Known {
    pub output: fatnode_output,
    declared: Declared,
    /// A transform takes anything.
    expected: Option<Expected>,
}

pub(crate) struct Transform {
    pub offload: fatnode_offload,
    function: Function<Vec<u64>>,
}

impl fatnode_variable_options {
    fn apply(
        &self,
        mut variable: Variable,
        element: ElementType,
        axes: usize,
        transforms: &Table<Transform>,
    ) -> Result<Variable> {
        let switches: [(_, fn(_) -> _); 4] = [
            (self.replicated, Variable::replicated),
            (self.constant, Variable::constant),
            (self.list, Variable::listed),
            (self.single_precision, Variable::single_precision),
        ];
        variable = switches
            .into_iter()
            .filter(|(is_on, _)| *is_on != 0)
            .fold(variable, |variable, (_, switch)| switch(variable));
        if !self.dimensions.is_null() {
            // SAFETY: the program passes a string for each axis.
            let names: &[Text] =
                unsafe { list(self.dimensions.cast(), axes + usize::from(self.list != 0), "dimensions")? };
            variable =
                variable.dimensions(&names.iter().map(|name| name.get("dimensions")).collect::<Result<Vec<_>>>()?);
        }
        let units = self.units.optional("units")?.map(|units| ("units", units.into()));
        // SAFETY: the program passes this many.
        for (name, value) in units.into_iter().chain(unsafe { attributes(self.attributes, self.attribute_count)? }) {
            variable = variable.attribute(name, value);
        }
        if !self.fill.address().is_null() {
            variable = variable.fill(Value::Numbers(element, self.fill.bytes(element.size(), "fill")?.into()));
        }
        if self.transform != 0 {
            let word = |bytes: &[u8]| u64::from_ne_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)));
            let arguments = self.arguments.bytes(self.arguments_size, "arguments")?.chunks(8).map(word).collect();
            variable = variable.through(&transforms.peek(self.transform)?.function, &arguments);
        }
        Ok(match self.combine {
            0 => variable,
            FATNODE_SUM => variable.combined(Combine::Sum),
            FATNODE_MIN => variable.combined(Combine::Min),
            FATNODE_MAX => variable.combined(Combine::Max),
            other => return Err(misuse(format!("`combine` cannot be {other}"))),
        })
    }
}

/// Registers a function for `fatnode_variable_options`, on all ranks before the split.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_register_transform(
    offload: fatnode_offload,
    function: fatnode_transform_function,
    context: Target,
    transform: Option<&mut MaybeUninit<fatnode_transform>>,
) -> c_int {
    enter("fatnode_register_transform", |objects| {
        let (function, place) = (given(function, "function")?, given(transform, "transform")?);
        objects.offloads.builder(offload)?;
        let function = objects.offloads.get(offload)?.services.output.function(
            move |arguments: Vec<u64>, input: &[u8], output: &mut [u8]| {
                let [from, into] = [input.as_ptr().cast_mut(), output.as_mut_ptr()].map(<*mut u8>::cast);
                Ok(verdict(function(
                    arguments.as_ptr().cast(),
                    from,
                    input.len(),
                    into,
                    output.len(),
                    context.address(),
                ))?)
            },
        );
        place.write(objects.transforms.insert(Transform { offload, function }));
        Ok(())
    })
}

/// Adds a variable. If any rank's part lies outside the shape, or two overlap, it fails on all.
///
/// Without a `layout` it is one number for each step, which every rank passes. `options` may be NULL too.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_declare(
    output: fatnode_output,
    name: Text,
    element: fatnode_type,
    layout: Option<&fatnode_layout>,
    options: Option<&fatnode_variable_options>,
    variable: Option<&mut MaybeUninit<fatnode_variable>>,
) -> c_int {
    enter("fatnode_declare", |objects| {
        let (place, element) = (given(variable, "variable")?, element_type(element)?);
        let own = layout.map_or(Ok(Layout::new(&[])), fatnode_layout::get)?;
        let (axes, mut expected) = (own.shape.len(), Expected::new(element, Some(&own)));
        expected.is_list = options.is_some_and(|options| options.list != 0);
        let mut variable = Variable::of_type(element, name.get("name")?, own);
        if layout.is_none() {
            variable = variable.replicated();
        }
        if let Some(options) = options {
            variable = options.apply(variable, element, axes, &objects.transforms)?;
        }
        let declared = objects.outputs.get(output)?.output.declare(variable)?;
        let expected = options.is_none_or(|options| options.transform == 0).then_some(expected);
        place.write(objects.variables.insert(Known { output, declared, expected }));
        Ok(())
    })
}

fn write(function: &str, variable: fatnode_variable, step: Option<i64>, data: fatnode_segment) -> c_int {
    enter(function, |objects| {
        let (known, section) = (objects.variables.peek(variable)?, data.input()?);
        known.expected.iter().try_for_each(|expected| expected.check(&section))?;
        let open = objects.outputs.peek(known.output)?;
        let Some(step) = step else { return Ok(open.output.write_constant(known.declared, section.open().bytes())?) };
        let data = objects.loan(data.mode, section)?.data(objects.offloads.client(open.offload)?);
        Ok(open.output.write(known.declared, super::step(step)?, data)?)
    })
}

/// Hands over this rank's part, with its ghosts. The step goes to the servers once it has all variables.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_write(variable: fatnode_variable, step: i64, data: fatnode_segment) -> c_int {
    write("fatnode_write", variable, Some(step), data)
}

/// Copies this rank's part of a constant variable, which then goes into this file and each later one.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_write_constant(variable: fatnode_variable, data: fatnode_segment) -> c_int {
    write("fatnode_write_constant", variable, None, data)
}
