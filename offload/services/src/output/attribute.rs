//! Attributes, and the rules for names.

use serde::{Deserialize, Serialize};

use crate::array::{Element, ElementType};

/// Leaves room for a step and an extension in a file's name.
const MAX_NAME: usize = 200;
/// An attribute is one message of HDF5's, which has 64 KiB.
const MAX_VALUE: usize = 65_000;
const MAX_ATTRIBUTES: usize = 1000;
/// These say which datasets are NetCDF's dimensions.
const RESERVED: [&str; 7] =
    ["CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "_Netcdf4Dimid", "_Netcdf4Coordinates", "_NCProperties"];

/// What an attribute holds. Text and single numbers convert to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Value {
    /// Text.
    Text(String),
    /// The bytes of one or more numbers.
    Numbers(ElementType, Vec<u8>),
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl<T: Element> From<T> for Value {
    fn from(number: T) -> Self {
        Self::Numbers(T::TYPE, bytemuck::bytes_of(&number).to_vec())
    }
}

impl Value {
    /// Several numbers.
    pub fn numbers<T: Element>(numbers: &[T]) -> Self {
        Self::Numbers(T::TYPE, bytemuck::cast_slice(numbers).to_vec())
    }
}

/// Named values, of which a later one replaces an earlier one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes(pub Vec<(String, Value)>);

impl Attributes {
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.retain(|(other, _)| other != name);
        self.0.push((name.to_owned(), value.into()));
    }

    pub fn check(&self) -> Result<(), String> {
        if self.0.len() > MAX_ATTRIBUTES {
            return Err(format!("at most {MAX_ATTRIBUTES} attributes fit"));
        }
        self.0.iter().try_for_each(|(name, value)| {
            check_name(name)?;
            let problem = match value {
                _ if RESERVED.contains(&name.as_str()) => "is NetCDF's own",
                _ if name == "_FillValue" => "is set through the variable's fill value",
                Value::Text(text) if text.len() > MAX_VALUE => "is longer than 65,000 bytes",
                Value::Numbers(_, bytes) if bytes.len() > MAX_VALUE => "is longer than 65,000 bytes",
                Value::Numbers(element, bytes) if bytes.is_empty() || !bytes.len().is_multiple_of(element.size()) => {
                    "needs one or more whole numbers"
                }
                _ => return Ok(()),
            };
            Err(format!("the attribute `{name}` {problem}"))
        })
    }
}

/// NetCDF's rules, which also keep a file of that name inside its directory.
pub fn check_name(name: &str) -> Result<(), String> {
    let begins_well = name.starts_with(|first: char| first.is_alphanumeric() || first == '_');
    if begins_well
        && name.len() <= MAX_NAME
        && !name.ends_with(' ')
        && !name.contains(|c: char| c == '/' || c.is_control())
    {
        return Ok(());
    }
    Err(format!(
        "{name:?} cannot be a name: that begins with a letter, a digit or `_`, has no `/`, control character \
         or final space, and has at most {MAX_NAME} bytes"
    ))
}

/// A name that is allowed and like `text`, with room for a few more characters.
pub fn nearest_name(text: &str) -> String {
    let mut name = text.trim_end().replace(|c: char| c == '/' || c.is_control(), "_");
    if !name.starts_with(|first: char| first.is_alphanumeric() || first == '_') {
        name.insert(0, '_');
    }
    // The end has the rank.
    while name.len() > MAX_NAME - 20 {
        name.remove(name.char_indices().nth(20).map_or(0, |(at, _)| at));
    }
    name
}
