//! What `list` and `verify` print.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use fatnode_node::size;
use fatnode_offload_services::checkpoint::tools::{Listed, Report};

use crate::report::table::{Cell, Field, Table, Topic};
use crate::report::{FORMAT, print, print_json, say};

const TOPIC: Topic = Topic { key: "checkpoints", title: "Checkpoints", note: "" };
const FIELDS: [Field<Listed>; 7] = [
    ("step", "step", |it| Cell::figure(Some(it.step), |step| step.to_string())),
    ("state", "state", |it| Cell::text(state(it))),
    ("base", "builds on", |it| Cell::figure(it.base, |step| step.to_string())),
    ("ranks", "ranks", |it| Cell::figure(it.ranks, |ranks| ranks.to_string())),
    ("bytes", "size", |it| Cell::figure(it.bytes, |bytes| size::show(bytes as u64))),
    ("time", "saved", |it| Cell::text(it.time.map(date).unwrap_or_default())),
    ("name", "directory", |it| Cell::text(&it.name)),
];

/// Returns whether there is no damage.
pub fn show(report: &Report, json: bool) -> Result<bool> {
    let Report { checkpoints, damage, local_dir } = report;
    if json {
        print_json(
            &serde_json::json!({ "format": FORMAT, "checkpoints": checkpoints, "damage": damage, "local_dir": local_dir }),
        )?;
    } else if checkpoints.is_empty() {
        print("no checkpoints")?;
    } else {
        print(&Table::new(TOPIC, checkpoints, &FIELDS).text(usize::MAX))?;
    }
    if let Some(local_dir) = local_dir.as_ref().filter(|_| !json) {
        say(format_args!("the nodes may have newer ones in {local_dir}; `fatnode checkpoint rescue` collects those"));
    }
    Ok(damage.iter().chain(checkpoints.iter().flat_map(|listed| &listed.damage)).inspect(|note| say(note)).count() == 0)
}

fn state(listed: &Listed) -> &'static str {
    match listed {
        Listed { complete: true, kept: true, .. } => "complete, kept",
        Listed { complete: true, .. } => "complete",
        Listed { damage, .. } if damage.is_empty() => "unfinished",
        _ => "DAMAGED",
    }
}

fn date(seconds: u64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds)).to_string()
}
