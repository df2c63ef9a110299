//! Arrays whose elements need not be next to each other.

use std::ffi::c_void;

use fatnode::{Buffer, Client};

use crate::array::{Shape, fatnode_array};
use crate::pointers::{list_mut, null};
use crate::status::{Result, misuse};

/// Some of the program's memory, as equal runs of bytes.
#[derive(Clone)]
pub(crate) struct Section {
    start: *mut u8,
    size: usize,
    pub shape: Option<Shape>,
    run: usize,
    /// The extent and stride of each axis beyond a run, fastest first.
    outer: Vec<(usize, isize)>,
}

impl Section {
    /// `size` bytes, or the `array` if there is one.
    ///
    /// # Safety
    /// The memory is there for as long as the section, or any slice of it, is used.
    pub unsafe fn new(start: *mut c_void, size: usize, array: Option<&fatnode_array>) -> Result<Self> {
        let mut section = Self { start: start.cast(), size, shape: None, run: size, outer: Vec::new() };
        if let Some(&fatnode_array { element, rank, element_size, ref extent, ref stride }) = array {
            let extents = extent.get(..rank as usize);
            let extents = extents.ok_or_else(|| misuse(format!("an array has 0 to 15 axes, not {rank}")))?;
            section.size = extents.iter().fold(element_size, |size, &extent| size.saturating_mul(extent));
            section.shape = Some(Shape { element, element_size, extents: extents.to_vec() });
            section.run = element_size.min(section.size);
            for (&extent, &stride) in extents.iter().zip(stride).filter(|(extent, _)| **extent > 1 && section.size > 0)
            {
                if section.outer.is_empty() && stride == section.run as isize {
                    section.run = section.run.saturating_mul(extent);
                } else {
                    section.outer.push((extent, stride));
                }
            }
        }
        match section.size {
            1.. if start.is_null() => Err(null("data")),
            size if size > isize::MAX as usize => {
                Err(misuse(format!("the data has {size} bytes, which no memory has")))
            }
            _ => Ok(section),
        }
    }

    /// All of it, if it has no gaps.
    pub fn whole<'a>(&self) -> Option<&'a mut [u8]> {
        // SAFETY: promised to `new`.
        self.outer.is_empty().then(|| unsafe { list_mut(self.start, self.size, "data").ok() })?
    }

    /// Its elements, next to each other in the pool.
    pub fn pack(&self, client: &Client) -> Result<Buffer<u8>> {
        let mut buffer = client.buffer(self.size)?;
        self.pair_with(&mut buffer, |own, packed| packed.copy_from_slice(own));
        Ok(buffer)
    }

    /// Its elements, next to each other. They are a copy only if it has gaps.
    pub fn open(&self) -> Opened {
        let mut copy = vec![0; if self.outer.is_empty() { 0 } else { self.size }];
        if !copy.is_empty() {
            self.pair_with(&mut copy, |own, packed| packed.copy_from_slice(own));
        }
        Opened { section: self.clone(), copy }
    }

    /// Undoes [`pack`](Self::pack).
    pub fn unpack(&self, packed: &mut [u8]) {
        self.pair_with(packed, |own, packed| own.copy_from_slice(packed));
    }

    fn pair_with(&self, packed: &mut [u8], each: impl Fn(&mut [u8], &mut [u8]) + Copy) {
        // With a constant length, single elements move without a call of `memcpy`.
        match self.run {
            0 => {}
            4 => visit(self.start, &self.outer, packed, move |own, packed| each(&mut own[..4], &mut packed[..4])),
            8 => visit(self.start, &self.outer, packed, move |own, packed| each(&mut own[..8], &mut packed[..8])),
            _ => visit(self.start, &self.outer, packed, each),
        }
    }
}

pub(crate) struct Opened {
    section: Section,
    pub copy: Vec<u8>,
}

impl Opened {
    pub fn bytes(&mut self) -> &mut [u8] {
        self.section.whole().unwrap_or(&mut self.copy)
    }

    /// Puts changes to a copy in place.
    pub fn keep(mut self) {
        if !self.copy.is_empty() {
            self.section.unpack(&mut self.copy);
        }
    }
}

fn visit(start: *mut u8, axes: &[(usize, isize)], packed: &mut [u8], each: impl Fn(&mut [u8], &mut [u8]) + Copy) {
    let (&(extent, stride), inner) = axes.split_last().unwrap_or((&(1, 0), &[]));
    for (index, packed) in packed.chunks_exact_mut(packed.len() / extent).enumerate() {
        let start = start.wrapping_offset(index as isize * stride);
        if inner.is_empty() {
            // SAFETY: this is one run of the section, which was promised to `Section::new`.
            each(unsafe { std::slice::from_raw_parts_mut(start, packed.len()) }, packed);
        } else {
            visit(start, inner, packed, each);
        }
    }
}
