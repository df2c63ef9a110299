//! One tile, as the runs that ranks have given for it.

use std::io::IoSlice;
use std::ops::Range;

use crate::array::ElementType;
use crate::output::sink::Array;
use crate::output::variable::Combine;

/// The kernel gathers runs of this many bytes as quickly as we could.
const LONG_RUN: usize = 512;

/// A run's first element in the tile, and its length.
type Mark = [u32; 2];

pub struct Tile<'a> {
    /// The position of its array among those that are merged.
    pub number: usize,
    pub array: &'a Array<'a>,
    /// Its elements in the array's sequence.
    pub range: Range<usize>,
    /// The bytes that go with each element: none, if only positions matter.
    size: usize,
    sources: Vec<usize>,
    /// Runs from other servers, each a [`Mark`] and its values.
    packed: Vec<&'a [u8]>,
}

impl<'a> Tile<'a> {
    pub(super) fn new(number: usize, array: &'a Array<'a>, range: Range<usize>, values: bool) -> Self {
        let size = if values { array.description.element.size() } else { 0 };
        Self { number, array, range, size, sources: Vec::new(), packed: Vec::new() }
    }

    pub(super) fn add_source(&mut self, source: usize) {
        self.sources.push(source);
    }

    pub(super) fn add_packed(&mut self, packed: &'a [u8]) {
        self.packed.push(packed);
    }

    /// Values that are to be combined are combined here first, so that less travels.
    pub(super) fn pack(&self, letter: &mut Vec<u8>) {
        let mut add = |at: usize, len: usize, values: &[u8]| {
            letter.extend_from_slice(bytemuck::bytes_of::<Mark>(&[at as u32, len as u32]));
            letter.extend_from_slice(values);
        };
        let Some(combine) = self.array.description.combine else { return self.runs(add) };
        let (mut bytes, mut at) = (vec![0; self.range.len() * self.size], 0);
        for stretch in self.combine(combine, &mut bytes).chunk_by(|a, b| a == b) {
            if stretch[0] {
                add(at, stretch.len(), &bytes[at * self.size..][..stretch.len() * self.size]);
            }
            at += stretch.len();
        }
    }

    /// Calls `each` with every run's first element in the tile, its length and its values.
    fn runs(&self, mut each: impl FnMut(usize, usize, &'a [u8])) {
        for (piece, values) in self.sources.iter().map(|&source| self.array.sources[source]) {
            piece.runs(self.range.clone(), |run| {
                each(run.global - self.range.start, run.len, &values[run.local * self.size..][..run.len * self.size]);
            });
        }
        for mut packed in self.packed.iter().copied() {
            while let Some(mark) = packed.split_off(..size_of::<Mark>()) {
                let [at, len] = bytemuck::pod_read_unaligned::<Mark>(mark).map(|value| value as usize);
                each(at, len, packed.split_off(..len * self.size).expect("a whole run"));
            }
        }
    }

    /// Whether no rank has anything in it.
    pub fn is_gap(&self) -> bool {
        self.sources.is_empty() && self.packed.is_empty()
    }

    /// How many elements the ranks give, or the position in the array of one that is given twice.
    pub fn census(&self) -> Result<usize, usize> {
        let mut runs = Vec::new();
        self.runs(|at, len, _| runs.push((at, len)));
        runs.sort_unstable();
        match runs.windows(2).find(|pair| pair[0].0 + pair[0].1 > pair[1].0) {
            Some(pair) => Err(self.range.start + pair[1].0),
            None => Ok(runs.iter().map(|(_, len)| len).sum()),
        }
    }

    /// The tile's bytes, padded to `len` elements. They stay where they are if they can.
    pub fn slices<'s>(&'s self, len: usize, scratch: &'s mut Vec<u8>) -> Vec<IoSlice<'s>> {
        let is_long = |&source: &usize| self.array.sources[source].0.mean_run() * self.size >= LONG_RUN;
        if !self.array.is_covered || !self.packed.is_empty() || !self.sources.iter().all(is_long) {
            return vec![IoSlice::new(self.assemble(len, scratch))];
        }
        let mut runs = Vec::new();
        self.runs(|at, _, values| runs.push((at, values)));
        runs.sort_by_key(|(at, _)| *at);
        let padding = room(scratch, (len - self.range.len()) * self.size);
        self.fill(padding);
        runs.into_iter().map(|(_, values)| values).chain([&*padding]).map(IoSlice::new).collect()
    }

    /// The same, always in `scratch`.
    pub fn assemble<'s>(&self, len: usize, scratch: &'s mut Vec<u8>) -> &'s [u8] {
        let (size, bytes) = (self.size, room(scratch, len * self.size));
        self.fill(&mut bytes[if self.array.is_covered { self.range.len() * size } else { 0 }..]);
        match self.array.description.combine {
            Some(combine) => drop(self.combine(combine, bytes)),
            None => self.runs(|at, _, values| place(&mut bytes[at * size..][..values.len()], values)),
        }
        bytes
    }

    /// Returns which elements of `bytes` have got a value.
    fn combine(&self, combine: Combine, bytes: &mut [u8]) -> Vec<bool> {
        let mut given = vec![false; self.range.len()];
        let fold = folder(self.array.description.element.component(), combine);
        self.runs(|at, len, values| {
            let (into, given) = (&mut bytes[at * self.size..][..values.len()], &mut given[at..][..len]);
            let mut start = 0;
            for stretch in given.chunk_by(|a, b| a == b) {
                let part = start..start + stretch.len() * self.size;
                let (into, values) = (&mut into[part.clone()], &values[part.clone()]);
                if stretch[0] {
                    fold(into, values)
                } else {
                    place(into, values)
                }
                start = part.end;
            }
            given.fill(true);
        });
        given
    }

    fn fill(&self, bytes: &mut [u8]) {
        if !bytes.is_empty() {
            let pattern = self.array.description.fill_bytes().repeat(256);
            bytes.chunks_mut(pattern.len()).for_each(|part| part.copy_from_slice(&pattern[..part.len()]));
        }
    }
}

fn room(scratch: &mut Vec<u8>, len: usize) -> &mut [u8] {
    scratch.resize(scratch.len().max(len), 0);
    &mut scratch[..len]
}

/// A mesh's runs are often single numbers, which are not worth a call to `memcpy`.
#[inline]
fn place(into: &mut [u8], values: &[u8]) {
    match values.len() {
        4 => into[..4].copy_from_slice(&values[..4]),
        8 => into[..8].copy_from_slice(&values[..8]),
        _ => into.copy_from_slice(values),
    }
}

/// A function that combines numbers of type `component` into others. A NaN wins, so that it is seen.
fn folder(component: ElementType, combine: Combine) -> impl Fn(&mut [u8], &[u8]) {
    macro_rules! fold {
        ($type:ty, $add:path) => {
            |combine, into: &mut [u8], values: &[u8]| {
                for (into, value) in into.as_chunks_mut().0.iter_mut().zip(values.as_chunks().0) {
                    let (old, new) = (<$type>::from_ne_bytes(*into), <$type>::from_ne_bytes(*value));
                    *into = match (combine, new.partial_cmp(&old)) {
                        (Combine::Sum, _) | (_, None) => $add(old, new),
                        (Combine::Min, _) => old.min(new),
                        (Combine::Max, _) => old.max(new),
                    }
                    .to_ne_bytes();
                }
            }
        };
    }
    let fold: fn(Combine, &mut [u8], &[u8]) = match component {
        ElementType::I8 => fold!(i8, i8::wrapping_add),
        ElementType::I16 => fold!(i16, i16::wrapping_add),
        ElementType::I32 => fold!(i32, i32::wrapping_add),
        ElementType::I64 => fold!(i64, i64::wrapping_add),
        ElementType::U8 => fold!(u8, u8::wrapping_add),
        ElementType::U16 => fold!(u16, u16::wrapping_add),
        ElementType::U32 => fold!(u32, u32::wrapping_add),
        ElementType::U64 => fold!(u64, u64::wrapping_add),
        ElementType::F32 | ElementType::C64 => fold!(f32, std::ops::Add::add),
        ElementType::F64 | ElementType::C128 => fold!(f64, std::ops::Add::add),
    };
    move |into, values| fold(combine, into, values)
}
