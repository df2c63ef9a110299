//! A rank's time in file calls, as `--profile` measures it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// What one rank has spent on files outside MPI.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileTimes {
    /// Time during which at least one of its threads was in a file call.
    pub total: Duration,
    /// The costliest files.
    pub files: Vec<FileTime>,
}

/// One file, or a series of files whose paths have one [`shape`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileTime {
    /// The first path, as the program gave it.
    pub path: String,
    /// Whether there were others.
    pub is_series: bool,
    /// Bytes written.
    pub written: u64,
    /// Bytes read.
    pub read: u64,
    /// Time in writes and in the `close` after them, which offloading saves.
    pub writing: Duration,
    /// Time in all other calls.
    pub other: Duration,
}

/// The bytes of `path`, with `None` for each number. The digits of an extension such as `h5` are no number.
pub fn shape(path: &[u8]) -> impl Iterator<Item = Option<u8>> {
    let is_extension = |rest: &[u8]| rest.len() <= 3 && rest.first().is_some_and(u8::is_ascii_alphabetic);
    let dot = path.iter().rposition(|&byte| byte == b'.').filter(|&dot| is_extension(&path[dot + 1..]));
    let (stem, extension) = path.split_at(dot.unwrap_or(path.len()));
    let words = stem.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    words.map(|word| Some(word[0]).filter(|byte| !byte.is_ascii_digit())).chain(extension.iter().copied().map(Some))
}

#[test]
fn numbers_are_left_out_of_a_shape() {
    let shown = |path: &str| shape(path.as_bytes()).map(|byte| byte.map_or('#', char::from)).collect::<String>();
    assert_eq!(["run2/t0100.h5", "melt.restart.500", "log"].map(shown), ["run#/t#.h5", "melt.restart.#", "log"]);
}
