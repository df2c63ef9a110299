//! What clients tell the servers. It travels as bulk data, so a busy server never holds a client up.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::function::Stage;
use super::target::Target;
use super::variable::Description;
use crate::array::Layout;
use crate::data::Place;

#[derive(Serialize, Deserialize)]
pub struct Message {
    pub joint: Joint,
    /// This client's share of a declaration.
    pub share: Option<Share>,
    /// Its data for each variable of a write.
    pub places: Vec<Place>,
}

/// What all clients must say alike.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Joint {
    pub output: u64,
    pub action: Action,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Open {
        target: Target,
        clients: usize,
    },
    Declare(Description),
    /// Constants need no moment. The variables are in the order of their declaration.
    Write {
        moment: Option<Moment>,
        variables: Vec<usize>,
    },
    StartFile(PathBuf),
    Close,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    pub step: u64,
    pub time: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Share {
    /// The client's rank among the clients.
    pub client: usize,
    pub layout: Layout,
    pub stage: Option<Stage>,
}

impl Joint {
    /// Why ranks that say `self` and `other` cannot be served together.
    pub fn difference(&self, other: &Self) -> String {
        let [one, another] = [self, other].map(|joint| match &joint.action {
            Action::Open { target, .. } => format!("opens {}", target.path.display()),
            Action::Declare(Description { name, element, shape, .. }) => {
                format!("declares `{name}` as {element} of shape {shape:?}")
            }
            Action::Write { moment: Some(Moment { step, time }), variables } => {
                format!("writes {} variables for step {step} at time {time}", variables.len())
            }
            Action::Write { variables, .. } => format!("writes {} constants", variables.len()),
            Action::StartFile(path) => format!("starts {}", path.display()),
            Action::Close => "closes an output".into(),
        });
        if one == another {
            format!("the ranks disagree: each {one}, but they differ in the details")
        } else {
            format!("the ranks disagree: one {one}, and another {another}")
        }
    }
}

impl Action {
    /// Whether its failure loses data.
    pub fn can_lose(&self) -> bool {
        matches!(self, Self::Write { .. } | Self::StartFile(_))
    }

    pub fn step(&self) -> Option<u64> {
        if let Self::Write { moment: Some(moment), .. } = self { Some(moment.step) } else { None }
    }
}
