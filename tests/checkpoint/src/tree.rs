//! Directory trees as values, and ways to damage a file.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// Files with their contents, and directories without, by their path below some root.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Tree(pub BTreeMap<PathBuf, Option<Vec<u8>>>);

impl Tree {
    /// What is below `root` now, but for what the lock says.
    pub fn read(root: &Path) -> Self {
        let entry = |entry: walkdir::DirEntry| {
            let contents = if entry.file_name() == "lock" { Some(Vec::new()) } else { fs::read(entry.path()).ok() };
            (entry.path().strip_prefix(root).expect("it is below").to_owned(), contents)
        };
        Self(walkdir::WalkDir::new(root).min_depth(1).into_iter().flatten().map(entry).collect())
    }

    /// Makes it all that is below `root`.
    pub fn write(&self, root: &Path) {
        let _ = fs::remove_dir_all(root);
        fs::create_dir_all(root).unwrap();
        for (path, contents) in &self.0 {
            match contents {
                Some(contents) => fs::write(root.join(path), contents).unwrap(),
                None => fs::create_dir(root.join(path)).unwrap(),
            }
        }
    }

    /// The files that have anything in them.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.0
            .iter()
            .filter(|(_, contents)| contents.as_ref().is_some_and(|it| !it.is_empty()))
            .map(|(path, _)| &**path)
    }

    /// The same without one directory.
    pub fn without(mut self, directory: impl AsRef<Path>) -> Self {
        self.0.retain(|path, _| !path.starts_with(&directory));
        self
    }
}

/// What can happen to a file.
#[derive(Debug, Clone, Copy)]
pub enum Harm {
    /// One bit changes.
    Flip,
    /// It loses its end.
    Cut,
    /// It goes.
    Delete,
}

impl Harm {
    /// All of them.
    pub const ALL: [Self; 3] = [Self::Flip, Self::Cut, Self::Delete];

    /// Does it to a file that is not empty, at a random place.
    pub fn strike(self, path: &Path, random: &mut fastrand::Rng) {
        let mut bytes = fs::read(path).unwrap();
        let at = random.usize(..bytes.len());
        match self {
            Self::Flip => bytes[at] ^= 1 << random.u8(..8),
            Self::Cut => bytes.truncate(at),
            Self::Delete => return fs::remove_file(path).unwrap(),
        }
        fs::write(path, bytes).unwrap();
    }
}
