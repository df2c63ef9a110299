//! Writes regions as checksummed blocks, leaving out those that have not changed.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;

use super::{BLOCK, Block, Entry, FINE_BLOCK, Hash, Index, Location, hash, record, transpose};
use crate::checkpoint::fault::Result;
use crate::durable::{self, cannot};

/// The disk works while later blocks are hashed, but small requests slow it down several times.
const BURST: usize = 16 << 20;
/// How much of a file that nobody is about to read stays in the page cache, on its way to the disk.
const CACHED: usize = 2 * BURST;

/// The hash of each block's contents, by rank and region.
pub type Fingerprints = HashMap<(usize, String), Vec<Hash>>;

#[derive(Default)]
pub struct Encoding {
    pub compress: bool,
    /// For a file of a differential chain: what the files before it amount to.
    pub earlier: Option<Fingerprints>,
    /// Whether the file is about to be read, and so should stay in the page cache.
    pub is_needed_soon: bool,
}

/// A file under its partial name.
pub struct Writer {
    sink: Sink,
    index: Index,
    encoding: Encoding,
    fingerprints: Fingerprints,
    shuffled: Vec<u8>,
    compressed: Vec<u8>,
}

struct Sink {
    location: Location,
    file: File,
    written: usize,
    /// How much of that the disk has been told to start on.
    started: usize,
    /// How much has left the page cache, if it is to.
    evicted: Option<usize>,
    /// Small blocks go out together.
    waiting: Vec<u8>,
}

impl Writer {
    pub fn create(location: &Location, encoding: Encoding) -> Result<Self> {
        let file = File::create(location.partial().path).map_err(cannot("write", &location.path))?;
        let block_bytes = if encoding.earlier.is_some() { FINE_BLOCK } else { BLOCK };
        let room = if encoding.compress { lz4_flex::block::get_maximum_output_size(block_bytes) } else { 0 };
        let evicted = (!encoding.is_needed_soon).then_some(0);
        Ok(Self {
            sink: Sink { location: location.clone(), file, written: 0, started: 0, evicted, waiting: Vec::new() },
            index: Index { block_bytes, entries: Vec::new() },
            encoding,
            fingerprints: Fingerprints::new(),
            shuffled: vec![0; room],
            compressed: vec![0; room],
        })
    }

    /// Starts a region, whose bytes are then to be appended.
    pub fn begin(&mut self, entry: Entry) {
        self.index.entries.push((Entry { bytes: 0, ..entry }, Vec::new()));
    }

    /// All but the last of a region's appends must be multiples of 256 KiB.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let block_bytes = self.index.block_bytes;
        let (entry, blocks) = self.index.entries.last_mut().expect("a region has begun");
        let mut history = self.encoding.earlier.as_ref().map(|earlier| {
            let key = (entry.rank, entry.description.name.clone());
            (earlier.get(&key).map_or(&[][..], Vec::as_slice), self.fingerprints.entry(key).or_default())
        });
        let width = entry.description.element.size();
        for (number, contents) in (entry.bytes / block_bytes..).zip(bytes.chunks(block_bytes)) {
            let mut known = None;
            if let Some((earlier, now)) = &mut history {
                // The width is a part of how a compressed block is read.
                let mut fingerprint = *known.insert(hash(contents));
                fingerprint[0] ^= width as u8;
                now.push(fingerprint);
                if earlier.get(number) == Some(&fingerprint) {
                    continue;
                }
            }
            let mut stored = contents;
            if self.encoding.compress {
                let shuffled = &mut self.shuffled[..contents.len()];
                transpose(contents, width, shuffled);
                let len = lz4_flex::block::compress_into(shuffled, &mut self.compressed)
                    .expect("there is room for the worst");
                if len < contents.len() {
                    (stored, known) = (&self.compressed[..len], None);
                }
            }
            blocks.push(Block { number, stored_bytes: stored.len(), hash: known.unwrap_or_else(|| hash(stored)) });
            self.sink.push(stored)?;
        }
        entry.bytes += bytes.len();
        Ok(())
    }

    /// Makes the file durable under its name. Returns its length, and what a next one can build on.
    pub fn publish(mut self) -> Result<(usize, Fingerprints)> {
        self.sink.write(&record::seal(&self.sink.location.name, &self.index))?;
        if self.sink.written > CACHED {
            self.sink.evict_up_to(self.sink.started)?;
        }
        let path = &self.sink.location.path;
        durable::close(self.sink.file).map_err(cannot("write", path))?;
        durable::publish(&[path])?;
        Ok((self.sink.written, self.fingerprints))
    }
}

impl Sink {
    fn push(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.len() < BLOCK {
            self.waiting.extend_from_slice(bytes);
            return if self.waiting.len() < BLOCK { Ok(()) } else { self.write(&[]) };
        }
        self.write(bytes)
    }

    /// Writes what is waiting, and then `bytes`.
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = self.file.write_all(&self.waiting).and_then(|()| self.file.write_all(bytes));
        written.map_err(cannot("write", &self.location.path))?;
        self.written += self.waiting.len() + bytes.len();
        self.waiting.clear();
        let end = self.written / BLOCK * BLOCK;
        if end - self.started >= self.started.clamp(BURST / 16, BURST) {
            durable::start_writing(&self.file, std::mem::replace(&mut self.started, end) as u64..end as u64);
            self.evict_up_to(end.saturating_sub(CACHED))?;
        }
        Ok(())
    }

    fn evict_up_to(&mut self, end: usize) -> Result<()> {
        let Some(evicted) = self.evicted.as_mut().filter(|evicted| **evicted < end) else { return Ok(()) };
        let bytes = std::mem::replace(evicted, end) as u64..end as u64;
        Ok(durable::evict(&self.file, bytes).map_err(cannot("write", &self.location.path))?)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Description, Kind, Reader};
    use super::*;
    use crate::array::ElementType;

    #[test]
    fn a_file_that_leaves_the_page_cache_as_it_is_written_is_whole() {
        let directory = tempfile::tempdir().unwrap();
        let location = Location { path: directory.path().join("part"), name: "part".into() };
        let mut writer = Writer::create(&location, Encoding::default()).unwrap();
        let description = Description { name: "a".into(), element: ElementType::U8, kind: Kind::Private };
        writer.begin(Entry { rank: 0, description, bytes: 0 });
        (0..6).try_for_each(|value| writer.append(&vec![value; BURST])).unwrap();
        assert!(writer.sink.evicted >= Some(BURST));
        writer.publish().unwrap();
        Reader::verify(&location).unwrap();
    }
}
