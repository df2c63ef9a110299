//! The structures of the HDF5 File Format Specification, in the earliest versions that serve.
//! Section numbers are those of its version 3.0.

use crate::array::ElementType;
use crate::output::attribute::Value;

/// The address of nothing, and the limit of a dimension that has none.
pub const UNDEFINED: u64 = u64::MAX;
const BIG_ENDIAN: u8 = cfg!(target_endian = "big") as u8;

/// Joins bytes and byte arrays.
macro_rules! bytes {
    ($($part:expr),* $(,)?) => { [$(&$part[..]),*].concat() };
}
pub(super) use bytes;

pub fn le16(value: usize) -> [u8; 2] {
    u16::try_from(value).expect("within the stated limits").to_le_bytes()
}

pub fn le32(value: usize) -> [u8; 4] {
    u32::try_from(value).expect("within the stated limits").to_le_bytes()
}

pub fn le64(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn padded(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes
}

/// II.A, version 0.
pub fn superblock(root: u64, end: u64) -> Vec<u8> {
    let sizes = [0, 0, 0, 0, 0, 8, 8, 0, 4, 0, 16, 0, 0, 0, 0, 0];
    bytes![b"\x89HDF\r\n\x1a\n", sizes, le64(&[0, UNDEFINED, end, UNDEFINED, 0, root, 0, 0, 0])]
}

/// A message's type and body.
pub type Message = (u8, Vec<u8>);

/// IV.A.1.a.
pub fn object_header(messages: Vec<Message>) -> Vec<u8> {
    let (count, mut body) = (messages.len(), Vec::new());
    for (kind, message) in messages {
        let message = padded(message);
        body.extend(bytes![[kind, 0], le16(message.len()), [0; 4], message]);
    }
    bytes![[1, 0], le16(count), le32(1), le32(body.len()), [0; 4], body]
}

/// IV.A.2.b. Each axis has a length and a limit.
pub fn dataspace(axes: &[[u64; 2]]) -> Message {
    let side = |side: usize| le64(&axes.iter().map(|axis| axis[side]).collect::<Vec<_>>());
    (0x01, bytes![[1, axes.len() as u8, u8::from(!axes.is_empty()), 0, 0, 0, 0, 0], side(0), side(1)])
}

/// IV.A.2.d.
pub fn datatype(element: ElementType) -> Message {
    let (size, bits) = (le32(element.size()), le16(8 * element.size()));
    let float = |fields: [u8; 4], bias| {
        bytes![[0x11, 0x20 | BIG_ENDIAN, bits[0] - 1, 0], size, [0, 0], bits, fields, le32(bias)]
    };
    let body = match element {
        ElementType::F32 => float([23, 8, 0, 23], 127),
        ElementType::F64 => float([52, 11, 0, 52], 1023),
        // The names are h5py's.
        ElementType::C64 | ElementType::C128 => {
            let (_, part) = datatype(element.component());
            compound(element.size(), [("r", 0, &part), ("i", element.size() / 2, &part)])
        }
        _ => bytes![[0x10, BIG_ENDIAN | if element.kind() == 'i' { 8 } else { 0 }, 0, 0], size, [0, 0], bits],
    };
    (0x03, body)
}

fn compound(size: usize, members: [(&str, usize, &[u8]); 2]) -> Vec<u8> {
    let [first, second] =
        members.map(|(name, offset, kind)| bytes![padded(bytes![name.as_bytes(), [0]]), le32(offset), [0; 28], kind]);
    bytes![[0x16, 2, 0, 0], le32(size), first, second]
}

const REFERENCE: [u8; 8] = [0x17, 0, 0, 0, 8, 0, 0, 0];

/// IV.A.2.f, version 2: space comes when it is written to, and reads as `value` until then.
pub fn fill_value(value: &[u8], is_chunked: bool) -> Message {
    (0x05, bytes![[2, if is_chunked { 3 } else { 2 }, 2, 1], le32(value.len()), value])
}

/// IV.A.2.i, version 3. Without axes there are no chunks, and `address` is that of the one element.
pub fn layout(address: u64, chunk: &[usize], size: usize) -> Message {
    if chunk.is_empty() {
        return (0x08, bytes![[3, 1], le64(&[address, size as u64])]);
    }
    let lengths: Vec<_> = chunk.iter().chain([&size]).flat_map(|&length| le32(length)).collect();
    (0x08, bytes![[3, 2, chunk.len() as u8 + 1], le64(&[address]), lengths])
}

/// IV.A.2.l: shuffle, then deflate.
pub fn filters(size: usize, level: u8) -> Message {
    let optional = |id, parameter| bytes![le16(id), le16(0), le16(1), le16(1), le32(parameter), [0; 4]];
    (0x0b, bytes![[1, 2, 0, 0, 0, 0, 0, 0], optional(2, size), optional(1, level.into())])
}

/// IV.A.2.m.
fn any_attribute(name: &str, kind: Vec<u8>, count: Option<usize>, data: &[u8]) -> Message {
    let (name, (_, space)) = (bytes![name.as_bytes(), [0]], dataspace(count.map(|count| [count as u64; 2]).as_slice()));
    let sizes = bytes![[1, 0], le16(name.len()), le16(kind.len()), le16(space.len())];
    (0x0c, bytes![sizes, padded(name), padded(kind), padded(space), data])
}

pub fn attribute(name: &str, value: &Value) -> Message {
    match value {
        Value::Text(text) => {
            let (text, is_utf8) = (if text.is_empty() { "\0" } else { text }, u8::from(!text.is_ascii()));
            any_attribute(name, bytes![[0x13, is_utf8 << 4, 0, 0], le32(text.len())], None, text.as_bytes())
        }
        Value::Numbers(element, data) => any_attribute(
            name,
            datatype(*element).1,
            Some(data.len() / element.size()).filter(|&count| count > 1),
            data,
        ),
    }
}

/// A dataset's link to each of its dimensions, by their numbers in the heap at `heap`.
pub fn dimension_list(heap: u64, links: std::ops::Range<usize>) -> Message {
    let data: Vec<_> = links.clone().flat_map(|link| bytes![le32(1), le64(&[heap]), le32(link + 1)]).collect();
    any_attribute("DIMENSION_LIST", bytes![[0x19, 0, 0, 0], le32(16), REFERENCE], Some(links.len()), &data)
}

/// A dimension's links back to datasets and their axes. Readers do without if there are too many.
pub fn reference_list(users: &[(u64, usize)]) -> Option<Message> {
    let kind = compound(16, [("dataset", 0, &REFERENCE), ("dimension", 8, &datatype(ElementType::I32).1)]);
    let data: Vec<_> =
        users.iter().flat_map(|&(user, axis)| bytes![le64(&[user]), (axis as i32).to_ne_bytes(), [0; 4]]).collect();
    (1..=4000).contains(&users.len()).then(|| any_attribute("REFERENCE_LIST", kind, Some(users.len()), &data))
}

/// III.E: a collection whose objects, from 1, are the `addresses`.
pub fn global_heap(addresses: &[u64]) -> Vec<u8> {
    let object = |(index, &address)| bytes![le16(index + 1), [0; 6], le64(&[8, address])];
    let objects: Vec<_> = addresses.iter().enumerate().flat_map(object).collect();
    let size = (32 + objects.len()).max(4096);
    let free = size - 16 - objects.len();
    bytes![b"GCOL\x01\0\0\0", le64(&[size as u64]), objects, le64(&[0, free as u64]), vec![0; free - 16]]
}

/// IV.A.2.c, k and g: a group that has its links in its header, in the order of their creation.
pub fn group(links: &[(&str, u64)]) -> Vec<Message> {
    let mut messages =
        vec![(0x02, bytes![[0, 3], le64(&[links.len() as u64, UNDEFINED, UNDEFINED, UNDEFINED])]), (0x0a, vec![0, 0])];
    for (order, (name, address)) in (0..).zip(links) {
        let (is_utf8, name) = (u8::from(!name.is_ascii()), name.as_bytes());
        messages.push((0x06, bytes![[1, 0x14], le64(&[order]), [is_utf8, name.len() as u8], name, le64(&[*address])]));
    }
    messages
}
