//! What a file holds, in NetCDF's terms. Files keep this for a later run, so it is part of the format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::array::ElementType;
use crate::output::attribute::{Attributes, Value};
use crate::output::message::Moment;
use crate::output::sink::Array;
use crate::output::tiling::{chunk_of, tile_for};
use crate::output::variable::Description;
use crate::output::{Target, Variable};

pub const TIME: &str = "time";
/// The dataset that has the number of each step.
pub const STEP: &str = "step";
/// A list's attribute that names the dataset with its length in each step.
pub const COUNT_ATTRIBUTE: &str = "count_variable";
/// One heap holds the links from all datasets to their dimensions, and numbers them in 16 bits.
const MAX_LINKS: usize = 65_000;
/// The same goes for the root group's entries, which are its datasets, dimensions and attributes.
const MAX_ENTRIES: usize = 60_000;
/// A list's chunks are sized for its first step, but leave room to grow.
const LEAST_LIST_CHUNK_BYTES: usize = 16 << 10;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Contents {
    pub attributes: Attributes,
    pub dimensions: Vec<Dimension>,
    pub datasets: Vec<Dataset>,
    dimension_numbers: BTreeMap<String, usize>,
    dataset_numbers: BTreeMap<String, usize>,
    links: usize,
    /// What this run wants for new datasets.
    compression: u8,
    time_attributes: Attributes,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Dimension {
    pub name: String,
    pub len: usize,
    pub grows: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Dataset {
    pub name: String,
    pub element: ElementType,
    /// With time first, if it is timed.
    pub dimensions: Vec<usize>,
    pub is_timed: bool,
    pub chunk: Vec<usize>,
    pub compression: u8,
    pub fill: Vec<u8>,
    pub attributes: Attributes,
    /// It belongs to the file's own bookkeeping.
    is_label: bool,
}

impl Dataset {
    pub fn chunk_bytes(&self) -> usize {
        self.chunk.iter().product::<usize>() * self.element.size()
    }
}

fn count_of(dimension: &str) -> String {
    format!("{dimension}_count")
}

fn time() -> Description {
    Variable::scalar::<f64>(TIME).attribute("axis", "T").description
}

fn integer(name: &str) -> Description {
    Variable::scalar::<i64>(name).description
}

impl Contents {
    pub fn configure(&mut self, target: &Target) {
        target.attributes.0.iter().for_each(|(name, value)| self.attributes.set(name, value.clone()));
        (self.compression, self.time_attributes) = (target.compression, target.time_attributes.clone());
    }

    pub fn find(&self, dataset: &str) -> Option<usize> {
        self.dataset_numbers.get(dataset).copied()
    }

    pub fn number(&self, dataset: &str) -> usize {
        self.find(dataset).expect("it was declared")
    }

    pub fn steps(&self) -> usize {
        self.dimension_numbers.get(TIME).map_or(0, |&time| self.dimensions[time].len)
    }

    pub fn set_steps(&mut self, steps: usize) {
        if let Some(&time) = self.dimension_numbers.get(TIME) {
            self.dimensions[time].len = steps;
        }
    }

    /// Adds a variable with what it needs, or finds that the file has it from an earlier run.
    pub fn declare(&mut self, description: &Description) -> Result<(), String> {
        let (mut labels, mut description) = (Vec::new(), description.clone());
        if !description.is_constant {
            let mut time = time();
            time.attributes.0.extend_from_slice(&self.time_attributes.0);
            labels.extend([time, integer(STEP)]);
        }
        if description.is_list {
            let count = count_of(&description.dimension_names()[0]);
            description.attributes.set(COUNT_ATTRIBUTE, count.as_str());
            labels.push(integer(&count));
        }
        let dimensions = description.dimension_names();
        let is_label =
            |name: &String| [TIME, STEP].contains(&name.as_str()) || labels.iter().any(|label| label.name == *name);
        if let Some(name) = dimensions.iter().chain([&description.name]).find(|name| is_label(name)) {
            return Err(format!("the file itself needs the name `{name}`"));
        } else if self.links > MAX_LINKS {
            return Err(format!("a file's variables have at most {MAX_LINKS} axes in all"));
        } else if self.datasets.len() + self.dimensions.len() > MAX_ENTRIES {
            return Err(format!("a file has at most {MAX_ENTRIES} variables and dimensions together"));
        }
        labels.iter().try_for_each(|label| self.check(label, true))?;
        self.check(&description, false)?;
        labels.iter().for_each(|label| self.add(label, true));
        self.add(&description, false);
        Ok(())
    }

    /// The dimensions that `description` needs.
    fn axes(description: &Description) -> Vec<Dimension> {
        let time = (!description.is_constant).then(|| Dimension { name: TIME.into(), len: 0, grows: true });
        let named = description.dimension_names().into_iter().zip(description.stored_shape(0)).enumerate();
        let others = named.map(|(axis, (name, len))| Dimension { name, len, grows: description.is_list && axis == 0 });
        time.into_iter().chain(others).collect()
    }

    fn check(&self, description: &Description, is_label: bool) -> Result<(), String> {
        let (name, axes) = (&description.name, Self::axes(description));
        let names = || axes.iter().map(|axis| &axis.name);
        for axis in &axes {
            let known = self.dimension_numbers.get(&axis.name).map(|&number| &self.dimensions[number]);
            let known =
                known.or_else(|| axes.iter().find(|earlier| earlier.name == axis.name)).expect("itself, if no other");
            if known.grows != axis.grows {
                return Err(format!("the dimension `{}` cannot be both a list's and of fixed length", axis.name));
            } else if !axis.grows && known.len != axis.len {
                return Err(format!("the dimension `{}` has length {}, not {}", axis.name, known.len, axis.len));
            } else if !self.dimension_numbers.contains_key(&axis.name) && self.find(&axis.name).is_some() {
                return Err(format!("`{}` is a variable, so it cannot become a dimension", axis.name));
            }
        }
        let is_dimension = self.dimension_numbers.contains_key(name) || names().any(|axis| axis == name);
        if is_dimension && !names().eq([name]) {
            return Err(format!("`{name}` is a dimension, so only a constant along that alone can have its name"));
        } else if names()
            .chain([name])
            .any(|name| [ElementType::C64, ElementType::C128].iter().any(|complex| complex.name() == name))
        {
            return Err("the names of the complex types are taken".into());
        }
        let Some(old) = self.find(name).map(|number| &self.datasets[number]) else { return Ok(()) };
        let old_names: Vec<_> = old.dimensions.iter().map(|&number| &self.dimensions[number].name).collect();
        if (old.element, old.is_label) != (description.element, is_label) || !names().eq(old_names.iter().copied()) {
            return Err(format!("the file has `{name}` already, as {} along {old_names:?}", old.element));
        } else if old.fill != description.fill_bytes() {
            return Err(format!("the file has `{name}` already, with another fill value"));
        }
        Ok(())
    }

    fn add(&mut self, description: &Description, is_label: bool) {
        let mut attributes = description.attributes.clone();
        attributes.0.extend(description.fill.clone().map(|fill: Value| ("_FillValue".to_owned(), fill)));
        if let Some(number) = self.find(&description.name) {
            attributes.0.into_iter().for_each(|(name, value)| self.datasets[number].attributes.set(&name, value));
            return;
        }
        let mut dimensions = Vec::new();
        for axis in Self::axes(description) {
            dimensions.push(*self.dimension_numbers.entry(axis.name.clone()).or_insert_with(|| {
                self.dimensions.push(axis);
                self.dimensions.len() - 1
            }));
        }
        let items = if description.is_list { self.dimensions[dimensions[1]].len } else { 0 };
        self.links += dimensions.len();
        self.dataset_numbers.insert(description.name.clone(), self.datasets.len());
        self.datasets.push(Dataset {
            name: description.name.clone(),
            element: description.element,
            dimensions,
            is_timed: !description.is_constant,
            chunk: chunk(description, items),
            compression: if description.stored_shape(0).is_empty() { 0 } else { self.compression },
            fill: description.fill_bytes(),
            attributes,
            is_label,
        });
    }

    /// Makes room for the lists among `arrays`, and returns the values that describe their step.
    pub fn label(&mut self, moment: Option<Moment>, arrays: &[Array]) -> Vec<(Description, [u8; 8])> {
        let Some(Moment { step, time: value }) = moment else { return Vec::new() };
        let mut lengths = BTreeMap::new();
        for Array { description, shape, .. } in arrays.iter().filter(|array| array.description.is_list) {
            let number = self.number(&description.name);
            let dimension = self.datasets[number].dimensions[1];
            // Nothing is stored along an empty dimension, so the chunks can still change.
            if self.dimensions[dimension].len == 0 {
                self.datasets[number].chunk = chunk(description, shape[0]);
            }
            lengths.insert(dimension, shape[0]);
        }
        let mut labels = vec![(time(), value.to_ne_bytes()), (integer(STEP), step.to_ne_bytes())];
        for (dimension, items) in lengths {
            let dimension = &mut self.dimensions[dimension];
            dimension.len = dimension.len.max(items);
            labels.push((integer(&count_of(&dimension.name)), items.to_ne_bytes()));
        }
        labels
    }
}

/// The chunk for a variable, given the `items` that a list is likely to have.
fn chunk(description: &Description, items: usize) -> Vec<usize> {
    let (mut shape, size) = (description.stored_shape(items), description.element.size());
    let limit = tile_for(shape.iter().product(), size);
    if description.is_list {
        let item: usize = description.shape.iter().product();
        shape[0] = (items / 8).max(LEAST_LIST_CHUNK_BYTES / size / item).min(limit / item).max(1);
    } else {
        shape = chunk_of(&shape, limit);
    }
    (!description.is_constant).then_some(1).into_iter().chain(shape).collect()
}
