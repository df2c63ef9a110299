//! The checksummed, versioned record that every file ends in.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use serde::Serialize;
use serde::de::DeserializeOwned;
use twox_hash::XxHash3_128;

use super::{Hash, Location};
use crate::checkpoint::fault::{Fault, Result};
use crate::durable;

const VERSION: u64 = 1;
const MAGIC: &[u8; 8] = b"fatnode\0";
/// The body's length, the version, the magic and the checksum.
const TRAILER: usize = 40;
/// A longer record is checked before it gets memory, as its length may be damaged.
const LONG: usize = 16 << 20;

fn checksum(name: &str, bytes: &[u8]) -> Hash {
    XxHash3_128::oneshot_with_seed(seed(name), bytes).to_le_bytes()
}

fn seed(name: &str) -> u64 {
    XxHash3_128::oneshot(name.as_bytes()) as u64
}

fn checksum_in_pieces(name: &str, file: &File, bytes: Range<u64>) -> io::Result<Hash> {
    let (mut hasher, mut room) = (XxHash3_128::with_seed(seed(name)), vec![0; LONG]);
    for start in bytes.clone().step_by(LONG) {
        let piece = &mut room[..LONG.min((bytes.end - start) as usize)];
        file.read_exact_at(piece, start)?;
        hasher.write(piece);
    }
    Ok(hasher.finish_128().to_le_bytes())
}

pub fn seal(name: &str, value: &impl Serialize) -> Vec<u8> {
    seal_as(VERSION, name, value)
}

fn seal_as(version: u64, name: &str, value: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_stdvec(value).expect("plain data");
    bytes.extend([(bytes.len() as u64).to_le_bytes(), version.to_le_bytes(), *MAGIC].as_flattened());
    bytes.extend(checksum(name, &bytes));
    bytes
}

/// The open file, its record, and how many bytes precede that.
pub fn open<T: DeserializeOwned>(location: &Location) -> Result<(File, T, u64)> {
    let (file, body, start) = open_sealed(location)?;
    let value = postcard::from_bytes(&body).map_err(|_| Fault::damaged(&location.path, "makes no sense"))?;
    Ok((file, value, start))
}

/// The same with the record checked, but not decoded.
pub fn open_sealed(Location { path, name }: &Location) -> Result<(File, Vec<u8>, u64)> {
    let file = File::open(path).map_err(Fault::reading(path))?;
    let len = file.metadata().map_err(Fault::reading(path))?.len();
    let mut trailer = [[0; 8]; TRAILER / 8];
    file.read_exact_at(trailer.as_flattened_mut(), len.saturating_sub(TRAILER as u64)).map_err(Fault::reading(path))?;
    let [body, version] = [trailer[0], trailer[1]].map(u64::from_le_bytes);
    if trailer[2] != *MAGIC || body > len.saturating_sub(TRAILER as u64) {
        return Err(Fault::damaged(path, "is cut short, or damaged at its end"));
    }
    let (start, sum) = (len - body - TRAILER as u64, trailer[3..].as_flattened());
    let (sealed, mismatch) = (start..len - sum.len() as u64, || Fault::damaged(path, "fails its checksum"));
    if body > LONG as u64 && checksum_in_pieces(name, &file, sealed.clone()).map_err(Fault::reading(path))? != sum {
        return Err(mismatch());
    }
    let mut bytes = vec![0; (sealed.end - start) as usize];
    file.read_exact_at(&mut bytes, start).map_err(Fault::reading(path))?;
    if checksum(name, &bytes) != sum {
        return Err(mismatch());
    } else if version != VERSION {
        let path = path.display();
        return Err(Fault::Fatal(format!("{path} has format {version}, and this fatnode reads only format {VERSION}")));
    }
    Ok((file, bytes, start))
}

/// Reads a file that is one record.
pub fn read<T: DeserializeOwned>(location: &Location) -> Result<T> {
    match open(location)? {
        (_, value, 0) => Ok(value),
        _ => Err(Fault::damaged(&location.path, "has foreign bytes at its start")),
    }
}

/// Makes a durable file of one record.
pub fn write(Location { path, name }: &Location, value: &impl Serialize) -> Result<()> {
    Ok(durable::write(path, &seal(name, value))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_back(bytes: &[u8]) -> Result<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(&Location { path: file.path().into(), name: "run".into() })
    }

    #[test]
    fn any_flipped_bit_any_cut_and_another_files_contents_are_damage() {
        let bytes = seal("run", &"some text");
        assert_eq!(read_back(&bytes).as_deref(), Ok("some text"));
        let is_damage = |bytes: &[u8]| matches!(read_back(bytes), Err(Fault::Damage(_)));
        for bit in 0..8 * bytes.len() {
            let mut flipped = bytes.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(is_damage(&flipped) && is_damage(&bytes[..bit / 8]), "bit {bit}");
        }
        assert!(is_damage(&seal("manifest", &"some text")));
    }

    #[test]
    fn a_long_record_is_checked_alike() {
        let text = "x".repeat(LONG + 5);
        let mut bytes = seal("run", &text);
        assert!(read_back(&bytes) == Ok(text));
        bytes[LONG] ^= 1;
        assert!(matches!(read_back(&bytes), Err(Fault::Damage(_))));
    }

    #[test]
    fn a_later_format_is_not_mistaken_for_damage() {
        assert!(matches!(read_back(&seal_as(2, "run", &0)), Err(Fault::Fatal(why)) if why.contains("has format 2")));
    }
}
