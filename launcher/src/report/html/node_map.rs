//! Who has which CPU. Hosts that are used alike are drawn once.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use anyhow::Result;
use askama::Template;
use itertools::Itertools;

use super::Section;
use super::palette::{COLOURS, Palette};
use crate::report::saved::{App, Placed, Saved};
use crate::topology::{Core, cpus_of, domains};

const SHOWN_DRAWINGS: usize = 8;

#[derive(Template)]
#[template(path = "node_map.html")]
struct NodeMap<'a> {
    drawings: Vec<Drawing<'a>>,
    hosts_left_out: usize,
    palette: &'a Palette<'a>,
}

/// The first of some hosts that look the same.
struct Drawing<'a> {
    hosts: Vec<&'a str>,
    cores: Cow<'a, [Core]>,
    /// The ranks that may run on each CPU.
    tenants: HashMap<usize, Vec<&'a Placed>>,
}

/// How a CPU is drawn.
struct Square {
    class: String,
    letter: char,
    tip: String,
}

pub fn section(saved: &Saved, palette: &Palette) -> Result<Section> {
    let kinds = saved.nodes.iter().zip(0..).flat_map(|(nodes, kind)| nodes.hosts.iter().map(move |host| (host, kind)));
    let kinds: HashMap<_, usize> = kinds.collect();
    let later = latecomers(palette.programs);
    let placement = saved.placement.iter().filter(|placed| !later.contains(&placed.app));
    let ranks_on = placement.clone().into_group_map_by(|placed| &placed.host);

    let mut drawings: Vec<Drawing> = Vec::new();
    let mut positions = HashMap::<_, usize>::new();
    let mut hosts_left_out = 0;
    for host in placement.map(|placed| &placed.host).unique() {
        let (kind, ranks) = (kinds.get(host), &ranks_on[host]);
        let look = (kind, ranks.iter().map(|placed| (&placed.app, placed.is_app(), &placed.cpus)).collect_vec());
        if let Some(&position) = positions.get(&look) {
            drawings[position].hosts.push(host);
        } else if drawings.len() < SHOWN_DRAWINGS {
            positions.insert(look, drawings.len());
            drawings.push(Drawing::new(host, kind.map(|&kind| saved.nodes[kind].cores.as_slice()), ranks));
        } else {
            hosts_left_out += 1;
        }
    }
    let whose = saved.study.iter().flat_map(|study| study.pairs.first());
    let whose = whose.map(|best| format!("The best pair in the {} layout. ", best.layout)).join("");
    let whose =
        if later.is_empty() { whose } else { "The programs that started before the first one ended. ".to_owned() };
    let note =
        format!("{whose}A column is a core, and a square one of its hardware threads. Point at one for its rank.");
    Section::new("Node map", note, &NodeMap { drawings, hosts_left_out, palette })
}

/// The members of an ensemble that have waited for the cores of others.
fn latecomers(programs: &[App]) -> HashSet<&String> {
    let ran = programs.iter().filter(|app| app.wall_s > 0.0 && programs.len() > 2);
    let first_end = ran.map(|app| app.start_s + app.wall_s).fold(f64::INFINITY, f64::min);
    programs.iter().filter(|app| app.start_s > first_end).map(|app| &app.name).collect()
}

impl<'a> Drawing<'a> {
    fn new(host: &'a str, cores: Option<&'a [Core]>, ranks: &[&'a Placed]) -> Self {
        let tenants =
            ranks.iter().flat_map(|&placed| placed.cpus.iter().map(move |&cpu| (cpu, placed))).into_group_map();
        let bare = |&cpu: &usize| Core { cpus: vec![cpu], ..Core::default() };
        let cores = cores.map_or_else(|| tenants.keys().sorted().map(bare).collect(), Cow::Borrowed);
        Self { hosts: vec![host], cores, tenants }
    }

    fn domains(&self) -> Vec<&[Core]> {
        domains(&self.cores).collect()
    }

    fn name(&self) -> String {
        match self.hosts.as_slice() {
            [first, _, _, .., last] => format!("{} hosts, from {first} to {last}", self.hosts.len()),
            few => few.join(", "),
        }
    }
}

impl NodeMap<'_> {
    /// Whether any square has this `letter`, so that the legend needs it.
    fn shows(&self, letter: &str) -> bool {
        self.drawings
            .iter()
            .any(|drawing| cpus_of(&drawing.cores).iter().any(|cpu| letter.contains(self.square(drawing, cpu).letter)))
    }

    fn square(&self, drawing: &Drawing, cpu: &usize) -> Square {
        let (class, letter, who) = match drawing.tenants.get(cpu).map_or(&[][..], Vec::as_slice) {
            [] => ("idle".to_owned(), ' ', "idle".to_owned()),
            [placed @ Placed { app, rank, .. }] => {
                let colour = self.palette.colour(app);
                if placed.is_app() {
                    (format!("c{colour}"), self.palette.letter(app), format!("rank {rank} of {app}"))
                } else {
                    (
                        format!("c{colour} helper"),
                        if placed.role == crate::plan::Role::Server { 'S' } else { '~' },
                        format!("{} rank {rank} of {app}", placed.role()),
                    )
                }
            }
            several => ("shared".to_owned(), '*', format!("{} ranks", several.len())),
        };
        Square { class, letter, tip: format!("CPU {cpu}: {who}") }
    }
}
