//! What must be the same for earlier runs to count.
//!
//! Repeats, layouts and rank counts alone are not part of it: they only choose runs, and each run names its own.

use std::collections::BTreeMap;
use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::Study;
use crate::colocate::{App, Site};

/// How the variables begin that decide which libraries run, and how.
const TUNING: [&str; 8] = ["FATNODE_", "LD_", "OMP_", "OMPI_MCA_", "MPICH_", "MPIR_CVAR_", "I_MPI_", "UCX_"];

#[derive(Serialize, Deserialize)]
pub struct Identity {
    /// By what a message calls them. They are hashed, as variables may hold secrets.
    facts: BTreeMap<String, String>,
    /// The size and the time of change of each input file.
    inputs: BTreeMap<String, String>,
}

impl Identity {
    pub fn of(study: &Study, site: &Site) -> Result<Self> {
        let mut cores = DefaultHasher::new();
        site.nodes()?.iter().flat_map(|node| &node.cores).for_each(|core| core.cpus.hash(&mut cores));
        let tuning =
            env::vars_os().filter(|(name, _)| TUNING.iter().any(|start| name.to_string_lossy().starts_with(start)));
        let mut facts = BTreeMap::from(
            [
                ("its programs", study.subjects.iter().map(|subject| &subject.app.name).sorted().join(" ")),
                (
                    "its hosts",
                    site.hosts.iter().map(|host| format!("{}:{}", host.name, host.slots.unwrap_or(0))).join(" "),
                ),
                ("the cores that it may use", cores.finish().to_string()),
                (
                    "--isolate, --profile or --oversubscribe",
                    format!("{:?}", (study.mode, study.profile, site.oversubscribe)),
                ),
                ("its MPI launcher", format!("{:?} {:?}", site.options.launcher, site.options.launcher_args)),
            ]
            .map(|(what, value)| (what.to_owned(), value)),
        );
        facts.extend(
            tuning.map(|(name, value)| (format!("the variable {}", name.display()), value.display().to_string())),
        );
        for subject in &study.subjects {
            let App { name, command, directory, environment, input, demand, buffer, .. } = &subject.app;
            let own = [
                ("command", format!("{command:?} {input:?}")),
                ("directory", format!("{directory:?}, copied: {}", subject.template.is_some())),
                ("environment", format!("{environment:?}")),
                ("ranks and cores", format!("{demand:?} {buffer:?}")),
                ("timing", subject.gauge.describe()),
            ];
            facts.extend(own.map(|(what, value)| (format!("the {what} of `{name}`"), value)));
        }
        facts.values_mut().for_each(|fact| *fact = format!("{:016x}", XxHash3_64::oneshot(fact.as_bytes())));
        let files = study.subjects.iter().flat_map(|subject| subject.inputs());
        let inputs = files.filter_map(|path| Some((path.to_str()?.to_owned(), stamp(&path)?))).collect();
        Ok(Self { facts, inputs })
    }

    /// Something that is not `now` as it was.
    pub fn difference(&self, now: &Self) -> Option<String> {
        let mut facts = self.facts.keys().chain(now.facts.keys());
        let fact = facts.find(|what| self.facts.get(*what) != now.facts.get(*what)).cloned();
        let changed = self.inputs.iter().find(|(path, stamp)| now.inputs.get(*path) != Some(stamp));
        fact.or(changed.map(|(path, _)| format!("the file {path}")))
    }

    /// A file that changes while the study runs is an output, such as a log that an argument names.
    pub fn forget_outputs(&mut self) {
        self.inputs.retain(|path, before| stamp(Path::new(path)).as_ref() == Some(before));
    }
}

fn stamp(path: &Path) -> Option<String> {
    let file = path.metadata().ok().filter(|file| file.is_file())?;
    Some(format!("{} bytes at {}.{:09}", file.len(), file.mtime(), file.mtime_nsec()))
}
