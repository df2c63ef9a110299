//! The named pieces of a program's state.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::array::{Element, ElementType, Layout};
use crate::checkpoint::format::{Description, Kind};
use crate::data::Data;

/// Some memory or a file, under a name. Regions are given anew to each call, so they may move and
/// change their size.
pub struct Region<'a> {
    pub(super) description: Description,
    pub(super) contents: Contents<'a>,
}

pub(super) enum Contents<'a> {
    Data(Data<'a, 'static>),
    Mutable(&'a mut [u8]),
    File(&'a Path),
}

impl<'a> Region<'a> {
    /// Values to save. A `&[T]` is copied, a `&Frozen<T>` shared, and an `Arc<Vec<T>>` borrowed
    /// until [`reclaim`](super::Checkpoints::reclaim).
    pub fn new(name: impl Into<String>, data: impl Into<Data<'a, 'static>>) -> Self {
        let data = data.into();
        Self::of(name.into(), data.element(), Kind::Private, Contents::Data(data))
    }

    /// Memory to restore. If it is saved, it is copied.
    pub fn mutable<T: Element>(name: impl Into<String>, values: &'a mut [T]) -> Self {
        Self::of(name.into(), T::TYPE, Kind::Private, Contents::Mutable(bytemuck::cast_slice_mut(values)))
    }

    /// A file that this rank writes itself. Saving reads it at once, and restoring writes it.
    pub fn file(name: impl Into<String>, path: &'a (impl AsRef<Path> + ?Sized)) -> Self {
        Self::of(name.into(), ElementType::U8, Kind::File, Contents::File(path.as_ref()))
    }

    fn of(name: String, element: ElementType, kind: Kind, contents: Contents<'a>) -> Self {
        Self { description: Description { name, element, kind }, contents }
    }

    /// Says what type of values the bytes are.
    #[must_use]
    pub fn element(mut self, element: ElementType) -> Self {
        self.description.element = element;
        self
    }

    /// Makes it this rank's part of a global array, which restores onto any other decomposition.
    /// All ranks name the array, also those that hold nothing of it.
    #[must_use]
    pub fn layout(mut self, layout: Layout) -> Self {
        self.description.kind = Kind::Array(layout);
        self
    }

    /// Says that all ranks have the same. Rank 0's is saved, and restores onto any number of ranks.
    #[must_use]
    pub fn replicated(mut self) -> Self {
        self.description.kind = Kind::Replicated;
        self
    }
}

/// What a restore would bring to this rank.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    /// The checkpoint's step.
    pub step: u64,
    /// How many ranks have saved it.
    pub ranks: usize,
    /// The arrays and replicated regions, and then this rank's own if the number of ranks is the same.
    pub regions: Vec<SavedRegion>,
}

/// One region of a checkpoint.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SavedRegion {
    /// Its name.
    pub name: String,
    /// The type of its values.
    pub element: ElementType,
    /// Its size. For an array, that of the whole.
    pub bytes: usize,
    /// The global shape, if it is an array.
    pub shape: Option<Vec<usize>>,
}

impl Saved {
    /// The region of this name.
    pub fn region(&self, name: &str) -> Option<&SavedRegion> {
        self.regions.iter().find(|region| region.name == name)
    }
}
