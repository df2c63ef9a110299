//! Turning a checkpoint into files that other programs read.

use std::path::Path;

use fatnode_node::{memory, size};
use fatnode_offload_core::AnyResult;

use crate::array::Layout;
use crate::checkpoint::format::Entry;
use crate::checkpoint::restore::{Holdings, Places, Restorable, with_step};
use crate::output::{self, Target, Whole};
use crate::team::Team;

/// Elements that are put together at a time.
const WINDOW: usize = 1 << 22;

/// Writes the newest usable checkpoint, or that of `step`, and returns its step. Arrays come whole,
/// and a rank's own regions as `NAME.rank3`. If `regions` has names, only those are written.
pub fn export(directory: &Path, step: Option<u64>, regions: &[String], target: &Target) -> AnyResult<u64> {
    let (team, mut notes) = (Team::solo(), Vec::new());
    let places = Places { shared: super::open(directory)?, node: None, is_writable: false };
    let (ids, steps) = with_step(places.survey(team, &Default::default())?, step);
    let Some(found) = places.newest(team, &ids, true, &mut notes, &mut |_| Ok(()))? else {
        notes.push(format!("it has the steps {steps:?}"));
        let which = step.map_or(String::new(), |step| format!(" of step {step}"));
        return Err(format!("{} has no usable checkpoint{which}: {}", directory.display(), notes.join("; ")).into());
    };
    let is_chosen = |Entry { rank, description, .. }: &Entry| {
        (*rank == 0 || description.is_private()) && (regions.is_empty() || regions.contains(&description.name))
    };
    let chosen: Vec<_> = found.entries().filter(|(.., entry)| is_chosen(entry)).collect();
    if let Some(name) = regions.iter().find(|name| !chosen.iter().any(|(.., it)| it.description.name == **name)) {
        return Err(format!("the checkpoint has no region `{name}`").into());
    }
    let bytes = chosen.iter().map(|(.., entry)| entry.global_bytes() as u64).sum();
    if bytes > memory::limit() {
        return Err(format!("{} do not fit into this node's memory; export fewer regions", size::show(bytes)).into());
    }
    let mut loaded = Vec::new();
    for (reader, index, entry) in chosen {
        let Entry { rank, description, bytes } = entry;
        let name = if description.is_private() {
            format!("{}.rank{rank}", description.name)
        } else {
            description.name.clone()
        };
        let (layout, values) = match description.layout() {
            Some(layout) => (Layout::whole(&layout.shape).order(layout.order), whole_array(&found, entry, layout)?),
            None => {
                let mut values = vec![0; *bytes];
                reader.cursor(index).read(0, &mut values)?;
                (Layout::whole(&[bytes / description.element.size()]), values)
            }
        };
        loaded.push(Whole { name, element: description.element, layout, values });
    }
    output::export(target, &loaded)?;
    Ok(found.manifest().id.step)
}

fn whole_array(found: &Restorable, entry: &Entry, layout: &Layout) -> AnyResult<Vec<u8>> {
    let holdings = Holdings::new(found, &entry.description, layout.order);
    let mut values = Vec::with_capacity(entry.global_bytes());
    for start in (0..layout.elements()).step_by(WINDOW) {
        let range = start..layout.elements().min(start + WINDOW);
        values.extend_from_slice(holdings.window(range.clone())?.values(&entry.description.name, range)?);
    }
    Ok(values)
}
