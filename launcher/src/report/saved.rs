//! `result.json` as the reports read it. Every report is a function of that file, so it can be made again later.

use std::fs;
use std::path::Path;

use anyhow::Result;
use fatnode_colocate::{Alone, Effect, Estimate};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::FORMAT;
use super::profile::Profile;
use crate::error::usage;
use crate::overlap::Findings;
use crate::plan::Role;
use crate::topology::{Core, Node};

#[derive(Default, Serialize, Deserialize)]
pub struct Saved {
    pub format: u32,
    pub exit_code: u8,
    pub wall_s: f64,
    #[serde(default)]
    pub causes: Vec<String>,
    /// The ends of the logs of failed programs.
    #[serde(default, skip_serializing)]
    pub last_output: Vec<String>,
    #[serde(flatten)]
    pub study: Option<Study>,
    #[serde(flatten)]
    pub overlap: Option<Findings>,
    #[serde(default)]
    pub apps: Vec<App>,
    #[serde(default)]
    pub profile: Vec<Profile>,
    pub placement: Vec<Placed>,
    #[serde(default)]
    pub nodes: Vec<Nodes>,
    #[serde(default, skip_serializing)]
    pub clients: Vec<Client>,
    #[serde(default, skip_serializing)]
    pub servers: Vec<Server>,
    #[serde(default, skip_serializing)]
    pub file_servers: Vec<super::file_servers::FileServer>,
}

#[derive(Serialize, Deserialize)]
pub struct Placed {
    pub host: String,
    pub role: Role,
    pub app: String,
    pub rank: usize,
    pub cpus: Vec<usize>,
}

/// Hosts that have the same cores.
#[derive(Serialize, Deserialize)]
pub struct Nodes {
    pub hosts: Vec<String>,
    pub cores: Vec<Core>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct App {
    pub name: String,
    pub ranks: usize,
    #[serde(default)]
    pub state: String,
    /// `None` if it did not run to an end of its own.
    pub exit_code: Option<u8>,
    #[serde(default)]
    pub start_s: f64,
    pub wall_s: f64,
}

#[derive(Deserialize)]
pub struct Client {
    pub app: String,
    pub rank: usize,
    pub calls: usize,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub stalled_s: f64,
}

#[derive(Deserialize)]
pub struct Server {
    pub app: String,
    pub rank: usize,
    pub calls: usize,
    pub busy_s: f64,
    pub lifetime_s: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Study {
    pub verdict: String,
    pub repeats: usize,
    /// The pairs to co-locate.
    pub recommended: Vec<[String; 2]>,
    /// Each pair in its best layout, the highest M1 first.
    pub pairs: Vec<Pair>,
    /// Each pair in its other layouts.
    pub other_layouts: Vec<Pair>,
    pub alone: Vec<Alone>,
}

#[derive(Serialize, Deserialize)]
pub struct Pair {
    pub a: String,
    pub b: String,
    pub layout: String,
    pub m1: f64,
    pub m1_spread: Option<f64>,
    pub m1_effect: Effect,
    pub m2: f64,
    pub m2_spread: Option<f64>,
    pub m2_effect: Effect,
    pub speed_a: f64,
    pub speed_b: f64,
}

impl Pair {
    pub fn m1(&self) -> Estimate {
        Estimate { mean: self.m1, spread: self.m1_spread }
    }
}

impl Nodes {
    /// A host may come any number of times.
    pub fn of<'a>(hosts: impl Iterator<Item = (&'a str, &'a Node)>) -> Vec<Self> {
        let alike =
            hosts.unique_by(|(host, _)| *host).map(|(host, node)| (&node.cores, host.to_owned())).into_group_map();
        let nodes = alike.into_iter().map(|(cores, hosts)| Self { hosts, cores: cores.clone() });
        nodes.sorted_by(|a, b| a.hosts.cmp(&b.hosts)).collect()
    }
}

impl App {
    pub fn has_failed(&self) -> bool {
        self.exit_code.is_some_and(|code| code != 0)
    }
}

impl Placed {
    pub fn is_app(&self) -> bool {
        self.role == Role::App
    }

    pub fn role(&self) -> String {
        format!("{:?}", self.role).to_lowercase()
    }
}

impl Saved {
    pub fn read(directory: &Path) -> Result<Self> {
        let path = directory.join("result.json");
        let refuse =
            |why: String| usage(format!("{}: {why}; name a directory that fatnode's --out wrote", path.display()));
        let bytes = fs::read(&path).map_err(|error| refuse(error.to_string()))?;
        let saved: Self = serde_json::from_slice(&bytes).map_err(|error| refuse(error.to_string()))?;
        if saved.format != FORMAT {
            let (path, format) = (path.display(), saved.format);
            return Err(usage(format!("{path} has format {format}, not {FORMAT}; use the fatnode that wrote it")));
        }
        Ok(saved)
    }

    /// The programs of a co-located job, or the one program of a run.
    pub fn programs(&self) -> Vec<App> {
        let Some(first) = self.placement.first().filter(|_| self.apps.is_empty()) else { return self.apps.clone() };
        let ranks = self.placement.iter().filter(|placed| placed.is_app()).count();
        vec![App {
            name: first.app.clone(),
            ranks,
            exit_code: Some(self.exit_code),
            wall_s: self.wall_s,
            ..App::default()
        }]
    }

    pub fn host_count(&self) -> usize {
        self.placement.iter().map(|placed| &placed.host).unique().count()
    }
}
