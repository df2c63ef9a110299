//! Which times belong together, and the models fitted to them.

use std::collections::HashMap;
use std::path::Path;

use fatnode_colocate::fit::{Amdahl, Machine, Speeds};
use itertools::Itertools;
use serde::Serialize;

use crate::report::counted;
use crate::report::saved::Saved;
use crate::report::table::{percent, rounded};

/// How many fits the sentence names. The tables have all.
const NAMED_FITS: usize = 4;

/// One program's time in one result.
#[derive(Serialize)]
pub struct Observation {
    pub directory: String,
    pub name: String,
    pub ranks: usize,
    pub time_s: f64,
    /// Its time outside MPI, if it was profiled.
    pub compute_s: Option<f64>,
    #[serde(flatten)]
    pub machine: Option<Machine>,
}

/// A model of one program with one rank count, on several machines.
#[derive(Serialize)]
pub struct SpeedsFit {
    pub name: String,
    pub ranks: usize,
    pub points: usize,
    /// `compute` or, without profiles, `wall`.
    pub time: &'static str,
    #[serde(flatten)]
    pub model: Speeds,
}

/// A model of one program on one machine, with several rank counts.
#[derive(Serialize)]
pub struct AmdahlFit {
    pub name: String,
    #[serde(flatten)]
    pub machine: Option<Machine>,
    pub points: usize,
    #[serde(flatten)]
    pub model: Amdahl,
}

#[derive(Default, Serialize)]
pub struct Fits {
    pub times: Vec<Observation>,
    pub speeds: Vec<SpeedsFit>,
    pub amdahl: Vec<AmdahlFit>,
    /// Why a model that was asked for is missing.
    pub unfitted: Vec<String>,
}

impl Observation {
    /// A study's programs alone, or the programs that have succeeded in any other result.
    pub fn all_in(saved: &Saved, directory: &Path, machine: Option<Machine>) -> Vec<Self> {
        let profiles =
            saved.profile.iter().map(|profile| ((&profile.name, profile.ranks), profile.efficiency.compute_s));
        let compute_s: HashMap<_, _> = profiles.collect();
        let observe = |name: &String, ranks, time_s| Self {
            directory: directory.display().to_string(),
            name: name.clone(),
            ranks,
            time_s,
            compute_s: compute_s.get(&(name, ranks)).copied(),
            machine,
        };
        if let Some(study) = &saved.study {
            return study.alone.iter().map(|alone| observe(&alone.name, alone.ranks, alone.time_s.mean)).collect();
        }
        let succeeded = saved.programs().into_iter().filter(|app| app.exit_code == Some(0) && app.wall_s > 0.0);
        succeeded.map(|app| observe(&app.name, app.ranks, app.wall_s)).collect()
    }

    fn machine_key(&self) -> Option<[u64; 2]> {
        self.machine.map(|machine| [machine.clock, machine.memory_speed].map(f64::to_bits))
    }
}

impl Fits {
    pub fn of(times: Vec<Observation>) -> Self {
        let mut fits = Self::default();
        let stated = times.iter().filter(|time| time.machine.is_some());
        for group in groups(stated, |time| (&time.name, time.ranks)) {
            fits.add_speeds(&group);
        }
        for group in groups(times.iter(), |time| (&time.name, time.machine_key())) {
            fits.add_amdahl(&group);
        }
        Self { times, ..fits }
    }

    fn add_speeds(&mut self, group: &[&Observation]) {
        let Observation { name, ranks, .. } = group[0];
        let compute: Option<Vec<_>> = group.iter().map(|time| time.compute_s).collect();
        let time = if compute.is_some() { "compute" } else { "wall" };
        let seconds = compute.unwrap_or_else(|| group.iter().map(|time| time.time_s).collect());
        match Speeds::fit(&group.iter().filter_map(|time| time.machine).zip(seconds).collect_vec()) {
            Ok(model) => {
                self.speeds.push(SpeedsFit { name: name.clone(), ranks: *ranks, points: group.len(), time, model })
            }
            Err(why) => {
                self.unfitted.push(format!("No speeds were fitted to {name} with {}: {why}.", counted(*ranks, "rank")))
            }
        }
    }

    fn add_amdahl(&mut self, group: &[&Observation]) {
        let Observation { name, machine, .. } = group[0];
        if let Ok(model) = Amdahl::fit(&group.iter().map(|time| (time.ranks, time.time_s)).collect_vec()) {
            self.amdahl.push(AmdahlFit { name: name.clone(), machine: *machine, points: group.len(), model });
        }
    }

    pub fn sentence(&self) -> String {
        let speeds = self.speeds.iter().map(|SpeedsFit { name, time, model, .. }| match 100.0 * model.memory_share {
            share @ 0.0..=100.0 => format!("Memory speed accounts for {share:.0}% of the {time} time of {name}."),
            _ => format!("Clock and memory speed do not explain the {time} time of {name}: a term is negative."),
        });
        let amdahl = self.amdahl.iter().map(|AmdahlFit { name, model, .. }| match model.serial_fraction.value {
            ..=0.0 => format!("{name} shows no serial part."),
            1.0.. => format!("{name} does not get faster with more ranks."),
            serial => format!(
                "{name} is {} serial, which limits its speed-up to {}.",
                percent(serial),
                rounded(serial.recip())
            ),
        });
        let sentence = speeds.chain(amdahl).take(NAMED_FITS).join(" ");
        let nothing = "Nothing was fitted: that takes one program with several rank counts, \
                       or on several machines with --clock and --memory-speed.";
        if sentence.is_empty() { nothing.to_owned() } else { sentence }
    }
}

/// Those with equal keys, in the order of the keys.
fn groups<'a, K: Ord>(
    times: impl Iterator<Item = &'a Observation>,
    key: impl Fn(&'a Observation) -> K,
) -> Vec<Vec<&'a Observation>> {
    let sorted = times.sorted_by_key(|time| key(time)).collect_vec();
    sorted.chunk_by(|a, b| key(a) == key(b)).map(<[_]>::to_vec).collect()
}
