//! Where output goes, and in which form.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::attribute::{Attributes, Value};

/// What to do about files that are there already.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Existing {
    /// Fail, and leave them alone.
    #[default]
    Refuse,
    /// Start again.
    Replace,
    /// Keep the steps up to this one, and drop the later ones. Writing may start with this step or after it.
    Resume(u64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Hdf5,
    Npy,
}

/// A file or a directory to write to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Target {
    pub(super) format: Format,
    pub(super) path: PathBuf,
    pub(super) existing: Existing,
    pub(super) compression: u8,
    pub(super) attributes: Attributes,
    pub(super) time_attributes: Attributes,
}

impl Target {
    /// One HDF5 file, which is also valid NetCDF-4, for all variables and steps.
    pub fn hdf5(file: impl Into<PathBuf>) -> Self {
        Self {
            format: Format::Hdf5,
            path: file.into(),
            existing: Existing::Refuse,
            compression: 0,
            attributes: Attributes::default(),
            time_attributes: Attributes::default(),
        }
    }

    /// A file `NAME-000010.npy` in `directory` for each variable and step. These have no attributes.
    pub fn npy(directory: impl Into<PathBuf>) -> Self {
        Self { format: Format::Npy, ..Self::hdf5(directory) }
    }

    /// Says what to do about files that are there already.
    pub fn existing(self, existing: Existing) -> Self {
        Self { existing, ..self }
    }

    /// Has the servers compress HDF5 without loss, at a level from 1 (quick) to 9 (small). 0 is none.
    pub fn compression(self, level: u8) -> Self {
        Self { compression: level, ..self }
    }

    /// Sets a global attribute.
    pub fn attribute(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.attributes.set(name, value);
        self
    }

    /// Sets the units of the time axis, such as `days since 2000-01-01`.
    pub fn time_units(mut self, units: &str) -> Self {
        self.time_attributes.set("units", units);
        self
    }

    /// Sets the calendar of the time axis, such as `noleap`.
    pub fn calendar(mut self, calendar: &str) -> Self {
        self.time_attributes.set("calendar", calendar);
        self
    }

    pub(super) fn check(&self) -> Result<(), String> {
        match (self.format, self.compression) {
            (Format::Npy, 1..) => Err("`.npy` files cannot be compressed; HDF5 can".into()),
            (_, 10..) => Err(format!("the compression level is {}, but levels go from 0 to 9", self.compression)),
            _ => self.attributes.check().and_then(|()| self.time_attributes.check()),
        }
    }
}
