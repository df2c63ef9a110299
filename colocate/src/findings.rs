//! From a study's timings to M1 and M2.
//!
//! With S a program's best time alone and T its time when it shares the nodes, M1 = S₁/T₁ + S₂/T₂ while both are
//! kept running, and M2 = (S₁ + S₂)/max(T₁, T₂) when each runs once. Every round gives one sample of each.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use statrs::statistics::Statistics;

use crate::{Design, Estimate, Pairing, Run, Setup, Subject};

/// How one program did in one run.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    /// How long it took.
    pub seconds: f64,
    /// Its speed in a unit of its own, if it states one. Speeds are then compared by this.
    pub rate: Option<f64>,
}

/// For each run, the timings of its one or two programs.
pub type Timings = HashMap<Run, Vec<Timing>>;

/// All that a study has found.
#[derive(Debug, Clone, PartialEq)]
pub struct Findings {
    /// Each program with each of its rank counts.
    pub alone: Vec<Alone>,
    /// Each pair.
    pub pairs: Vec<Pair>,
}

/// A program that has the nodes to itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alone {
    /// Its name.
    pub name: String,
    /// How many ranks it had.
    pub ranks: usize,
    /// Its time.
    pub time_s: Estimate,
    /// The speed that it stated.
    pub rate: Option<Estimate>,
    /// Whether this is its fastest rank count, with which its pairs are compared.
    pub best: bool,
}

/// Two programs that share the nodes.
#[derive(Debug, Clone, PartialEq)]
pub struct Pair {
    /// Their names.
    pub programs: [String; 2],
    /// One for each layout, the highest M1 first. Never empty.
    pub trials: Vec<Trial>,
}

/// A pair in one layout.
#[derive(Debug, Clone, PartialEq)]
pub struct Trial {
    /// The layout's name.
    pub layout: String,
    /// The work done in a given time, relative to taking turns.
    pub m1: Estimate,
    /// How many times sooner one run of each is over, relative to taking turns.
    pub m2: Estimate,
    /// The two terms of M1: each program's speed relative to its best alone.
    pub speeds: [f64; 2],
    /// Each program's mean time when both run once.
    pub once_s: [f64; 2],
    samples_of_m1: Vec<f64>,
}

impl Timing {
    /// Proportional to the time for a given amount of work.
    fn cost(self) -> f64 {
        self.rate.map_or(self.seconds, f64::recip)
    }

    /// Of at least one run. Rates are averaged as the times that they stand for.
    pub fn mean(runs: &[Self]) -> Self {
        let rate = runs[0].rate.map(|_| runs.iter().map(|run| run.cost()).mean().recip());
        Self { seconds: runs.iter().map(|run| run.seconds).mean(), rate }
    }
}

impl Findings {
    /// Panics unless `timings` has all of the design's runs.
    pub fn of(design: &Design, timings: &Timings) -> Self {
        let rounds = Rounds { timings, count: design.repeats };
        let alone: Vec<_> = design.subjects.iter().flat_map(|subject| rounds.alone(subject)).collect();
        let best = alone.iter().filter(|alone| alone.best);
        let baselines: HashMap<_, _> = design
            .subjects
            .iter()
            .zip(best)
            .map(|(subject, best)| (&subject.name, rounds.of(&subject.alone(best.ranks), 0)))
            .collect();
        let pairs = design.pairings.chunk_by(|a, b| a.programs == b.programs).map(|pairings| {
            let programs = pairings[0].programs.clone();
            let alone = programs.each_ref().map(|name| baselines[name].as_slice());
            let mut trials: Vec<_> = pairings.iter().map(|pairing| rounds.trial(pairing, alone)).collect();
            trials.sort_by(|a, b| b.m1.mean.total_cmp(&a.m1.mean));
            Pair { programs, trials }
        });
        Self { pairs: pairs.collect(), alone }
    }
}

impl Pair {
    /// Its trial in the best layout.
    pub fn best(&self) -> &Trial {
        &self.trials[0]
    }
}

impl Trial {
    /// Its M1 relative to that of `other`.
    pub fn against(&self, other: &Self) -> Estimate {
        let ratios = self.samples_of_m1.iter().zip(&other.samples_of_m1).map(|(own, other)| own / other);
        Estimate::of(&ratios.collect::<Vec<_>>())
    }
}

struct Rounds<'a> {
    timings: &'a Timings,
    count: usize,
}

impl Rounds<'_> {
    /// The timing of one `side` of `setup` in each round.
    fn of(&self, setup: &Setup, side: usize) -> Vec<Timing> {
        (0..self.count).map(|round| self.timings[&Run { round, setup: setup.clone() }][side]).collect()
    }

    fn alone(&self, subject: &Subject) -> Vec<Alone> {
        let timings = |ranks| self.of(&subject.alone(ranks), 0);
        // Choosing round by round would pick the luckier run each time.
        let cost = |ranks| Timing::mean(&timings(ranks)).cost();
        let best = subject.ranks_alone.iter().copied().min_by(|&a, &b| cost(a).total_cmp(&cost(b)));
        let rows = subject.ranks_alone.iter().map(|&ranks| {
            let (seconds, rates): (Vec<_>, Vec<_>) = timings(ranks).iter().map(|run| (run.seconds, run.rate)).unzip();
            let rate = rates.into_iter().collect::<Option<Vec<_>>>().map(|rates| Estimate::of(&rates));
            Alone { name: subject.name.clone(), ranks, time_s: Estimate::of(&seconds), rate, best: Some(ranks) == best }
        });
        rows.collect()
    }

    fn trial(&self, pairing: &Pairing, alone: [&[Timing]; 2]) -> Trial {
        let sustained = [0, 1].map(|side| self.of(&Setup::Sustained(pairing.clone()), side));
        let once = [0, 1].map(|side| self.of(&Setup::Once(pairing.clone()), side));
        let speed = |side: usize, round: usize| alone[side][round].cost() / sustained[side][round].cost();
        let m1: Vec<_> = (0..self.count).map(|round| speed(0, round) + speed(1, round)).collect();
        let m2 = (0..self.count).map(|round| {
            (alone[0][round].seconds + alone[1][round].seconds) / once[0][round].seconds.max(once[1][round].seconds)
        });
        Trial {
            layout: pairing.layout.clone(),
            m1: Estimate::of(&m1),
            m2: Estimate::of(&m2.collect::<Vec<_>>()),
            speeds: [0, 1].map(|side| (0..self.count).map(|round| speed(side, round)).mean()),
            once_s: once.each_ref().map(|runs| Timing::mean(runs).seconds),
            samples_of_m1: m1,
        }
    }
}
