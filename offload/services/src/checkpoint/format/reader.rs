//! Reads regions back, and hands out no byte that has not passed its checksum.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};

use super::{Block, Entry, Index, Location, hash, record, transpose};
use crate::checkpoint::fault::{Fault, Result};

/// One file, or a differential chain of them.
pub struct Reader {
    files: Vec<(File, PathBuf)>,
    block_bytes: usize,
    /// Those of the last file.
    pub entries: Vec<Entry>,
    /// For each entry, the latest version of each block.
    blocks: Vec<Vec<Option<Stored>>>,
}

#[derive(Clone, Copy)]
struct Stored {
    file: usize,
    offset: u64,
    block: Block,
}

impl Reader {
    /// Reads only the indexes. The oldest file comes first.
    pub fn open(chain: &[Location]) -> Result<Self> {
        let mut reader = Self { files: Vec::new(), block_bytes: 0, entries: Vec::new(), blocks: Vec::new() };
        chain.iter().try_for_each(|location| reader.overlay(location))?;
        Ok(reader)
    }

    fn overlay(&mut self, location: &Location) -> Result<()> {
        let (file, index, data_bytes) = record::open::<Index>(location)?;
        let _ = posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_SEQUENTIAL);
        let key = |entry: &Entry| (entry.rank, entry.description.name.clone());
        let mut earlier: HashMap<_, _> = self.entries.drain(..).map(|e| key(&e)).zip(self.blocks.drain(..)).collect();
        let misfit = || Fault::damaged(&location.path, "does not fit its index");
        let mut offset = 0;
        for (entry, changed) in index.entries {
            let mut blocks = earlier.remove(&key(&entry)).unwrap_or_default();
            blocks.resize(entry.bytes.div_ceil(index.block_bytes), None);
            for block in changed {
                *blocks.get_mut(block.number).ok_or_else(misfit)? =
                    Some(Stored { file: self.files.len(), offset, block });
                offset += block.stored_bytes as u64;
            }
            self.entries.push(entry);
            self.blocks.push(blocks);
        }
        self.block_bytes = index.block_bytes;
        self.files.push((file, location.path.clone()));
        if offset == data_bytes { Ok(()) } else { Err(misfit()) }
    }

    /// Checks every byte of one file.
    pub fn verify(location: &Location) -> Result<()> {
        let reader = Self::open(std::slice::from_ref(location))?;
        let mut bytes = vec![0; reader.block_bytes];
        let mut blocks = reader.blocks.iter().flatten().flatten();
        blocks.try_for_each(|stored| reader.load(stored, &mut bytes[..stored.block.stored_bytes]))
    }

    fn load(&self, stored: &Stored, into: &mut [u8]) -> Result<()> {
        let (file, path) = &self.files[stored.file];
        file.read_exact_at(into, stored.offset).map_err(Fault::reading(path))?;
        if hash(into) != stored.block.hash {
            return Err(Fault::damaged(path, format_args!("fails its checksum from byte {}", stored.offset)));
        }
        Ok(())
    }

    fn read_block(&self, entry: usize, number: usize, into: &mut [u8]) -> Result<()> {
        let senseless = || Fault::damaged(&self.files[self.files.len() - 1].1, "does not fit those before it");
        let stored = self.blocks[entry][number].filter(|stored| stored.block.stored_bytes <= into.len());
        let stored = stored.ok_or_else(senseless)?;
        self.load(&stored, &mut into[..stored.block.stored_bytes])?;
        if stored.block.stored_bytes < into.len() {
            let shuffled = lz4_flex::block::decompress(&into[..stored.block.stored_bytes], into.len()).ok();
            let shuffled = shuffled.filter(|shuffled| shuffled.len() == into.len()).ok_or_else(senseless)?;
            let width = self.entries[entry].description.element.size();
            let whole = into.len() / width * width;
            transpose(&shuffled[..whole], whole / width, &mut into[..whole]);
            into[whole..].copy_from_slice(&shuffled[whole..]);
        }
        Ok(())
    }

    pub fn cursor(&self, entry: usize) -> Cursor<'_> {
        Cursor { reader: self, entry, cached: None, cache: Vec::new() }
    }
}

/// Reads anywhere in one entry. It remembers the last block of which it needed only some.
pub struct Cursor<'a> {
    reader: &'a Reader,
    entry: usize,
    cached: Option<usize>,
    cache: Vec<u8>,
}

impl Cursor<'_> {
    pub fn read(&mut self, mut offset: usize, mut into: &mut [u8]) -> Result<()> {
        while !into.is_empty() {
            let number = offset / self.reader.block_bytes;
            let block = self.extent(number);
            let part = into.split_off_mut(..into.len().min(block.end - offset)).expect("it is no longer");
            assert!(!part.is_empty(), "a read goes beyond its entry");
            if part.len() == block.len() {
                self.reader.read_block(self.entry, number, part)?;
            } else {
                if self.cached.take() != Some(number) {
                    self.cache.resize(block.len(), 0);
                    self.reader.read_block(self.entry, number, &mut self.cache)?;
                }
                self.cached = Some(number);
                part.copy_from_slice(&self.cache[offset - block.start..][..part.len()]);
            }
            offset += part.len();
        }
        Ok(())
    }

    fn extent(&self, number: usize) -> Range<usize> {
        let start = number * self.reader.block_bytes;
        start..self.reader.entries[self.entry].bytes.min(start + self.reader.block_bytes)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::{Description, Encoding, Kind, Writer};
    use super::*;
    use crate::array::ElementType;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, cases: 48, ..ProptestConfig::default() })]

        #[test]
        fn a_chain_reads_as_its_last_version_through_changes_of_size_and_type(
            versions in vec((0..40_000usize, 0..40_000usize, any::<u8>(), 0..ElementType::ALL.len()), 1..5),
            compress: bool,
            cut in 0..40_000usize,
        ) {
            let directory = tempfile::tempdir().unwrap();
            let (mut chain, mut earlier, mut contents) = (Vec::new(), Default::default(), Vec::new());
            for (len, at, value, element) in versions {
                contents.extend((contents.len()..len).map(|i| (i / 7) as u8));
                contents.truncate(len);
                contents.iter_mut().skip(at).take(100).for_each(|byte| *byte = value);
                let name = chain.len().to_string();
                chain.push(Location { path: directory.path().join(&name), name });
                let mut writer = Writer::create(&chain[chain.len() - 1], Encoding { compress, earlier: Some(earlier) })?;
                let description = Description { name: "a".into(), element: ElementType::ALL[element], kind: Kind::Private };
                writer.begin(Entry { rank: 0, description, bytes: len });
                writer.append(&contents)?;
                earlier = writer.publish()?.1;

                let (reader, mut found) = (Reader::open(&chain)?, vec![0; len]);
                let (head, tail) = found.split_at_mut(cut.min(len));
                let mut cursor = reader.cursor(0);
                cursor.read(head.len(), tail).and(cursor.read(0, head))?;
                prop_assert!(found == contents);
                chain.iter().try_for_each(Reader::verify)?;
            }
        }
    }
}
