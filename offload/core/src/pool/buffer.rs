//! Typed pool memory in the program's hands: writable, or frozen and shareable.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use bytemuck::Pod;

use super::{Held, Lease};

/// A slice in memory that the servers of this node can already see.
///
/// A new buffer holds whatever the memory held before. Dropping it returns it to the pool.
pub struct Buffer<T> {
    lease: Lease,
    held: Held,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn new(lease: Lease, held: Held) -> Self {
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= super::ALIGNMENT as usize) };
        Self { lease, held, element: PhantomData }
    }

    /// Makes the buffer read-only, so that calls can share it without a copy.
    pub fn freeze(self) -> Frozen<T> {
        Frozen { lease: Arc::new(self.lease), _held: Arc::new(self.held), element: PhantomData }
    }

    pub(crate) fn into_lease(self) -> Lease {
        self.lease
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.lease)
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.lease)
    }
}

/// A read-only [`Buffer`]. It returns to the pool when its clones and its calls are all gone.
#[derive(Clone)]
pub struct Frozen<T> {
    pub(crate) lease: Arc<Lease>,
    _held: Arc<Held>,
    element: PhantomData<T>,
}

impl<T: Pod> Deref for Frozen<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.lease)
    }
}
