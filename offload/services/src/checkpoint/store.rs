//! A directory of checkpoints: the shared one, or this run's on one node.

use std::fmt::Display;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::sys::statfs::{TMPFS_MAGIC, statfs};

use super::fault::{Fault, Result, tolerate};
use super::format::{Fragment, Id, Location, Manifest, Reader, Run, digest, record};
use crate::durable::{self, cannot};

pub const MANIFEST: &str = "manifest";
/// How many checkpoints stay, besides those that are kept for good and those that they build on.
const KEEP: usize = 2;
/// What the name of a checkpoint ends in while it is removed.
const DISCARDED: &str = ".discarded";

#[derive(Debug, Clone, PartialEq)]
pub struct Store {
    pub root: PathBuf,
    /// Whether it is for this user alone, as local disks are everybody's.
    is_private: bool,
}

impl Store {
    /// Where below `local_dir` a run's checkpoints are. A copy of its shared directory is another run.
    pub fn local(local_dir: &Path, shared: &Store, run: u64) -> Self {
        let (user, key) = (nix::unistd::geteuid(), digest(&(&shared.root, run)));
        Self { root: local_dir.join(format!("fatnode-{user}-{key:016x}")), is_private: true }
    }

    pub fn shared(root: PathBuf) -> Self {
        Self { root, is_private: false }
    }

    /// A directory that must exist, by the one name that all who use it have for it.
    pub fn existing(directory: &Path) -> Result<Self> {
        Ok(Self::shared(directory.canonicalize().map_err(cannot("open the checkpoint directory", directory))?))
    }

    /// Creates the root of a local store.
    pub fn create_private(&self) -> Result<()> {
        create_directory(&self.root, 0o700)?;
        self.check_owner()
    }

    /// Fails if something else than a directory of this user has the root's name.
    pub fn check_owner(&self) -> Result<()> {
        match self.root.symlink_metadata() {
            Ok(found) if !found.is_dir() || found.uid() != nix::unistd::geteuid().as_raw() => {
                Err(Fault::Fatal(format!("{} is not a directory of this user", self.root.display())))
            }
            _ => Ok(()),
        }
    }

    /// Gives the root back, and everything in it that is `unwanted` if that takes the node's memory.
    pub fn vacate(&self, unwanted: impl Fn(Id) -> bool) -> Result<()> {
        if statfs(&self.root).is_ok_and(|system| system.filesystem_type() == TMPFS_MAGIC) {
            self.discard(unwanted)?;
        }
        let _ = fs::remove_dir(&self.root);
        Ok(())
    }

    /// Whether any job has opened it.
    pub fn is_used(&self) -> Result<bool> {
        Ok(self.root.join(super::lock::NAME).exists() || self.run_file().path.exists() || !self.ids()?.is_empty())
    }

    pub fn directory(&self, id: Id) -> PathBuf {
        self.root.join(id.to_string())
    }

    pub fn file(&self, id: Id, file: impl Display) -> Location {
        self.locate(format!("{id}/{file}"))
    }

    pub fn run_file(&self) -> Location {
        self.locate("run".into())
    }

    fn locate(&self, name: String) -> Location {
        Location { path: self.root.join(&name), name }
    }

    /// The run file, or what the manifests say in its place.
    pub fn read_run(&self, notes: &mut Vec<String>) -> Result<Run> {
        if let Some(run) = tolerate(record::read(&self.run_file()), notes)? {
            return Ok(run);
        }
        let mut run = None;
        for id in self.ids()?.into_iter().rev().filter(|&id| self.has_manifest(id)) {
            if let Some(manifest) = tolerate(self.manifest(id), notes)? {
                run.get_or_insert(Run { id: manifest.run, has_committed: true, ..Run::default() }).whole.push(id);
            }
        }
        run.ok_or_else(|| {
            let (notes, root) = (notes.join("; "), self.root.display());
            Fault::Fatal(format!("no checkpoint can be found, because {notes}; to start afresh, remove {root}"))
        })
    }

    pub fn write_run(&self, run: &Run) -> Result<()> {
        let is_there = record::read(&self.run_file()).is_ok_and(|stored: Run| stored == *run);
        if is_there { Ok(()) } else { record::write(&self.run_file(), run) }
    }

    /// All that has a directory, newest first.
    pub fn ids(&self) -> Result<Vec<Id>> {
        Ok(list(&self.root, Id::parse)?.into_iter().rev().collect())
    }

    pub fn fragments(&self, id: Id) -> Result<Vec<Fragment>> {
        list(&self.directory(id), Fragment::parse)
    }

    /// Whether it has a manifest, which may be damaged or out of reach.
    pub fn has_manifest(&self, id: Id) -> bool {
        !matches!(self.file(id, MANIFEST).path.try_exists(), Ok(false))
    }

    pub fn manifest(&self, id: Id) -> Result<Manifest> {
        Manifest::read(&self.file(id, MANIFEST))
    }

    /// Creates the checkpoint's directory.
    pub fn prepare(&self, id: Id) -> Result<()> {
        // A cleaner may have removed the root.
        if self.is_private {
            self.create_private()?;
        }
        create_directory(&self.directory(id), 0o777)
    }

    /// Makes the checkpoint count. All its parts must be durable.
    pub fn commit(&self, manifest: &Manifest) -> Result<()> {
        record::write(&self.file(manifest.id, MANIFEST), manifest)
    }

    /// Makes a durable copy here of a file that passes its checksums, unless a sound one is here.
    pub fn take_in(&self, id: Id, fragment: Fragment, from: &Location) -> Result<()> {
        let to = self.file(id, fragment);
        if Reader::verify(&to).is_ok() {
            return Ok(());
        }
        Reader::verify(from)?;
        self.prepare(id)?;
        let copy = |mut file: File| {
            io::copy(&mut File::open(&from.path)?, &mut file)?;
            durable::close(file)
        };
        let copied = File::create(to.partial().path).and_then(copy).map_err(cannot("write", &to.path));
        copied.inspect_err(|_| drop(fs::remove_file(to.partial().path)))?;
        Ok(durable::publish(&[to.path])?)
    }

    /// Of the checkpoints that count here, oldest first: those that must stay.
    pub fn worth_keeping(&self, counting: &[Id]) -> Vec<Id> {
        let newest = counting.iter().rev().filter_map(|&id| self.manifest(id).ok()).take(KEEP);
        let needed: Vec<_> = newest.flat_map(|manifest| manifest.bases.into_iter().chain([manifest.id])).collect();
        counting.iter().copied().filter(|id| id.kept || needed.contains(id)).collect()
    }

    /// Removes checkpoints, each before those that it builds on, and none by halves.
    pub fn discard(&self, unwanted: impl Fn(Id) -> bool) -> Result<()> {
        for id in self.ids()?.into_iter().filter(|&id| unwanted(id)) {
            let directory = self.directory(id);
            match fs::rename(&directory, self.root.join(format!("{id}{DISCARDED}"))) {
                // It has gone already, or what is left of an earlier try is in the way and goes now.
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty) => {}
                renamed => renamed.map_err(cannot("remove", &directory))?,
            }
            durable::sync_directory(&self.root)?;
        }
        let is_discarded = |name: &str| name.strip_suffix(DISCARDED).and_then(Id::parse).map(|_| name.to_owned());
        // NFS keeps files that are open elsewhere, so this may take another round.
        list(&self.root, is_discarded)?.iter().for_each(|name| drop(fs::remove_dir_all(self.root.join(name))));
        Ok(())
    }
}

/// Creates a durable directory, with its parents. Others may be doing the same.
pub fn create_directory(path: &Path, mode: u32) -> Result<()> {
    let parent = durable::directory(path);
    if !parent.exists() {
        create_directory(parent, 0o777)?;
    }
    match DirBuilder::new().mode(mode).create(path) {
        Ok(()) => Ok(durable::sync_directory(parent)?),
        // Whoever made it syncs it before anything in it counts.
        Err(_) if path.is_dir() => Ok(()),
        Err(error) => Err(cannot("create", path)(error).into()),
    }
}

/// What `parse` makes of the names in `directory`, sorted. A missing directory is empty.
pub fn list<T: Ord>(directory: &Path, parse: impl Fn(&str) -> Option<T>) -> Result<Vec<T>> {
    let entries = match fs::read_dir(directory).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Vec::new(),
        entries => entries.map_err(cannot("list", directory))?,
    };
    let mut found: Vec<_> = entries.iter().filter_map(|entry| parse(entry.file_name().to_str()?)).collect();
    found.sort();
    Ok(found)
}
