//! Attributes of files and variables.

use fatnode::output::Value;

use crate::array::{FATNODE_BYTES, element_type, fatnode_type};
use crate::pointers::{Source, Text, list};
use crate::status::Result;

/// Text, as in `{"title", "A run"}`, or numbers, as in `{"range", NULL, FATNODE_DOUBLE, range, 2}`.
#[repr(C)]
pub struct fatnode_attribute {
    /// Its name.
    pub name: Text,
    /// Its text, if it has no numbers.
    pub text: Text,
    /// The type of its numbers.
    pub element: fatnode_type,
    /// The numbers.
    pub numbers: Source,
    /// How many there are.
    pub count: usize,
}

impl fatnode_attribute {
    fn value(&self) -> Result<Value> {
        if self.element == FATNODE_BYTES {
            return Ok(self.text.get("text")?.into());
        }
        let element = element_type(self.element)?;
        Ok(Value::Numbers(element, self.numbers.bytes(self.count.saturating_mul(element.size()), "numbers")?.into()))
    }
}

/// # Safety
/// As for [`list`].
pub(super) unsafe fn attributes<'a>(start: *const fatnode_attribute, count: usize) -> Result<Vec<(&'a str, Value)>> {
    // SAFETY: the caller's promise.
    let attributes = unsafe { list(start, count, "attributes")? };
    attributes.iter().map(|attribute| Ok((attribute.name.get("name")?, attribute.value()?))).collect()
}
