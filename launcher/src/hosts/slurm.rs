//! A Slurm allocation, from the variables that `sbatch` and `salloc` set.

use std::iter::repeat_n;

use super::{Host, list};

/// `counts` has the form `4(x2),1`, in the order of `nodes`.
pub fn allocation(nodes: &str, counts: Option<&str>) -> Result<Vec<Host>, String> {
    let mut hosts = list::parse(nodes)?;
    let Some(counts) = counts else { return Ok(hosts) };
    let mut slots = Vec::new();
    for group in counts.trim().split(',') {
        let (count, times) = group.strip_suffix(')').and_then(|group| group.split_once("(x")).unwrap_or((group, "1"));
        slots.extend(repeat_n(list::slot_count(count)?, list::slot_count(times)?.min(list::MAX_HOSTS)));
        list::check_count(slots.len())?;
    }
    // Inside a step, the counts are the step's and say nothing about the rest of the allocation.
    if slots.len() == hosts.len() {
        hosts.iter_mut().zip(slots).for_each(|(host, slots)| host.slots = Some(slots));
    }
    Ok(hosts)
}
