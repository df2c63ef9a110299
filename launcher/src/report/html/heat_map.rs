//! M1 of every pair, as a matrix.

use anyhow::Result;
use askama::Template;
use fatnode_colocate::Effect;
use itertools::Itertools;

use super::Section;
use crate::report::saved::{Pair, Study};

/// The distance from 1 at which the colour is deepest.
const FULL_SCALE: f64 = 0.4;

#[derive(Template)]
#[template(path = "heat_map.html")]
struct HeatMap<'a> {
    study: &'a Study,
    names: Vec<&'a str>,
}

pub fn section(study: &Study) -> Result<Section> {
    let names = study.alone.iter().map(|alone| alone.name.as_str()).dedup().collect();
    let note = "M1 of each pair in its best layout: the work that the nodes get done, relative to taking turns.";
    Section::new("Which pairs pay", note, &HeatMap { study, names })
}

impl HeatMap<'_> {
    fn pair(&self, a: &str, b: &str) -> Option<&Pair> {
        self.study.pairs.iter().find(|pair| [[a, b], [b, a]].contains(&[&pair.a, &pair.b]))
    }

    fn classes(&self, pair: &Pair) -> String {
        let effect = match pair.m1_effect {
            Effect::NoMeasurableDifference => "even",
            _ if pair.m1 > 1.0 => "gain",
            _ => "loss",
        };
        let is_recommended = self.study.recommended.iter().any(|[a, b]| (a, b) == (&pair.a, &pair.b));
        format!("{effect}{}", if is_recommended { " recommended" } else { "" })
    }

    /// How much of the colour to mix in, in percent. Text must stay legible on the deepest.
    fn depth(&self, pair: &Pair) -> f64 {
        (15.0 + 50.0 * ((pair.m1 - 1.0).abs() / FULL_SCALE).min(1.0)).round()
    }
}
