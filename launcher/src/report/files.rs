//! The reports on disk: `report.html`, `report.csv` for the main table and `report-KEY.csv` for each other.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use askama::Template;
use fatnode_offload_services::durable;
use serde::Serialize;

use super::html::{self, Page};
use super::saved::Saved;
use super::table::Table;
use super::{csv, tables};
use crate::error::usage;

pub const PAGE: &str = "report.html";

/// Whether a result or its reports could have a file of this `name`.
pub fn is_own(name: &str) -> bool {
    let name = name.trim_end_matches(durable::PARTIAL);
    ["result.json", PAGE, "report.csv"].contains(&name) || name.starts_with("report-") && name.ends_with(".csv")
}

/// Keeps other jobs out of `directory` while `lock` is open.
pub fn claim(lock: &File, directory: &Path) -> Result<()> {
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err(usage(format!("a job is running in {}; wait for it, or choose another --out", directory.display())))
        }
        // Any other error means that the file system has no locks.
        _ => Ok(()),
    }
}

/// Writes `result` as `result.json`, and then its reports.
pub fn save(directory: &Path, result: &impl Serialize) -> Result<()> {
    replace(&directory.join("result.json"), (serde_json::to_string_pretty(result)? + "\n").as_bytes())?;
    write_reports(directory, &Saved::read(directory)?)
}

pub fn write_reports(directory: &Path, saved: &Saved) -> Result<()> {
    let mut tables = tables::all(saved);
    let page = html::of_result(saved, &tables)?;
    tables.push(tables::placement(saved));
    write(directory, &page, &tables)
}

pub fn write(directory: &Path, page: &Page, tables: &[Table]) -> Result<()> {
    replace(&directory.join(PAGE), page.render()?.as_bytes())?;
    for (position, table) in tables.iter().enumerate() {
        let name = if position == 0 { "report.csv".to_owned() } else { format!("report-{}.csv", table.topic.key) };
        let path = directory.join(name);
        // An earlier run's file would pass for this one's.
        if !table.rows.is_empty() || path.exists() {
            replace(&path, &csv::render(table)?)?;
        }
    }
    Ok(())
}

/// A reader finds the old contents or the new, never a part.
fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    let draft = durable::partial(path);
    // Network file systems admit only at `close` that they are full.
    let write = |mut file: File| file.write_all(contents).and_then(|()| Ok(nix::unistd::close(file)?));
    let written = File::create(&draft).and_then(write).and_then(|()| fs::rename(&draft, path));
    written.with_context(|| format!("cannot write {}", path.display()))
}
