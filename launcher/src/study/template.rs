//! A program's `--dir`, of which each run gets a fresh copy.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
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
        let template = Self { root, links: links.iter().map(Glob::compile_matcher).collect() };
        // A typing error would copy the large inputs for every run.
        let is_used = |link| template.walk().flatten().any(|entry| template.matches(link, &entry));
        match template.links.iter().find(|link| !is_used(*link)) {
            Some(link) => Err(usage(format!(
                "--link {} matches nothing in {}; give a name or a path inside that directory",
                link.glob(),
                directory.display()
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
            let is_linked = entry.depth() > 0 && self.links.iter().any(|link| self.matches(link, &entry));
            let target = copy.join(entry.path().strip_prefix(&self.root)?);
            let made = if is_linked { Ok(symlink(entry.path(), &target)?) } else { self.copy(&entry, &target, copy) };
            made.with_context(|| format!("cannot copy {} to {}", entry.path().display(), target.display()))?;
            if is_linked && entry.file_type().is_dir() {
                entries.skip_current_dir();
            }
        }
        Ok(())
    }

    fn copy(&self, entry: &DirEntry, target: &Path, copy: &Path) -> Result<()> {
        let (source, kind) = (entry.path(), entry.file_type());
        if kind.is_dir() {
            fs::create_dir(target)?;
        } else if kind.is_symlink() {
            // A link into the original must lead into the copy, or the program would write through it.
            let Ok(end) = source.canonicalize() else { return Ok(()) };
            symlink(end.strip_prefix(&self.root).map_or(end.clone(), |inside| copy.join(inside)), target)?;
        } else if kind.is_file() {
            fs::copy(source, target)?;
            // Programs pick restart files by their age.
            File::open(target)?.set_modified(entry.metadata()?.modified()?)?;
        }
        Ok(())
    }

    /// Everything but the directories of studies, this one's included.
    fn walk(&self) -> walkdir::FilterEntry<walkdir::IntoIter, fn(&DirEntry) -> bool> {
        WalkDir::new(&self.root)
            .into_iter()
            .filter_entry(|entry| entry.depth() == 0 || !entry.file_type().is_dir() || !ledger::is_in(entry.path()))
    }

    fn matches(&self, link: &GlobMatcher, entry: &DirEntry) -> bool {
        let inside = entry.path().strip_prefix(&self.root);
        link.is_match(entry.file_name()) || link.is_match(entry.path()) || inside.is_ok_and(|path| link.is_match(path))
    }
}
