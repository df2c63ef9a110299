//! What `fatnode overlap` has found, as `result.json` holds it, and the advice that follows.

use fatnode_node::records::OverlapTimes;
use fatnode_node::size;
use fatnode_progress_overlap::survey::Case;
use fatnode_progress_overlap::{Overlap, Pattern};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Engine;
use crate::report::table::{Cell, Table, Topic, rounded};

/// A difference of fewer percentage points may be noise.
const NOTABLE: f64 = 20.0;
const HIDDEN: f64 = 75.0;

const TOPIC: Topic = Topic {
    key: "overlap",
    title: "Overlap",
    note: "C is the computation alone and N the communication alone, both with no engine. T is both together. \
           Overlap is (C + N − T) / min(C, N), and its range is that of the middle half of the repeats.",
};

#[derive(Serialize, Deserialize)]
pub struct Findings {
    /// Where the peers were, in words.
    pub path: String,
    pub advice: String,
    pub rows: Vec<Row>,
    /// The cases that were left out, and why.
    pub skipped: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub pattern: Pattern,
    pub bytes: u64,
    pub engine: Engine,
    pub compute_s: f64,
    pub network_s: f64,
    pub total_s: f64,
    pub overlap_pct: f64,
    pub overlap_low_pct: f64,
    pub overlap_high_pct: f64,
}

impl Row {
    /// `off` is from the run with no engine.
    pub fn new(case: &Case, engine: Engine, off: &OverlapTimes, total: &[f64]) -> Self {
        let Overlap { compute_s, network_s, total_s, percent, spread } = Overlap::of(&off.compute, &off.network, total);
        let (Case { pattern, bytes, .. }, [overlap_low_pct, overlap_high_pct]) = (*case, spread);
        Self {
            pattern,
            bytes,
            engine,
            compute_s,
            network_s,
            total_s,
            overlap_pct: percent,
            overlap_low_pct,
            overlap_high_pct,
        }
    }
}

impl Findings {
    pub fn table(&self) -> Table {
        fn time(seconds: f64) -> Cell {
            let (scale, unit) = if seconds < 1e-3 { (1e6, "µs") } else { (1e3, "ms") };
            Cell::figure(Some(seconds), |seconds| format!("{} {unit}", rounded(seconds * scale)))
        }
        fn percent(value: f64) -> Cell {
            Cell::figure(Some(value), |value| format!("{}%", value.round() as i64))
        }
        Table::new(
            TOPIC,
            &self.rows,
            &[
                ("pattern", "pattern", |row| Cell::text(row.pattern)),
                ("bytes", "size", |row| Cell::figure(Some(row.bytes), size::show)),
                ("engine", "engine", |row| Cell::text(row.engine)),
                ("compute_s", "C", |row| time(row.compute_s)),
                ("network_s", "N", |row| time(row.network_s)),
                ("total_s", "T", |row| time(row.total_s)),
                ("overlap_pct", "overlap", |row| percent(row.overlap_pct)),
                ("overlap_low_pct", "from", |row| percent(row.overlap_low_pct)),
                ("overlap_high_pct", "to", |row| percent(row.overlap_high_pct)),
            ],
        )
    }
}

/// One sentence, from each engine's mean over the patterns at each size.
pub fn advice(rows: &[Row], path: &str, has_spare_cpus: bool) -> String {
    let sizes = rows.iter().map(|row| row.bytes).sorted().dedup().collect_vec();
    let mean = |engine: Engine, bytes: u64| {
        let values = rows
            .iter()
            .filter(|row| (row.engine, row.bytes) == (engine, bytes))
            .map(|row| row.overlap_pct)
            .collect_vec();
        (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
    };
    let Some((&largest, off)) = sizes.last().and_then(|bytes| Some((bytes, mean(Engine::Off, *bytes)?))) else {
        return "Nothing could be measured.".to_owned();
    };
    let gains = |engine, bytes| {
        mean(engine, bytes).zip(mean(Engine::Off, bytes)).is_some_and(|(with, off)| with > off.max(0.0) + NOTABLE)
    };
    let [ours, native] =
        [Engine::Fatnode, Engine::Native].map(|engine| mean(engine, largest).filter(|_| gains(engine, largest)));
    let size = size::show(largest);
    let (engine, remedy, with) = match (ours, native) {
        (ours, Some(native)) if ours.is_none_or(|ours| native > ours + NOTABLE) => {
            (Engine::Native, "Turn on the MPI's own progress thread", native)
        }
        (Some(ours), _) => (Engine::Fatnode, "Run with --progress", ours),
        _ if off >= HIDDEN => {
            return format!("This MPI hides {off:.0}% of {size} transfers {path} by itself, so it needs no engine.");
        }
        _ if rows.iter().all(|row| row.engine == Engine::Off) => {
            return format!(
                "With no engine, {off:.0}% of {size} transfers {path} is hidden; measure with --engine fatnode to see if that helps."
            );
        }
        _ => {
            let hope = if has_spare_cpus { "" } else { ", or measure again with a core to spare for each rank" };
            return format!("No engine hides transfers of up to {size} {path} here, so run without --progress{hope}.");
        }
    };
    let from =
        size::show(*sizes.iter().rev().take_while(|&&bytes| gains(engine, bytes)).last().expect("the largest gains"));
    format!(
        "{remedy} if your program computes during transfers of {from} or more {path}: at {size} it hides {with:.0}% of them, against {off:.0}% without."
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For the overlap of `off`, `fatnode` and `native` at 1 KiB, 1 MiB and 1 GiB.
    fn advice_for(percents: [[f64; 3]; 3]) -> String {
        let off = OverlapTimes { compute: vec![100.0], network: vec![100.0], ..OverlapTimes::default() };
        let rows =
            [Engine::Off, Engine::Fatnode, Engine::Native].into_iter().zip(percents).flat_map(|(engine, percents)| {
                let case = |power: u32| Case { pattern: Pattern::Chain, bytes: 1024u64.pow(power), work: None };
                (1..)
                    .zip(percents)
                    .map(|(power, percent)| Row::new(&case(power), engine, &off, &[200.0 - percent]))
                    .collect_vec()
            });
        advice(&rows.collect_vec(), "between nodes", false)
    }

    #[test]
    fn the_advice_names_the_engine_that_gains_and_the_size_from_which_it_does() {
        let ours = advice_for([[0.0; 3], [5.0, 70.0, 90.0], [-50.0, -9.0, 95.0]]);
        assert!(
            ours.starts_with("Run with --progress")
                && ours.contains("of 1.0 MiB or more between nodes: at 1.0 GiB it hides 90%"),
            "{ours}"
        );
        assert!(advice_for([[0.0; 3], [0.0, 0.0, 40.0], [0.0, 0.0, 90.0]]).starts_with("Turn on the MPI's own"));
    }

    #[test]
    fn no_engine_is_advised_without_a_gain() {
        assert!(advice_for([[90.0; 3]; 3]).contains("needs no engine"));
        assert!(advice_for([[-40.0; 3], [5.0; 3], [-9.0; 3]]).contains("run without --progress, or measure again"));
    }
}
