//! Lists such as `a,b:4,node[01-16,20]`.

use super::Host;

/// Keeps a mistyped range from filling the memory.
pub const MAX_HOSTS: usize = 1_000_000;

pub fn parse(list: &str) -> Result<Vec<Host>, String> {
    let mut in_brackets = false;
    let entries = list.split(move |character: char| {
        in_brackets = character == '[' || (in_brackets && character != ']');
        !in_brackets && (character == ',' || character.is_whitespace())
    });
    let mut hosts = Vec::new();
    for entry in entries.filter(|entry| !entry.is_empty()) {
        let (pattern, slots) = match entry.split_once(':') {
            Some((pattern, count)) => (pattern, Some(slot_count(count)?)),
            None => (entry, None),
        };
        for name in expand(pattern)? {
            hosts.push(Host { name: checked(name)?, slots });
        }
    }
    Ok(hosts)
}

pub fn slot_count(text: &str) -> Result<usize, String> {
    let count = text.trim().parse().ok().filter(|&count: &u32| count > 0);
    count.map(|count| count as usize).ok_or_else(|| format!("{text:?} is not a count of ranks; expected 1 or more"))
}

/// Names go into the MPI launcher's host file, and from there to a remote shell.
fn checked(name: String) -> Result<String, String> {
    let plain = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || "-._@".contains(character));
    if plain { Ok(name) } else { Err(format!("{name:?} is not a host name; use letters, digits, `-`, `_` and `.`")) }
}

/// `r[1-2]n[08-09]` stands for `r1n08`, `r1n09`, `r2n08` and `r2n09`.
fn expand(pattern: &str) -> Result<Vec<String>, String> {
    let Some((prefix, rest)) = pattern.split_once('[') else { return Ok(vec![pattern.to_owned()]) };
    let malformed = || format!("{pattern:?} is not a range of hosts such as node[01-16,20]");
    let (ranges, suffix) = rest.split_once(']').ok_or_else(malformed)?;
    let suffixes = expand(suffix)?;
    let mut names = Vec::new();
    for range in ranges.split(',').map(str::trim) {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let width = first.len();
        let numbers = first.parse::<u64>().ok().zip(last.parse().ok()).filter(|(first, last)| first <= last);
        for number in numbers.map(|(first, last)| first..=last).ok_or_else(malformed)? {
            names.extend(suffixes.iter().map(|suffix| format!("{prefix}{number:0width$}{suffix}")));
            if names.len() > MAX_HOSTS {
                return Err(format!("{pattern:?} stands for more than the {MAX_HOSTS} hosts that fatnode takes"));
            }
        }
    }
    Ok(names)
}
