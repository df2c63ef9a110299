//! What a study says before its first run.

use std::path::Path;

use anyhow::Result;
use fatnode_colocate::Design;
use itertools::Itertools;
use serde_json::json;

use crate::report::{FORMAT, counted, print, print_json};

pub fn opening(design: &Design, missing: usize, directory: &Path) -> String {
    let directory = directory.display();
    match design.runs().len() - missing {
        0 => format!("{}, recorded in {directory}", size(design)),
        _ if missing == 0 => {
            format!("{}, all found done in {directory}; to measure anew, name another --out", size(design))
        }
        done => format!("{}; resuming with {done} done in {directory} and {missing} to go", size(design)),
    }
}

pub fn dry_run(design: &Design, as_json: bool) -> Result<()> {
    let runs = design.runs();
    if as_json {
        return print_json(&json!({ "format": FORMAT, "runs": runs }));
    }
    let round = runs.iter().filter(|run| run.round == 0).map(|run| format!("  {}", run.setup));
    print(&format!("{}. Each repeat has:\n{}", size(design), round.format("\n")))
}

fn size(design: &Design) -> String {
    let runs = design.runs().len();
    let (repeats, together) = (counted(design.repeats, "repeat"), 2 * design.pairings.len());
    format!(
        "the study makes {}: {repeats} of {} alone and {together} in pairs",
        counted(runs, "run"),
        runs / design.repeats - together
    )
}
