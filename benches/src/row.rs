//! One line of the results.

use std::collections::BTreeMap;

use comfy_table::{Table, presets};
use fatnode_bench::{Samples, median};
use fatnode_tests::is_mpich;
use serde::Serialize;

/// What the ratio of ours to the baseline should be.
#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    mpi: &'static str,
    unit: &'static str,
    ours: f64,
    baseline_name: &'static str,
    baseline: f64,
    ratio: f64,
    target: f64,
    met: bool,
    /// `<=` or `>=`: how the ratio should compare with the target.
    relation: &'static str,
    /// The baseline against itself, where the target is close enough to it for that to matter.
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline_against_itself: Option<f64>,
    /// Other figures of the same run, which have no target.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    beside: BTreeMap<&'static str, f64>,
}

impl Row {
    pub fn new(name: &str, unit: &'static str, baseline_name: &'static str, target: Target, samples: &Samples) -> Self {
        let [ours, baseline] =
            [&samples.ours, &samples.baseline].map(|values| median(values).expect("at least one sample"));
        let ratio = ours / baseline;
        let (relation, target, met) = match target {
            Target::AtMost(target) => ("<=", target, ratio <= target),
            Target::AtLeast(target) => (">=", target, ratio >= target),
        };
        let control = median(&samples.control).filter(|_| (0.9..=1.1).contains(&target));
        let baseline_against_itself = control.map(|control| control / baseline);
        Self {
            name: name.to_owned(),
            mpi: if is_mpich() { "mpich" } else { "openmpi" },
            unit,
            ours,
            baseline_name,
            baseline,
            ratio,
            target,
            met,
            relation,
            baseline_against_itself,
            beside: BTreeMap::new(),
        }
    }

    pub fn beside(mut self, name: &'static str, value: f64) -> Self {
        self.beside.insert(name, value);
        self
    }
}

pub fn table(rows: &[Row]) -> Table {
    let mut table = Table::new();
    table.load_preset(presets::ASCII_MARKDOWN);
    table.set_header(["name", "ours", "baseline", "ratio", "target", "met", "baseline vs itself", "beside"]);
    table.add_rows(rows.iter().map(|row| {
        [
            row.name.clone(),
            format!("{} {}", figure(row.ours), row.unit),
            format!("{} {}", figure(row.baseline), row.baseline_name),
            figure(row.ratio),
            format!("{} {}", row.relation, (row.target * 1e3).round() / 1e3),
            if row.met { "yes" } else { "NO" }.to_owned(),
            row.baseline_against_itself.map(figure).unwrap_or_default(),
            row.beside.iter().map(|(name, value)| format!("{name} {}", figure(*value))).collect::<Vec<_>>().join(", "),
        ]
    }));
    table
}

/// Three significant digits.
fn figure(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 9.0) };
    format!("{value:.*}", decimals as usize)
}
