//! A dataset's index of chunks: a version 1 B-tree (III.A.1) that only ever grows at its right edge.
//!
//! Nodes never move or split, and their unused keys lie beyond any chunk. So any mixture of a
//! node's old and new sectors still finds the old chunks.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};

use super::encode::{UNDEFINED, le16};

/// What a version 0 superblock implies.
const FANOUT: usize = 64;
const HEADER: usize = 24;

/// A chunk, or a node with the first chunk below it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entry {
    /// The index of its first element along each axis.
    pub first: Vec<u64>,
    pub bytes: u32,
    pub address: u64,
}

struct Node {
    address: u64,
    level: u8,
    entries: Vec<Entry>,
    has_changed: bool,
}

/// Only the right edge, from the leaf to the root, stays in memory.
#[derive(Default)]
pub struct Index {
    edge: Vec<Node>,
    /// Full nodes that are still to be written.
    left_behind: Vec<Node>,
}

fn key_bytes(axes: usize) -> usize {
    8 + 8 * (axes + 1)
}

fn node_bytes(axes: usize) -> usize {
    HEADER + FANOUT * 8 + (FANOUT + 1) * key_bytes(axes)
}

impl Index {
    pub fn root(&self) -> Option<u64> {
        self.edge.last().map(|root| root.address)
    }

    /// Adds a chunk that comes after all others. New nodes go to the file's `end`.
    pub fn push(&mut self, entry: Entry, end: &mut u64) {
        self.push_at(0, entry, end);
    }

    fn push_at(&mut self, level: usize, entry: Entry, end: &mut u64) {
        if self.edge.get(level).is_none_or(|node| node.entries.len() == FANOUT) {
            let address = end.next_multiple_of(8);
            *end = address + node_bytes(entry.first.len()) as u64;
            let node = Node { address, level: level as u8, entries: Vec::new(), has_changed: true };
            if level == self.edge.len() {
                self.edge.push(node);
            } else {
                let full = std::mem::replace(&mut self.edge[level], node);
                if level + 1 == self.edge.len() {
                    self.push_at(level + 1, Entry { address: full.address, ..full.entries[0].clone() }, end);
                }
                self.push_at(level + 1, Entry { address, ..entry.clone() }, end);
                self.left_behind.push(full);
            }
        }
        self.edge[level].entries.push(entry);
        self.edge[level].has_changed = true;
    }

    /// The nodes that have changed since the last call, with their addresses.
    pub fn take_changes(&mut self, chunk: &[usize]) -> Vec<(u64, Vec<u8>)> {
        let changed = self.left_behind.iter_mut().chain(&mut self.edge).filter(|node| node.has_changed);
        let changes = changed.map(|node| (node.address, node.encode(chunk))).collect();
        self.left_behind.clear();
        changes
    }
}

impl Node {
    fn encode(&mut self, chunk: &[usize]) -> Vec<u8> {
        self.has_changed = false;
        let mut beyond = Entry { first: vec![0; chunk.len()], bytes: 0, address: UNDEFINED };
        beyond.first[0] = (1u64 << 62).next_multiple_of(chunk[0] as u64);
        let mut bytes = [b"TREE\x01", &[self.level][..], &le16(self.entries.len()), &[0xff; 16]].concat();
        for entry in self.entries.iter().chain(std::iter::repeat(&beyond)).take(FANOUT + 1) {
            for word in [&[entry.bytes.into()], &entry.first[..], &[0, entry.address]].into_iter().flatten() {
                bytes.extend_from_slice(&word.to_le_bytes());
            }
        }
        bytes.truncate(node_bytes(chunk.len()));
        bytes
    }
}

/// Calls `each` with the chunks of the first `steps` below `node`, in order.
pub fn read(
    file: &File,
    node: u64,
    axes: usize,
    steps: usize,
    each: &mut dyn FnMut(Entry) -> io::Result<()>,
) -> io::Result<()> {
    // Damage could lead to the same nodes again and again.
    let nodes_left = &mut (file.metadata()?.len() / node_bytes(axes) as u64);
    if node == UNDEFINED { Ok(()) } else { read_level(file, node, None, axes, steps as u64, nodes_left, each) }
}

fn read_level(
    file: &File,
    node: u64,
    expected_level: Option<u8>,
    axes: usize,
    steps: u64,
    nodes_left: &mut u64,
    each: &mut dyn FnMut(Entry) -> io::Result<()>,
) -> io::Result<()> {
    let mut bytes = vec![0; node_bytes(axes)];
    file.read_exact_at(&mut bytes, node)?;
    let (level, count) = (bytes[5], u16::from_le_bytes([bytes[6], bytes[7]]));
    if !bytes.starts_with(b"TREE\x01") || expected_level.is_some_and(|expected| level != expected) || *nodes_left == 0 {
        return Err(io::Error::other("its index is damaged"));
    }
    *nodes_left -= 1;
    for entry in bytes[HEADER..].chunks_exact(key_bytes(axes) + 8).take(count.into()) {
        let words: Vec<_> = entry.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
        let entry = Entry { first: words[1..=axes].to_vec(), bytes: words[0] as u32, address: words[axes + 2] };
        match level {
            _ if entry.first[0] >= steps => break,
            0 => each(entry)?,
            _ => read_level(file, entry.address, Some(level - 1), axes, steps, nodes_left, each)?,
        }
    }
    Ok(())
}
