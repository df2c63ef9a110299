//! What fatnode tells people and their scripts.

pub mod closing;
mod comparison;
mod csv;
mod drawing;
mod dry_run;
mod file_servers;
pub mod files;
mod html;
pub mod profile;
mod remedies;
mod result;
pub mod saved;
mod summary;
pub mod table;
pub mod tables;
mod verdict;

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

pub use comparison::Comparison;
pub use dry_run::{Preview, dry_run, print_preview};
pub use fatnode_node::records::say;
pub use result::ResultFile;
pub use summary::incomplete;
pub use verdict::{Verdict, explain};

use crate::job::Outcome;
use crate::plan::Role;
use crate::topology::Node;

/// The `format` of all JSON that fatnode writes.
pub const FORMAT: u32 = 1;

/// Prints the result of a command that launches nothing. A reader such as `head` may stop early.
pub fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&serde_json::to_string_pretty(value)?)
}

/// What stops a real run is only a remark in a dry one.
pub fn warn_of_refusal<T>(checked: Result<T>) {
    if let Err(error) = checked {
        say(format_args!("a real run would stop here: {error}"));
    }
}

/// `1 core`, `2 cores`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `fatnode topology`.
pub fn topology(json: bool) -> Result<()> {
    let node = Node::described()?;
    if json {
        return print_json(&serde_json::json!({ "format": FORMAT, "memory_bytes": node.memory, "cores": node.cores }));
    }
    print(&format!("{}\n{}", drawing::headline(&node), drawing::draw(&node, |_, _| '.')))
}

/// Says how a job went.
pub fn conclude(outcome: &Outcome) -> Verdict {
    let verdict = Verdict::of(&outcome.journal);
    let mut apps = outcome.journal.ranks.iter().filter(|rank| rank.role == Role::App);
    // Figures from only some of the ranks would mislead.
    if verdict.status == 0 || apps.all(|rank| !rank.clients.is_empty()) {
        summary::lines(outcome).iter().for_each(say);
        file_servers::summary(&outcome.journal, outcome.wall).iter().for_each(say);
    }
    profile::show(&outcome.journal.ranks);
    verdict.causes.iter().chain(&summary::incomplete(&outcome.journal)).for_each(say);
    file_servers::losses(&outcome.journal, &verdict.causes).iter().for_each(say);
    verdict
}
