//! The bulk data of a call, and the ways to hand it over.

use std::any::Any;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

use crate::pool::{Buffer, Frozen, Lease};
use crate::wire::Extent;

/// One piece of bulk data. It uses memory for `'now` while the call starts, and for `'call` until
/// the call completes.
///
/// A handler numbers its [inputs](crate::server::Call::input) and its
/// [outputs](crate::server::Call::output) separately, each from 0 in the client's order.
pub struct Segment<'now, 'call> {
    pub(super) source: Source<'now>,
    pub(super) element_size: usize,
    pub(super) flags: u32,
    lent: PhantomData<&'call ()>,
}

pub(super) enum Source<'now> {
    Shared(Arc<Lease>),
    Copied(&'now [u8]),
    /// The program's own memory, and whatever keeps it alive.
    Lent(NonNull<[u8]>, Option<Box<dyn Any>>),
    Given(Lease),
}

const BOTH_WAYS: u32 = Extent::TO_SERVER | Extent::TO_CLIENT;

impl<'now, 'call> Segment<'now, 'call> {
    fn new<T>(source: Source<'now>, flags: u32) -> Self {
        Self { source, element_size: size_of::<T>(), flags, lent: PhantomData }
    }

    /// An input that is in the pool already, and costs nothing to hand over.
    pub fn share<T: Pod>(data: &Frozen<T>) -> Self {
        Self::new::<T>(Source::Shared(data.lease.clone()), Extent::TO_SERVER)
    }

    /// An input that is copied to the pool. The program may change it as soon as the call has started.
    pub fn copy<T: Pod>(data: &'now [T]) -> Self {
        Self::new::<T>(Source::Copied(bytemuck::cast_slice(data)), Extent::TO_SERVER)
    }

    /// An input that the server fetches from where it is. Start the call in a [`Scope`](super::Scope).
    pub fn borrow<T: Pod>(data: &'call [T]) -> Self {
        Self::new::<T>(Source::Lent(bytemuck::cast_slice(data).into(), None), Extent::TO_SERVER)
    }

    /// Like [`borrow`](Self::borrow), but needs no scope: the call keeps the `Arc` until it completes.
    pub fn borrow_arc<T: Pod>(data: Arc<Vec<T>>) -> Self {
        Self::new::<T>(Source::Lent(bytemuck::cast_slice(&data).into(), Some(Box::new(data))), Extent::TO_SERVER)
    }

    /// An output that the handler writes, and [`wait_with_outputs`](super::Request::wait_with_outputs) returns.
    pub fn fill<T: Pod>(buffer: Buffer<T>) -> Self {
        Self::new::<T>(Source::Given(buffer.into_lease()), Extent::TO_CLIENT)
    }

    /// Like [`fill`](Self::fill), but the handler also sees the present contents.
    pub fn update<T: Pod>(buffer: Buffer<T>) -> Self {
        Self { flags: BOTH_WAYS, ..Self::fill(buffer) }
    }

    /// An output in the program's own memory. Start the call in a [`Scope`](super::Scope).
    pub fn fill_slice<T: Pod>(data: &'call mut [T]) -> Self {
        Self::new::<T>(Source::Lent(bytemuck::cast_slice_mut(data).into(), None), Extent::TO_CLIENT)
    }

    /// Like [`fill_slice`](Self::fill_slice), but the handler also sees the present contents.
    pub fn update_slice<T: Pod>(data: &'call mut [T]) -> Self {
        Self { flags: BOTH_WAYS, ..Self::fill_slice(data) }
    }
}

impl<T: Pod> From<&Frozen<T>> for Segment<'_, '_> {
    fn from(data: &Frozen<T>) -> Self {
        Self::share(data)
    }
}

impl<'now, T: Pod> From<&'now [T]> for Segment<'now, '_> {
    fn from(data: &'now [T]) -> Self {
        Self::copy(data)
    }
}

impl<'now, T: Pod> From<&'now Vec<T>> for Segment<'now, '_> {
    fn from(data: &'now Vec<T>) -> Self {
        Self::copy(data)
    }
}

/// All the bulk data of a call: `()`, a [`Segment`], or an array or vector of them.
///
/// A `&Frozen<T>` alone is shared, and a `&[T]` or `&Vec<T>` alone is copied.
pub trait Payload<'now, 'call> {
    /// The segments, in order.
    fn into_segments(self) -> impl ExactSizeIterator<Item = Segment<'now, 'call>>;
}

impl<'now, 'call> Payload<'now, 'call> for () {
    fn into_segments(self) -> impl ExactSizeIterator<Item = Segment<'now, 'call>> {
        std::iter::empty()
    }
}

impl<'now, 'call, S: Into<Segment<'now, 'call>>> Payload<'now, 'call> for S {
    fn into_segments(self) -> impl ExactSizeIterator<Item = Segment<'now, 'call>> {
        std::iter::once(self.into())
    }
}

impl<'now, 'call, const N: usize> Payload<'now, 'call> for [Segment<'now, 'call>; N] {
    fn into_segments(self) -> impl ExactSizeIterator<Item = Segment<'now, 'call>> {
        self.into_iter()
    }
}

impl<'now, 'call> Payload<'now, 'call> for Vec<Segment<'now, 'call>> {
    fn into_segments(self) -> impl ExactSizeIterator<Item = Segment<'now, 'call>> {
        self.into_iter()
    }
}
