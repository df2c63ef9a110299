//! Overlap against message size: a panel for each pattern, and a line with its spread for each engine.

use anyhow::Result;
use askama::Template;
use fatnode_node::size;
use itertools::Itertools;

use super::Section;
use crate::overlap::{Engine, Findings, Row};

/// The plotting area within a panel.
const LEFT: f64 = 44.0;
const WIDTH: f64 = 290.0;
const TOP: f64 = 10.0;
const HEIGHT: f64 = 170.0;
/// Lower values are drawn at the edge, and would otherwise flatten all the rest.
const RANGE: [f64; 2] = [-110.0, 120.0];

#[derive(Template)]
#[template(path = "overlap_chart.html")]
struct Chart<'a> {
    rows: &'a [Row],
    /// The base-2 logarithms of the least and the greatest size.
    span: [f64; 2],
}

pub fn section(findings: &Findings) -> Result<Section> {
    let (least, most) =
        findings.rows.iter().map(|row| (row.bytes as f64).log2()).minmax().into_option().unwrap_or_default();
    let note = format!(
        "Measured {}. At 100% the communication costs no time; below 0% doing both together is slower than one after \
         the other. Bars span the middle half of the repeats. A hollow point lies beyond the scale.",
        findings.path
    );
    Section::new("Overlap by message size", note, &Chart { rows: &findings.rows, span: [least - 1.0, most + 1.0] })
}

impl Chart<'_> {
    fn panels(&self) -> impl Iterator<Item = &[Row]> {
        self.rows.chunk_by(|a, b| a.pattern == b.pattern)
    }

    fn engines(&self) -> Vec<Engine> {
        self.rows.iter().map(|row| row.engine).unique().collect()
    }

    /// Sizes that have room for a label.
    fn labelled_sizes(&self) -> Vec<u64> {
        let sizes = self.rows.iter().map(|row| row.bytes).sorted();
        sizes.coalesce(|a, b| if self.x(&b) - self.x(&a) < 33.0 { Ok(a) } else { Err((a, b)) }).collect()
    }

    fn label(&self, bytes: &u64) -> String {
        size::show(*bytes).replace(".0 ", " ")
    }

    fn x(&self, bytes: &u64) -> f64 {
        (LEFT + WIDTH * ((*bytes as f64).log2() - self.span[0]) / (self.span[1] - self.span[0])).round()
    }

    fn y(&self, percent: &f64) -> f64 {
        (TOP + HEIGHT * (RANGE[1] - percent.clamp(RANGE[0], RANGE[1])) / (RANGE[1] - RANGE[0])).round()
    }

    fn is_beyond(&self, row: &Row) -> bool {
        !(RANGE[0]..=RANGE[1]).contains(&row.overlap_pct)
    }

    fn line(&self, panel: &[Row], engine: &Engine) -> String {
        let own = panel.iter().filter(|row| row.engine == *engine);
        own.map(|row| format!("{},{}", self.x(&row.bytes), self.y(&row.overlap_pct))).join(" ")
    }
}
