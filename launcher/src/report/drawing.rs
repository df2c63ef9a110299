//! A node in text: a row for each NUMA domain, a word for each core and a letter for each hardware thread.

use fatnode_node::size;
use itertools::Itertools;

use super::counted;
use crate::topology::{Node, cpus_of, domains, ranges};

const LINE_WIDTH: usize = 96;

pub fn headline(node: &Node) -> String {
    format!(
        "{}, {}, {}, {}, {} of memory",
        counted(node.cores.iter().map(|core| core.package).dedup().count(), "package"),
        counted(domains(&node.cores).count(), "NUMA domain"),
        counted(node.cores.len(), "core"),
        counted(cpus_of(&node.cores).len(), "hardware thread"),
        size::show(node.memory)
    )
}

/// `letter` is given the position of a core and one of its CPUs.
pub fn draw(node: &Node, letter: impl Fn(usize, usize) -> char) -> String {
    let mut words =
        node.cores.iter().enumerate().map(|(at, core)| core.cpus.iter().map(|&cpu| letter(at, cpu)).join(""));
    let mut lines = Vec::new();
    for cores in domains(&node.cores) {
        let first = &cores[0];
        lines.push(format!(
            "  package {}, NUMA domain {}, CPUs {}",
            first.package,
            first.domain,
            ranges(&cpus_of(cores))
        ));
        let per_line = (LINE_WIDTH / (first.cpus.len() + 1)).max(1);
        lines.extend(cores.chunks(per_line).map(|row| format!("    {}", words.by_ref().take(row.len()).join(" "))));
    }
    lines.join("\n")
}
