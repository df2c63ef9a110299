//! Reads regions back, and hands out no byte that has not passed its checksum.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, IoSliceMut};
use std::ops::Range;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use serde::{Deserialize, Serialize};

use super::{BLOCK, Block, Entry, Index, Location, hash, record, transpose};
use crate::checkpoint::fault::{Fault, Result};

/// The most blocks for one system call.
const RUN: usize = 64;
/// An excerpt of more would not fit a reply.
const MOST_BLOCKS_IN_EXCERPT: usize = 1 << 22;

/// One file, or a differential chain of them.
#[derive(Default)]
pub struct Reader {
    files: Vec<(File, PathBuf)>,
    block_bytes: usize,
    /// Those of the last file.
    pub entries: Vec<Entry>,
    /// For each entry.
    contents: Vec<Contents>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Contents {
    bytes: usize,
    /// The size of an element.
    width: usize,
    /// The latest version of each.
    blocks: Vec<Option<Stored>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Stored {
    file: usize,
    offset: u64,
    block: Block,
}

/// All that another process needs to read some entries.
#[derive(Serialize, Deserialize)]
pub struct Excerpt {
    paths: Vec<PathBuf>,
    block_bytes: usize,
    contents: Vec<Contents>,
}

impl Excerpt {
    /// Fills `places`, which have the sizes of the entries.
    pub fn read<'a>(self, places: impl Iterator<Item = &'a mut [u8]>) -> Result<()> {
        let open = |path: PathBuf| Ok((in_sequence(File::open(&path).map_err(Fault::reading(&path))?), path));
        let files = self.paths.into_iter().map(open).collect::<Result<_>>()?;
        let reader = Reader { files, block_bytes: self.block_bytes, entries: Vec::new(), contents: self.contents };
        reader.read_blocks(places.enumerate().flat_map(|(entry, place)| reader.blocks_of(entry, 0, place)))
    }
}

fn in_sequence(file: File) -> File {
    let _ = posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_SEQUENTIAL);
    file
}

/// An entry, the number of one of its blocks, and room for just that.
type Wanted<'a> = (usize, usize, &'a mut [u8]);

impl Reader {
    /// Reads only the indexes. The oldest file comes first.
    pub fn open(chain: &[Location]) -> Result<Self> {
        let mut reader = Self::default();
        chain.iter().try_for_each(|location| reader.overlay(location))?;
        Ok(reader)
    }

    fn overlay(&mut self, location: &Location) -> Result<()> {
        let (file, index) = Index::open(location)?;
        let misfit = || Fault::damaged(&location.path, "does not fit those before it");
        if self.block_bytes != 0 && self.block_bytes != index.block_bytes {
            return Err(misfit());
        }
        let before = std::mem::take(&mut self.entries);
        let mut earlier: HashMap<_, _> = before.iter().map(Entry::key).zip(self.contents.drain(..)).collect();
        let mut offset = 0;
        for (entry, changed) in &index.entries {
            let mut blocks = earlier.remove(&entry.key()).map(|contents| contents.blocks).unwrap_or_default();
            let count = entry.bytes.div_ceil(index.block_bytes);
            if count > blocks.len() + changed.len() {
                return Err(misfit());
            }
            blocks.resize(count, None);
            for &block in changed {
                blocks[block.number] = Some(Stored { file: self.files.len(), offset, block });
                offset += block.stored_bytes as u64;
            }
            self.contents.push(Contents { bytes: entry.bytes, width: entry.description.element.size(), blocks });
        }
        self.entries.extend(index.entries.into_iter().map(|(entry, _)| entry));
        self.block_bytes = index.block_bytes;
        self.files.push((in_sequence(file), location.path.clone()));
        Ok(())
    }

    /// Checks the index of one file.
    pub fn glance(location: &Location) -> Result<()> {
        record::open_sealed(location).map(drop)
    }

    /// Checks every byte of one file.
    pub fn verify(location: &Location) -> Result<()> {
        let (file, index) = Index::open(location)?;
        let reader = Self { files: vec![(in_sequence(file), location.path.clone())], ..Self::default() };
        let (mut bytes, mut end) = (vec![0; index.block_bytes], 0);
        index.blocks().try_for_each(|&block| {
            let offset = end;
            end += block.stored_bytes as u64;
            reader.load(&mut [(Stored { file: 0, offset, block }, &mut bytes[..block.stored_bytes])])
        })
    }

    /// `None` if these `entries` are too large for one.
    pub fn excerpt(&self, entries: impl Iterator<Item = usize> + Clone) -> Option<Excerpt> {
        let contents = entries.map(|entry| &self.contents[entry]);
        (contents.clone().map(|contents| contents.blocks.len()).sum::<usize>() <= MOST_BLOCKS_IN_EXCERPT).then(|| {
            let paths = self.files.iter().map(|(_, path)| path.clone()).collect();
            Excerpt { paths, block_bytes: self.block_bytes, contents: contents.cloned().collect() }
        })
    }

    /// Reads and checks blocks that follow each other in one file, as they are stored.
    fn load(&self, run: &mut [(Stored, &mut [u8])]) -> Result<()> {
        let Some(&(first, _)) = run.first() else { return Ok(()) };
        let (file, path) = &self.files[first.file];
        let mut slices: Vec<_> = run.iter_mut().map(|(_, into)| IoSliceMut::new(into)).collect();
        read_at(file, first.offset, &mut slices).map_err(Fault::reading(path))?;
        match run.iter().find(|(stored, bytes)| hash(bytes) != stored.block.hash) {
            Some((bad, _)) => Err(Fault::damaged(path, format_args!("fails its checksum from byte {}", bad.offset))),
            None => Ok(()),
        }
    }

    /// Cuts `into` into the blocks of `entry` from the `first` on.
    fn blocks_of<'a>(
        &self,
        entry: usize,
        first: usize,
        into: &'a mut [u8],
    ) -> impl Iterator<Item = Wanted<'a>> + use<'a> {
        (first..).zip(into.chunks_mut(self.block_bytes)).map(move |(number, into)| (entry, number, into))
    }

    fn read_blocks<'a>(&self, blocks: impl Iterator<Item = Wanted<'a>>) -> Result<()> {
        let mut run: Vec<(Stored, &mut [u8])> = Vec::new();
        for (entry, number, into) in blocks {
            let stored = self.contents[entry].blocks[number].filter(|stored| stored.block.stored_bytes <= into.len());
            let stored = stored.ok_or_else(|| self.misfit())?;
            if stored.block.stored_bytes < into.len() {
                self.load(&mut [(stored, &mut into[..stored.block.stored_bytes])])?;
                expand(stored.block.stored_bytes, self.contents[entry].width, into).ok_or_else(|| self.misfit())?;
                continue;
            }
            let goes_on = run.first().zip(run.last()).is_some_and(|((first, _), (last, bytes))| {
                (stored.file, stored.offset) == (last.file, last.offset + bytes.len() as u64)
                    && stored.offset - first.offset < BLOCK as u64
            });
            if !goes_on || run.len() == RUN {
                self.load(&mut run)?;
                run.clear();
            }
            run.push((stored, into));
        }
        self.load(&mut run)
    }

    fn misfit(&self) -> Fault {
        Fault::damaged(&self.files[self.files.len() - 1].1, "does not fit the files that go with it")
    }

    pub fn cursor(&self, entry: usize) -> Cursor<'_> {
        Cursor { reader: self, entry, cached: None, cache: Vec::new() }
    }
}

/// Undoes the compression of a block whose first `stored_bytes` are there.
fn expand(stored_bytes: usize, width: usize, block: &mut [u8]) -> Option<()> {
    let shuffled = lz4_flex::block::decompress(&block[..stored_bytes], block.len()).ok();
    let (shuffled, whole) = (shuffled.filter(|it| it.len() == block.len())?, block.len() / width * width);
    transpose(&shuffled[..whole], whole / width, &mut block[..whole]);
    block[whole..].copy_from_slice(&shuffled[whole..]);
    Some(())
}

fn read_at(file: &File, mut offset: u64, mut slices: &mut [IoSliceMut]) -> io::Result<()> {
    while !slices.is_empty() {
        match nix::sys::uio::preadv(file, slices, offset as i64) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(read) => {
                offset += read as u64;
                IoSliceMut::advance_slices(&mut slices, read);
            }
            Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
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
        if self.reader.contents.get(self.entry).is_none_or(|contents| offset + into.len() > contents.bytes) {
            return Err(self.reader.misfit());
        }
        while !into.is_empty() {
            let number = offset / self.reader.block_bytes;
            let block = self.extent(number);
            let (size, left) = (self.reader.block_bytes, self.reader.contents[self.entry].bytes - offset);
            let whole = if offset > block.start {
                0
            } else if into.len() == left {
                left
            } else {
                into.len() / size * size
            };
            let len = if whole > 0 { whole } else { into.len().min(block.end - offset) };
            let part = into.split_off_mut(..len).expect("it is no longer");
            if whole > 0 {
                self.reader.read_blocks(self.reader.blocks_of(self.entry, number, part))?;
            } else {
                if self.cached.take() != Some(number) {
                    self.cache.resize(block.len(), 0);
                    self.reader.read_blocks(self.reader.blocks_of(self.entry, number, &mut self.cache))?;
                }
                self.cached = Some(number);
                part.copy_from_slice(&self.cache[offset - block.start..][..len]);
            }
            offset += len;
        }
        Ok(())
    }

    fn extent(&self, number: usize) -> Range<usize> {
        let start = number * self.reader.block_bytes;
        start..self.reader.contents[self.entry].bytes.min(start + self.reader.block_bytes)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index as Place;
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
                let len = len - len % ElementType::ALL[element].size();
                contents.extend((contents.len()..len).map(|i| (i / 7) as u8));
                contents.truncate(len);
                contents.iter_mut().skip(at).take(100).for_each(|byte| *byte = value);
                let name = chain.len().to_string();
                chain.push(Location { path: directory.path().join(&name), name });
                let mut writer = Writer::create(&chain[chain.len() - 1], Encoding { compress, earlier: Some(earlier), ..Encoding::default() })?;
                let description = Description { name: "a".into(), element: ElementType::ALL[element], kind: Kind::Private };
                writer.begin(Entry { rank: 0, description, bytes: len });
                writer.append(&contents)?;
                earlier = writer.publish()?.1;

                let (reader, mut found) = (Reader::open(&chain)?, vec![0; len]);
                let (head, tail) = found.split_at_mut(cut.min(len));
                let mut cursor = reader.cursor(0);
                cursor.read(head.len(), tail).and(cursor.read(0, head))?;
                prop_assert!(found == contents);
                found.fill(0);
                reader.excerpt(0..1).unwrap().read([&mut found[..]].into_iter())?;
                prop_assert!(found == contents);
                chain.iter().try_for_each(Reader::verify)?;
            }
        }

        /// A checksum keeps damage from getting this far, so these are sealed anew.
        #[test]
        fn no_index_makes_the_reader_panic_or_take_much_memory(changes in vec(vec((any::<Place>(), any::<u8>()), 1..4), 100)) {
            let directory = tempfile::tempdir().unwrap();
            let location = Location { path: directory.path().join("part"), name: "part".into() };
            let mut writer = Writer::create(&location, Encoding { compress: true, earlier: Some(Default::default()), ..Encoding::default() })?;
            for (name, element) in [("a", ElementType::F64), ("b", ElementType::U8)] {
                writer.begin(Entry { rank: 0, description: Description { name: name.into(), element, kind: Kind::Private }, bytes: 0 });
                writer.append(&[7; 20_000])?;
            }
            writer.publish()?;
            let (_, index, data_bytes) = record::open::<Index>(&location)?;
            let (data, index) = (std::fs::read(&location.path)?, postcard::to_stdvec(&index).unwrap());
            for changes in changes {
                let mut index = index.clone();
                changes.into_iter().for_each(|(place, byte)| *place.get_mut(&mut index) = byte);
                let Ok(index) = postcard::from_bytes::<Index>(&index) else { continue };
                std::fs::write(&location.path, [&data[..data_bytes as usize], &record::seal("part", &index)].concat())?;
                let Ok(reader) = Reader::open(std::slice::from_ref(&location)) else { continue };
                let _ = Reader::verify(&location);
                for (number, entry) in reader.entries.iter().enumerate() {
                    let mut bytes = vec![7; entry.bytes.min(30_000)];
                    prop_assert!(reader.cursor(number).read(0, &mut bytes).is_err() || bytes.iter().all(|&byte| byte == 7));
                }
            }
        }
    }
}
