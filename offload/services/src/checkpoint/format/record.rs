//! The checksummed, versioned record that every file ends in.

use std::fs::File;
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
/// Keeps a damaged length from being believed.
const MAX_BODY: u64 = 1 << 34;

fn checksum(name: &str, bytes: &[u8]) -> Hash {
    XxHash3_128::oneshot_with_seed(XxHash3_128::oneshot(name.as_bytes()) as u64, bytes).to_le_bytes()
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
pub fn open<T: DeserializeOwned>(Location { path, name }: &Location) -> Result<(File, T, u64)> {
    let file = File::open(path).map_err(Fault::reading(path))?;
    let len = file.metadata().map_err(Fault::reading(path))?.len();
    let mut trailer = [[0; 8]; TRAILER / 8];
    file.read_exact_at(trailer.as_flattened_mut(), len.saturating_sub(TRAILER as u64)).map_err(Fault::reading(path))?;
    let [body, version] = [trailer[0], trailer[1]].map(u64::from_le_bytes);
    if trailer[2] != *MAGIC || body > MAX_BODY.min(len.saturating_sub(TRAILER as u64)) {
        return Err(Fault::damaged(path, "is cut short, or damaged at its end"));
    }
    let mut bytes = vec![0; body as usize + TRAILER];
    let start = len - bytes.len() as u64;
    file.read_exact_at(&mut bytes, start).map_err(Fault::reading(path))?;
    let (sealed, sum) = bytes.split_last_chunk().expect("it has the trailer");
    if checksum(name, sealed) != *sum {
        return Err(Fault::damaged(path, "fails its checksum"));
    } else if version != VERSION {
        let path = path.display();
        return Err(Fault::Fatal(format!("{path} has format {version}, and this fatnode reads only format {VERSION}")));
    }
    let value = postcard::from_bytes(sealed).map_err(|_| Fault::damaged(path, "makes no sense"))?;
    Ok((file, value, start))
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
    fn a_later_format_is_not_mistaken_for_damage() {
        assert!(matches!(read_back(&seal_as(2, "run", &0)), Err(Fault::Fatal(why)) if why.contains("has format 2")));
    }
}
