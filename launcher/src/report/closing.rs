//! What a co-located job ends with: a table of its programs, and the last words of those that have failed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use comfy_table::{Table, presets};
use itertools::Itertools;

use super::{counted, profile, say};
use crate::colocate::{App, AppOutcome, Colocation, Fate, Outcomes};
use crate::program::Input;
use crate::topology::ranges;

/// In a longer table, only what needs attention gets a row.
const SHORT: usize = 20;
const SHOWN_ROWS: usize = 100;
const SHOWN_FAILURES: usize = 5;
const LAST_LINES: usize = 5;
const LAST_BYTES: i64 = 2048;

pub fn print(job: &Colocation, outcomes: &Outcomes, is_ensemble: bool) {
    let fates = outcomes.apps.iter().map(|app| app.fate.word()).counts();
    let fates = fates.into_iter().sorted().rev().map(|(fate, count)| format!("{count} {fate}")).join(", ");
    let all = counted(job.apps.len(), if is_ensemble { "member" } else { "program" });
    say(format_args!("{all} in {:.2?}: {fates}{}", outcomes.wall, table(job, outcomes)));
    profile::show(outcomes.apps.iter().flat_map(|app| &app.ranks));
    super::summary::progress(outcomes.apps.iter().flat_map(|app| &app.ranks), outcomes.wall).inspect(|line| say(line));
    say(format_args!("logs and results are in {}", job.logs.display()));

    outcomes.causes.iter().take(SHOWN_ROWS).for_each(say);
    last_output(outcomes).iter().for_each(say);
    if outcomes.brought_down {
        say("that has ended the whole MPI job; with --isolate, each program is a job of its own and the others go on");
    }
    if is_ensemble && outcomes.status != 0 {
        say("the same command runs again only the members that have not succeeded");
    }
}

/// The ends of the logs of the first programs that have failed.
pub fn last_output(outcomes: &Outcomes) -> Vec<String> {
    let runs = outcomes.apps.iter().chain(outcomes.restarts.iter().map(|(_, app)| app));
    let failed = runs.filter(|app| matches!(app.fate, Fate::Failed { .. })).collect_vec();
    // MPI ends a job on a fatal error without telling whose it was, but the logs do.
    let stopped =
        outcomes.apps.iter().filter(|app| app.fate == Fate::Stopped && outcomes.brought_down && failed.is_empty());
    let logs = failed.iter().copied().chain(stopped).take(SHOWN_FAILURES).flat_map(|app| [&app.stdout, &app.stderr]);
    let ends = logs.filter_map(|log| Some((log, last_lines(log).ok().filter(|lines| !lines.is_empty())?)));
    ends.map(|(log, lines)| format!("the end of {}:\n{lines}", log.display())).collect()
}

fn table(job: &Colocation, outcomes: &Outcomes) -> String {
    let needs_attention = |outcome: &AppOutcome| matches!(outcome.fate, Fate::Failed { .. } | Fate::Stopped);
    let rows =
        job.apps.iter().zip(&outcomes.apps).filter(|(_, outcome)| job.apps.len() <= SHORT || needs_attention(outcome));
    let rows = rows.collect_vec();
    if rows.is_empty() {
        return String::new();
    }
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(["name", "ranks", "CPUs", "status", "wall time", "logs", "directory", "input", "environment"]);
    table.add_rows(rows.iter().take(SHOWN_ROWS).map(|(app, outcome)| row(app, outcome).map(|cell| printable(&cell))));
    let more = rows.len().saturating_sub(SHOWN_ROWS);
    format!(
        "\n{}{}",
        table.trim_fmt(),
        if more > 0 { format!("\n and {more} more in result.json") } else { String::new() }
    )
}

fn row(app: &App, outcome: &AppOutcome) -> [String; 9] {
    let hosts = outcome.ranks.iter().map(|rank| &rank.host).unique().collect_vec();
    let on_first = outcome.ranks.iter().filter(|rank| rank.host == *hosts[0]).flat_map(|rank| &rank.cpus);
    let cpus = ranges(&on_first.copied().sorted().dedup().collect_vec());
    let here = std::env::current_dir().unwrap_or_default();
    [
        app.name.clone(),
        app.demand.ranks.to_string(),
        match hosts[..] {
            [] => "-".to_owned(),
            [host] => format!("{host}:{cpus}"),
            [host, ..] => format!("{host}:{cpus} and {}", counted(hosts.len() - 1, "more host")),
        },
        match outcome.fate {
            Fate::Failed { status, .. } => format!("{status} (failed)"),
            Fate::Succeeded => "0".to_owned(),
            ref other => other.word().to_owned(),
        },
        if hosts.is_empty() { "-".to_owned() } else { format!("{:.2} s", outcome.wall.as_secs_f64()) },
        format!("{}.out, .err", app.name),
        app.directory
            .strip_prefix(here)
            .map_or(app.directory.clone(), |below| Path::new(".").join(below))
            .display()
            .to_string(),
        match &app.input {
            Input::Nothing => "-".to_owned(),
            Input::Inherited => "fatnode's".to_owned(),
            Input::File(file) => file.display().to_string(),
        },
        // Values may be long, or secret.
        if app.environment.is_empty() {
            "-".to_owned()
        } else {
            app.environment.iter().map(|(name, _)| name.display()).join(" ")
        },
    ]
}

fn last_lines(log: &Path) -> io::Result<String> {
    let (mut file, mut tail) = (File::open(log)?, Vec::new());
    file.seek(SeekFrom::End(-LAST_BYTES)).or_else(|_| file.seek(SeekFrom::Start(0)))?;
    file.read_to_end(&mut tail)?;
    let tail = String::from_utf8_lossy(&tail);
    let lines = tail.split(['\n', '\r']).filter(|line| line.contains(char::is_alphanumeric)).tail(LAST_LINES);
    Ok(lines.map(|line| format!("  | {}", printable(line))).join("\n"))
}

/// Other people's text must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
