//! The program's values on their way to a service.

use std::sync::Arc;

use fatnode_offload_core::Result;
use fatnode_offload_core::client::{Caller, Segment};
use fatnode_offload_core::pool::Frozen;
use fatnode_offload_core::server::Call;
use serde::{Deserialize, Serialize};

use crate::array::{Element, ElementType};

/// Copies up to this size travel together.
const SMALL: usize = 16 << 10;
/// They move on to the pool in portions that stay in the cache.
const BUNDLE: usize = 128 << 10;
/// Suits every element type.
const ALIGNMENT: usize = 16;

/// Values, and the way to hand them over. As with a [`Segment`], it uses memory for `'now` while it
/// is handed over and for `'call` until the server is done.
///
/// A `&Frozen<T>` is shared, a `&[T]` or `&Vec<T>` copied, and an `Arc<Vec<T>>` borrowed. Bytes match any type.
pub struct Data<'now, 'call> {
    source: Source<'now, 'call>,
    element: ElementType,
    bytes: usize,
}

enum Source<'now, 'call> {
    Copied(&'now [u8]),
    Shared(Segment<'static, 'call>),
    Borrowed(Segment<'static, 'call>),
}

impl<'now, 'call> Data<'now, 'call> {
    /// Values that are in the pool already, and cost nothing to hand over.
    pub fn share<T: Element>(values: &Frozen<T>) -> Self {
        Self::new::<T>(values.len(), Source::Shared(Segment::share(values)))
    }

    /// Values that are copied to the pool, so that the program may change them at once.
    pub fn copy<T: Element>(values: &'now [T]) -> Self {
        Self::new::<T>(values.len(), Source::Copied(bytemuck::cast_slice(values)))
    }

    /// Values that the server fetches from where they are.
    pub fn borrow<T: Element>(values: &'call [T]) -> Self {
        Self::new::<T>(values.len(), Source::Borrowed(Segment::borrow(values)))
    }

    /// Like [`borrow`](Self::borrow), but needs no scope.
    pub fn borrow_arc<T: Element>(values: Arc<Vec<T>>) -> Self {
        Self::new::<T>(values.len(), Source::Borrowed(Segment::borrow_arc(values)))
    }

    fn new<T: Element>(len: usize, source: Source<'now, 'call>) -> Self {
        Self { source, element: T::TYPE, bytes: len * size_of::<T>() }
    }

    /// The type of the values.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// Whether the program must leave them alone until the server is done.
    pub fn is_borrowed(&self) -> bool {
        matches!(self.source, Source::Borrowed(_))
    }

    /// Their bytes, if those are to be copied.
    pub(crate) fn to_be_copied(&self) -> Option<&'now [u8]> {
        if let Source::Copied(bytes) = self.source { Some(bytes) } else { None }
    }

    /// Their size in bytes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl<T: Element> From<&Frozen<T>> for Data<'_, '_> {
    fn from(values: &Frozen<T>) -> Self {
        Self::share(values)
    }
}

impl<'now, T: Element> From<&'now [T]> for Data<'now, '_> {
    fn from(values: &'now [T]) -> Self {
        Self::copy(values)
    }
}

impl<'now, T: Element, const N: usize> From<&'now [T; N]> for Data<'now, '_> {
    fn from(values: &'now [T; N]) -> Self {
        Self::copy(values)
    }
}

impl<'now, T: Element> From<&'now Vec<T>> for Data<'now, '_> {
    fn from(values: &'now Vec<T>) -> Self {
        Self::copy(values)
    }
}

impl<T: Element> From<Arc<Vec<T>>> for Data<'_, '_> {
    fn from(values: Arc<Vec<T>>) -> Self {
        Self::borrow_arc(values)
    }
}

/// Collects the data of one call, with many small copies in few segments.
#[derive(Default)]
pub(crate) struct Parcel<'call> {
    segments: Vec<Segment<'static, 'call>>,
    bundle: Vec<u8>,
    /// The segment that the bundle will become.
    bundle_at: Option<usize>,
}

/// Data that is still to be copied, to one segment.
#[derive(Default)]
pub(crate) struct Copies<'now> {
    segment: Option<usize>,
    parts: Vec<&'now [u8]>,
    len: usize,
}

/// Where in a call's inputs one [`Data`] is.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Place {
    segment: usize,
    offset: usize,
    len: usize,
}

impl<'call> Parcel<'call> {
    /// Adds `data`. If that is to be copied, it is now.
    pub fn add(&mut self, caller: &Caller, data: Data<'_, 'call>) -> Result<Place> {
        let segment = match data.source {
            Source::Copied(bytes) if bytes.len() <= SMALL => return self.add_to_bundle(caller, bytes),
            Source::Copied(bytes) => Segment::share(&caller.copy(bytes)?),
            Source::Shared(segment) | Source::Borrowed(segment) => segment,
        };
        self.segments.push(segment);
        Ok(Place { segment: self.segments.len() - 1, offset: 0, len: data.bytes })
    }

    /// Makes `bytes` one of `copies`, without aligning it. That is quicker than adding each.
    pub fn add_later<'now>(&mut self, copies: &mut Copies<'now>, bytes: &'now [u8]) -> Place {
        let segment = *copies.segment.get_or_insert_with(|| reserve(&mut self.segments));
        copies.parts.push(bytes);
        copies.len += bytes.len();
        Place { segment, offset: copies.len - bytes.len(), len: bytes.len() }
    }

    /// Makes the `copies`, all at once.
    pub fn add_copies(&mut self, caller: &Caller, copies: Copies) -> Result<()> {
        if let Some(segment) = copies.segment {
            self.segments[segment] = Segment::share(&caller.concatenate(&copies.parts)?);
        }
        Ok(())
    }

    fn add_to_bundle(&mut self, caller: &Caller, bytes: &[u8]) -> Result<Place> {
        if self.bundle.len() + bytes.len() > BUNDLE {
            self.close_bundle(caller)?;
        }
        let segment = *self.bundle_at.get_or_insert_with(|| reserve(&mut self.segments));
        let offset = self.bundle.len();
        self.bundle.extend_from_slice(bytes);
        self.bundle.resize(self.bundle.len().next_multiple_of(ALIGNMENT), 0);
        Ok(Place { segment, offset, len: bytes.len() })
    }

    fn close_bundle(&mut self, caller: &Caller) -> Result<()> {
        if let Some(segment) = self.bundle_at {
            self.segments[segment] = Segment::share(&caller.copy(&self.bundle)?);
            self.bundle.clear();
            self.bundle_at = None;
        }
        Ok(())
    }

    /// The call's payload. The parcel is then empty, and can be used again.
    pub fn take(&mut self, caller: &Caller) -> Result<Vec<Segment<'static, 'call>>> {
        self.close_bundle(caller)?;
        Ok(std::mem::take(&mut self.segments))
    }
}

/// Adds a segment that is to be replaced, and returns its position.
fn reserve(segments: &mut Vec<Segment>) -> usize {
    segments.push(Segment::copy::<u8>(&[]));
    segments.len() - 1
}

impl Place {
    /// How many bytes are there.
    pub fn bytes(self) -> usize {
        self.len
    }

    /// The bytes, on the server.
    pub fn of(self, call: &Call) -> Result<&[u8]> {
        Ok(&call.input(self.segment)?[self.offset..][..self.len])
    }
}
