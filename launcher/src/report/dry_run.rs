//! `--dry-run`: the plan and the command, with every host taken to be like this node.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::process::Command;

use anyhow::Result;
use fatnode_node::{memory, size};
use itertools::Itertools;
use serde::Serialize;

use super::result::Placement;
use super::{FORMAT, counted, drawing, print, print_json};
use crate::job::Job;
use crate::mpiexec::Invocation;
use crate::plan::{HostPlan, Plan, Role};
use crate::topology::Node;

const LEGEND: &str = "A application (a: the same rank's other cores)   S server   R reserved   * shared   . idle";
const COLOCATED_LEGEND: &str = "A, B, ... programs (a: the same rank's other cores)   S server   * shared   . idle";
/// Those of the programs. They repeat in a large ensemble.
const LETTERS: &[u8] = b"ABCDEFGHIJKLMNOPQTUVWXYZ";
/// How many lines of the host file to show.
const SHOWN_LINES: usize = 8;
/// How many unlike hosts to draw. `--json` has all.
const SHOWN_HOSTS: usize = 32;

#[derive(Serialize)]
struct DryRun<'a> {
    format: u32,
    placement: Vec<Placement<'a>>,
    buffer_bytes: u64,
    command: Vec<String>,
    host_file: Option<&'a str>,
}

/// A job that is not to be started.
pub struct Preview<'a> {
    pub job: &'a Job<'a>,
    pub node: &'a Node,
    pub plan: &'a Plan,
    /// That of the first of so many `launches`.
    pub invocation: Invocation,
    pub launches: usize,
    pub reserved_cores: usize,
    pub buffer: Option<u64>,
}

pub fn dry_run(job: &Job, reserved_cores: usize, buffer: Option<u64>) -> Result<()> {
    let node = &Node::described()?;
    let plan = &(job.planner)(&vec![node; job.hosts.len()])?;
    print_preview(&Preview {
        job,
        node,
        plan,
        invocation: job.invocation(&plan.spread())?,
        launches: 1,
        reserved_cores,
        buffer,
    })
}

pub fn print_preview(
    &Preview { job, node, plan, ref invocation, launches, reserved_cores, buffer }: &Preview,
) -> Result<()> {
    let is_colocated = job.programs.iter().any(|program| program.logs.is_some());
    let buffer_bytes = buffer.unwrap_or_else(memory::default_budget);
    let (command, host_file) = (words(&invocation.command), invocation.host_file.as_deref());
    if job.options.json {
        return print_json(&DryRun {
            format: FORMAT,
            placement: placement(job, plan),
            buffer_bytes,
            command,
            host_file,
        });
    }

    let mut lines = vec![format!("{}: {}", counted(plan.hosts.len(), "host"), census(&plan.hosts))];
    lines.push(format!(
        "{}: {}",
        if job.hosts_are_named { "each taken to be like this node" } else { "this node" },
        drawing::headline(node)
    ));
    for alike in plan.hosts.chunk_by(|a, b| a.seats == b.seats).take(SHOWN_HOSTS) {
        let names = match alike {
            [first, .., last] => format!("each of the {} hosts from {} to {}", alike.len(), first.name, last.name),
            _ => alike[0].name.clone(),
        };
        let pinning = if alike[0].pinned { "" } else { ", not pinned" };
        lines.push(format!("\n{names}: {}{pinning}\n{}", census(&alike[..1]), draw(node, &alike[0], reserved_cores)));
    }
    let engines = if plan.seats().any(|(_, seat)| seat.spare.is_some()) { "   ~ progress" } else { "" };
    let files = if plan.seats().any(|(_, seat)| seat.file_server.is_some()) { "   F file server" } else { "" };
    lines.push(format!("\n{}{engines}{files}\n", if is_colocated { COLOCATED_LEGEND } else { LEGEND }));
    let origin = if buffer.is_some() { "" } else { " (the default; --buffer changes it)" };
    lines.extend((!is_colocated).then(|| format!("buffer budget: {} on each node{origin}", size::show(buffer_bytes))));
    lines.extend(job.programs.iter().take(LETTERS.len()).enumerate().map(|(position, program)| {
        let (name, directory) = (&program.name, program.directory.display());
        let label =
            if is_colocated { format!("{} {name}, in {directory}", letter(position)) } else { "program".to_owned() };
        format!("{label}: {}", quoted(program.command.iter().map(|word| text(word))))
    }));
    lines.extend(
        (job.programs.len() > LETTERS.len()).then(|| format!("and {} more", job.programs.len() - LETTERS.len())),
    );
    let which = if launches > 1 { format!(" of the first of {launches} launches") } else { String::new() };
    lines.push(format!("command{which}: {}", quoted(command)));
    if let Some(text) = host_file {
        lines.push(format!("host file ({}):", counted(text.lines().count(), "line")));
        lines.extend(
            text.lines()
                .take(SHOWN_LINES)
                .chain(text.lines().nth(SHOWN_LINES).map(|_| "..."))
                .map(|line| format!("  {line}")),
        );
    }
    print(&lines.join("\n"))
}

fn placement<'a>(job: &Job<'a>, plan: &'a Plan) -> Vec<Placement<'a>> {
    let mut in_world = vec![0..; job.programs.len()];
    let entries = plan.seats().flat_map(|(host, seat)| {
        let rank = in_world[if plan.by_program { 0 } else { seat.program }].next().unwrap_or_default();
        let app = &job.programs[seat.program].name;
        Placement { host: &host.name, role: seat.role, app, rank, cpus: &seat.cpus }
            .with_helpers(&seat.spare, seat.file_server.as_deref())
    });
    entries.collect()
}

fn census(hosts: &[HostPlan]) -> String {
    super::summary::census(hosts.iter().flat_map(|host| &host.seats).map(|seat| seat.role))
}

fn draw(node: &Node, host: &HostPlan, reserved_cores: usize) -> String {
    let seats: HashMap<_, _> =
        host.seats.iter().flat_map(|seat| seat.cpus.iter().map(move |&cpu| (cpu, seat))).collect();
    drawing::draw(node, |core, cpu| match seats.get(&cpu) {
        None if host.seats.iter().any(|seat| seat.spare == Some(cpu)) => '~',
        None if host.seats.iter().any(|seat| seat.file_server.as_ref().is_some_and(|own| own.contains(&cpu))) => 'F',
        None if core < reserved_cores => 'R',
        None => '.',
        Some(_) if !host.pinned => '*',
        Some(seat) if seat.role == Role::Server => 'S',
        Some(seat) if node.cores[core].cpus.contains(&seat.cpus[0]) => letter(seat.program),
        Some(seat) => letter(seat.program).to_ascii_lowercase(),
    })
}

fn letter(program: usize) -> char {
    LETTERS[program % LETTERS.len()].into()
}

/// The command as `env` would run it.
fn words(command: &Command) -> Vec<String> {
    let unset =
        command.get_envs().filter(|(_, value)| value.is_none()).map(|(name, _)| format!("--unset={}", text(name)));
    let set = command.get_envs().filter_map(|(name, value)| Some(format!("{}={}", text(name), text(value?))));
    let env = (command.get_envs().len() > 0).then(|| "env".to_owned());
    let proper = [command.get_program()].into_iter().chain(command.get_args()).map(text);
    env.into_iter().chain(unset).chain(set).chain(proper).collect()
}

fn text(word: &OsStr) -> String {
    word.to_string_lossy().into_owned()
}

fn quoted(words: impl IntoIterator<Item = String>) -> String {
    let quote = |part: &str| shell_words::quote(part).into_owned();
    // `--option=value` is easier to read without quotes, and needs none.
    let is_plain = |word: &str| !word.is_empty() && word.split('=').all(|part| quote(part) == part);
    words.into_iter().map(|word| if is_plain(&word) { word } else { quote(&word) }).join(" ")
}
