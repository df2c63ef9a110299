//! Lists such as `a,b:4,node[01-16,20]`.

use super::Host;

/// Keeps a mistyped range from filling the memory.
pub const MAX_HOSTS: usize = 1_000_000;
/// As in the domain name system.
const MAX_NAME: usize = 253;

/// Fails if a list has grown to too many `hosts`.
pub fn check_count(hosts: usize) -> Result<(), String> {
    if hosts > MAX_HOSTS { Err(format!("that is more than the {MAX_HOSTS} hosts that fatnode takes")) } else { Ok(()) }
}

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
        check_count(hosts.len())?;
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
    let malformed = || format!("{pattern:?} is not a range of hosts such as node[01-16,20]");
    let (mut names, mut rest) = (vec![String::new()], pattern);
    while let Some((text, bracket)) = rest.split_once('[') {
        let ((ranges, after), mut endings) = (bracket.split_once(']').ok_or_else(malformed)?, Vec::new());
        for range in ranges.split(',').map(str::trim) {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let width = first.len();
            let numbers = first.parse::<u64>().ok().zip(last.parse::<u64>().ok()).filter(|(first, last)| first <= last);
            let (first, last) = numbers.ok_or_else(malformed)?;
            check_count((endings.len() + MAX_HOSTS.min((last - first) as usize) + 1) * names.len())?;
            check_length(&names[0], text.len() + width)?;
            endings.extend((first..=last).map(|number| format!("{text}{number:0width$}")));
        }
        names = names.iter().flat_map(|name| endings.iter().map(move |ending| format!("{name}{ending}"))).collect();
        rest = after;
    }
    check_length(&names[0], rest.len())?;
    Ok(names.into_iter().map(|name| name + rest).collect())
}

fn check_length(start: &str, more: usize) -> Result<(), String> {
    if start.len() + more > MAX_NAME { Err(format!("a host's name has at most {MAX_NAME} characters")) } else { Ok(()) }
}
