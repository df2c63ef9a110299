//! Host files in the forms of Open MPI, MPICH and PBS.

use std::fs;
use std::path::Path;

use super::{Host, list};

pub fn read(path: &Path) -> Result<Vec<Host>, String> {
    parse(&fs::read_to_string(path).map_err(|error| format!("cannot read it: {error}"))?)
}

pub fn parse(text: &str) -> Result<Vec<Host>, String> {
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    let mut hosts = Vec::new();
    for (index, line) in lines.enumerate() {
        hosts.extend(parse_line(line).map_err(|reason| format!("line {}: {reason}", index + 1))?);
        list::check_count(hosts.len())?;
    }
    Ok(hosts)
}

fn parse_line(line: &str) -> Result<Vec<Host>, String> {
    let content = line.split('#').next().unwrap_or_default();
    let tight = |text: &str, sign| text.split(sign).map(str::trim).collect::<Vec<_>>().join(sign);
    let content = tight(&tight(content, "="), ":");
    let mut words = content.split_whitespace();
    let mut hosts = list::parse(words.next().unwrap_or_default())?;
    for word in words {
        let (is_exact, count) = match word.to_lowercase().split_once('=') {
            Some(("slots" | "cpu" | "count", count)) => (true, list::slot_count(count)?),
            Some(("max_slots" | "max-slots", count)) => (false, list::slot_count(count)?),
            _ => return Err(format!("unexpected {word:?}; write NAME, NAME:COUNT or NAME slots=COUNT")),
        };
        for host in hosts.iter_mut().filter(|host| is_exact || host.slots.is_none()) {
            host.slots = Some(count);
        }
    }
    Ok(hosts)
}
