//! Which runs a study makes, and in which order.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a study compares.
#[derive(Debug, Clone)]
pub struct Design {
    /// The programs, whose names differ.
    pub subjects: Vec<Subject>,
    /// The ways in which they share nodes, with the layouts of one pair next to each other.
    pub pairings: Vec<Pairing>,
    /// How often everything is measured.
    pub repeats: usize,
}

/// A program of a study.
#[derive(Debug, Clone)]
pub struct Subject {
    /// Its name.
    pub name: String,
    /// The rank counts with which it is timed alone. Never empty.
    pub ranks_alone: Vec<usize>,
}

/// Two programs, or two copies of one, in a layout.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pairing {
    /// Their names.
    pub programs: [String; 2],
    /// The layout's name.
    pub layout: String,
}

/// What has the nodes during a run.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setup {
    /// One program.
    Alone {
        /// Its name.
        program: String,
        /// How many ranks it has.
        ranks: usize,
    },
    /// For M1: whichever program ends is restarted, until both have run to their end.
    Sustained(Pairing),
    /// For M2: both start together and run once.
    Once(Pairing),
}

/// One use of the nodes.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Run {
    /// Which repeat it belongs to, from 0.
    pub round: usize,
    /// What runs.
    pub setup: Setup,
}

impl Design {
    /// Every run, in order.
    ///
    /// A round has each setup once, so a ratio compares runs that were close in time. Every other round goes
    /// backwards, so a machine that drifts widens the spread and does not pass for a gain.
    pub fn runs(&self) -> Vec<Run> {
        let alone =
            self.subjects.iter().flat_map(|subject| subject.ranks_alone.iter().map(|&ranks| subject.alone(ranks)));
        let together =
            self.pairings.iter().flat_map(|pairing| [Setup::Once, Setup::Sustained].map(|of| of(pairing.clone())));
        let mut setups: Vec<_> = alone.chain(together).collect();
        let mut runs = Vec::new();
        for round in 0..self.repeats {
            runs.extend(setups.iter().map(|setup| Run { round, setup: setup.clone() }));
            setups.reverse();
        }
        runs
    }
}

impl Setup {
    /// The names of its one or two programs.
    pub fn programs(&self) -> &[String] {
        match self {
            Self::Alone { program, .. } => std::slice::from_ref(program),
            Self::Sustained(pairing) | Self::Once(pairing) => &pairing.programs,
        }
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Pairing { programs: [a, b], layout }, how) = match self {
            Self::Alone { program, ranks } => return write!(f, "{program} alone, -n {ranks}"),
            Self::Sustained(pairing) => (pairing, "kept running"),
            Self::Once(pairing) => (pairing, "once each"),
        };
        write!(f, "{a} with {b}, {layout}, {how}")
    }
}

impl Subject {
    pub(crate) fn alone(&self, ranks: usize) -> Setup {
        Setup::Alone { program: self.name.clone(), ranks }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn design(repeats: usize) -> Design {
        let subject = |name: &str, ranks: &[usize]| Subject { name: name.into(), ranks_alone: ranks.to_vec() };
        let pairing = |a: &str, b: &str| Pairing { programs: [a.into(), b.into()], layout: "socket".into() };
        let pairings = vec![pairing("x", "x"), pairing("x", "y"), pairing("y", "y")];
        Design { subjects: vec![subject("x", &[4, 8]), subject("y", &[4])], pairings, repeats }
    }

    #[test]
    fn each_round_has_every_setup_once_and_retraces_the_one_before() {
        let runs = design(3).runs();
        assert_eq!((runs.len(), HashSet::<&Run>::from_iter(&runs).len()), (27, 27));
        assert_eq!(runs[0].setup, Setup::Alone { program: "x".into(), ranks: 4 });
        assert!(
            runs[..9].iter().rev().zip(&runs[9..]).all(|(a, b)| a.setup == b.setup && (a.round, b.round) == (0, 1))
        );
    }

    #[test]
    fn more_repeats_only_add_runs() {
        assert!(design(5).runs().starts_with(&design(2).runs()));
    }
}
