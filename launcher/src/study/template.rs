//! A program's `--dir`, of which each run gets a fresh copy.

use std::env;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use globset::{Glob, GlobMatcher};
use walkdir::{DirEntry, WalkDir};

use super::ledger;
use crate::error::usage;

#[derive(Debug, Clone)]
pub struct Template {
    /// Canonical.
    root: PathBuf,
    /// The current directory, from which a shell completes paths.
    here: PathBuf,
    /// What to link and not copy.
    links: Vec<GlobMatcher>,
}

/// A `--link` pattern: a name or a path in the directory, as a shell would complete it.
pub fn link_pattern(text: &str) -> Result<Glob, String> {
    let pattern = text.trim_start_matches("./").trim_end_matches('/');
    Glob::new(pattern).map_err(|error| format!("{}; expected a name or a pattern, such as '*.nc'", error.kind()))
}

impl Template {
    pub fn new(directory: &Path, links: &[Glob]) -> Result<Self> {
        let root = directory.canonicalize().with_context(|| format!("cannot read {}", directory.display()))?;
        let template =
            Self { root, here: env::current_dir()?, links: links.iter().map(Glob::compile_matcher).collect() };
        // A typing error would copy the large inputs for every run.
        let is_used = |link| template.walk().flatten().any(|entry| template.matches(link, entry.path()));
        if let Some(link) = template.links.iter().find(|link| !is_used(*link)) {
            let (link, directory) = (link.glob(), directory.display());
            return Err(usage(format!(
                "--link {link} matches nothing in {directory}; give a name or a path inside it"
            )));
        }
        match template.walk().flatten().find(|entry| template.is_way_out(entry)) {
            Some(entry) => Err(usage(format!(
                "{} is a link to a directory elsewhere, which every run would share; \
                 name it with --link if the program only reads it, or replace it with a directory",
                entry.path().display()
            ))),
            None => Ok(template),
        }
    }

    pub fn is_at(&self, path: &Path) -> bool {
        self.root == path
    }

    /// Every file, copied or linked.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.walk().flatten().map(DirEntry::into_path).filter(|path| path.is_file())
    }

    /// Makes the directory `copy`.
    pub fn copy_to(&self, copy: &Path) -> Result<()> {
        let mut entries = self.walk();
        while let Some(entry) = entries.next() {
            let entry = entry.with_context(|| format!("cannot copy {}", self.root.display()))?;
            let is_linked = self.is_linked(entry.path());
            let target = copy.join(entry.path().strip_prefix(&self.root)?);
            let made = if is_linked { symlink(entry.path(), &target) } else { self.copy(&entry, &target, copy) };
            made.with_context(|| format!("cannot copy {} to {}", entry.path().display(), target.display()))?;
            if is_linked && entry.file_type().is_dir() {
                entries.skip_current_dir();
            }
        }
        Ok(())
    }

    fn copy(&self, entry: &DirEntry, target: &Path, copy: &Path) -> io::Result<()> {
        let source = entry.path();
        if entry.file_type().is_dir() {
            fs::DirBuilder::new().mode(source.metadata()?.mode() | 0o700).create(target)
        } else if let Some(inside) = self.leads_inside(entry) {
            // A program must not reach the original through a link.
            symlink(copy.join(inside), target)
        } else if source.is_file() {
            fs::copy(source, target)?;
            // Programs pick restart files by their age.
            File::open(target)?.set_modified(source.metadata()?.modified()?)
        } else {
            Ok(())
        }
    }

    /// Where `entry` leads in this directory, if it is a symbolic link that stays there.
    fn leads_inside(&self, entry: &DirEntry) -> Option<PathBuf> {
        let end = entry.path_is_symlink().then(|| entry.path().canonicalize().ok())??;
        Some(end.strip_prefix(&self.root).ok()?.to_owned())
    }

    fn is_way_out(&self, entry: &DirEntry) -> bool {
        let leads_out = entry.path_is_symlink() && entry.path().is_dir() && self.leads_inside(entry).is_none();
        leads_out && !entry.path().ancestors().any(|path| self.is_linked(path))
    }

    /// Everything but the directories of studies, this one's included.
    fn walk(&self) -> walkdir::FilterEntry<walkdir::IntoIter, fn(&DirEntry) -> bool> {
        WalkDir::new(&self.root)
            .into_iter()
            .filter_entry(|entry| entry.depth() == 0 || !entry.file_type().is_dir() || !ledger::is_in(entry.path()))
    }

    fn is_linked(&self, path: &Path) -> bool {
        self.links.iter().any(|link| self.matches(link, path))
    }

    /// A pattern may be for the name, or for the path from this directory, from the current one or from `/`.
    fn matches(&self, link: &GlobMatcher, path: &Path) -> bool {
        let Some(inside) = path.strip_prefix(&self.root).ok().filter(|_| path != self.root) else { return false };
        let spellings = [path.file_name().map(Path::new), Some(inside), path.strip_prefix(&self.here).ok(), Some(path)];
        spellings.into_iter().flatten().any(|spelling| link.is_match(spelling))
    }
}
