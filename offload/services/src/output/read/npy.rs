//! Reads NumPy's files, in either order of axes and of bytes.

use std::fs;
use std::io::{BufReader, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;

use fatnode_offload_core::AnyResult;
use npyz::{DType, Endianness, NpyHeader};

use super::{Found, Stored, scatter};
use crate::array::{ElementType, Layout, Order};
use crate::output::tiling::Tiling;

/// Runs of this size are worth a read of their own. Shorter ones are picked from windows.
const LONG_RUN: usize = 4 << 10;
const WINDOW: usize = 256 << 10;

pub struct File {
    file: fs::File,
    found: Found,
    order: Order,
    start: u64,
    is_swapped: bool,
}

impl File {
    pub fn open(path: &Path) -> AnyResult<Self> {
        let mut reader = BufReader::new(fs::File::open(path)?);
        let header = NpyHeader::from_reader(&mut reader)?;
        let unknown = || format!("its elements are {}, not plain numbers", header.dtype().descr());
        let DType::Plain(kind) = header.dtype() else { return Err(unknown().into()) };
        let letter = kind.type_char().to_str().parse()?;
        let element = ElementType::of(letter, kind.size_field() as usize).ok_or_else(unknown)?;
        let (shape, start): (Vec<_>, _) =
            (header.shape().iter().map(|&length| length as usize).collect(), reader.stream_position()?);
        let bytes = shape.iter().fold(element.size(), |bytes, &length| bytes.saturating_mul(length));
        if reader.get_ref().metadata()?.len() < start.saturating_add(bytes as u64) {
            return Err("it is cut short".into());
        }
        Ok(Self {
            file: reader.into_inner(),
            found: Found { element, shape },
            order: if header.order() == npyz::Order::Fortran { Order::Fortran } else { Order::C },
            start,
            is_swapped: ![Endianness::of_machine(), Endianness::Irrelevant].contains(&kind.endianness()),
        })
    }
}

impl Stored for File {
    fn found(&self, _: Order) -> Found {
        self.found.clone()
    }

    fn read(&self, layout: &Layout, into: &mut [u8]) -> AnyResult<()> {
        let (element, size) = (self.found.element, self.found.element.size());
        let fetch = |first: usize, values: &mut [u8]| -> AnyResult<()> {
            self.file.read_exact_at(values, self.start + (first * size) as u64)?;
            if self.is_swapped {
                values.chunks_exact_mut(element.component().size()).for_each(<[u8]>::reverse);
            }
            Ok(())
        };
        let (long, short): (Vec<_>, Vec<_>) =
            layout.pieces(self.order).into_iter().partition(|piece| piece.mean_run() * size >= LONG_RUN);
        let mut runs = Vec::new();
        long.iter().for_each(|piece| piece.runs(0..usize::MAX, |run| runs.push(run)));
        runs.into_iter().try_for_each(|run| fetch(run.global, &mut into[run.local * size..][..run.len * size]))?;
        let tiling = Tiling::after(0, layout.elements(), WINDOW / size);
        scatter(&short, (tiling, size), into, |range, values| fetch(range.start, values))
    }
}
