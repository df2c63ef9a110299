//! When each program ran.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::Result;
use askama::Template;
use itertools::Itertools;

use super::Section;
use super::palette::Palette;
use crate::report::saved::{App, Study};
use crate::report::table::seconds;

/// Up to this many programs get a lane each. More share lanes, as the members of an ensemble share cores.
const NAMED_LANES: usize = 24;
const SHOWN_LANES: usize = 128;
const SHOWN_BARS: usize = 10_000;

#[derive(Template)]
#[template(path = "timeline.html")]
struct Timeline<'a> {
    lanes: Vec<Lane>,
    end_s: f64,
    palette: &'a Palette<'a>,
}

#[derive(Default)]
struct Lane {
    label: String,
    bars: Vec<App>,
}

pub fn of_job(programs: &[App], wall_s: f64, palette: &Palette) -> Result<Section> {
    let mut note = "From the launch to each program's end.".to_owned();
    let lanes = if programs.len() <= NAMED_LANES {
        programs.iter().map(|app| Lane { label: app.name.clone(), bars: vec![app.clone()] }).collect()
    } else {
        let ran = programs.iter().filter(|app| app.wall_s > 0.0).collect_vec();
        let lanes = packed(&ran);
        let shown: usize = lanes.iter().map(|lane| lane.bars.len()).sum();
        if shown < ran.len() {
            note += &format!(" It shows {shown} of the {} that ran.", ran.len());
        }
        lanes
    };
    Timeline::section(lanes, wall_s, palette, note)
}

/// The best `pair` of a study, one after the other and side by side.
pub fn of_study(study: &Study, pair: &[App], palette: &Palette) -> Result<Section> {
    let names = study.pairs.iter().take(1).flat_map(|best| [&best.a, &best.b]);
    let alone = names.filter_map(|name| study.alone.iter().find(|alone| alone.best && alone.name == *name));
    let mut end_s = 0.0;
    let turns = pair.iter().zip(alone).map(|(app, alone)| {
        let turn = App { start_s: end_s, wall_s: alone.time_s.mean, ranks: alone.ranks, ..app.clone() };
        end_s += turn.wall_s;
        turn
    });
    let mut lanes = vec![Lane { label: "taking turns".to_owned(), bars: turns.collect() }];
    lanes.extend(pair.iter().map(|app| Lane { label: "together".to_owned(), bars: vec![app.clone()] }));
    Timeline::section(lanes, 0.0, palette, "One run of each program of the best pair, in mean times.".to_owned())
}

/// Puts each program in the lane that has been free the longest, or in a new one.
fn packed(programs: &[&App]) -> Vec<Lane> {
    let microseconds = |seconds: f64| (seconds * 1e6) as u64;
    let mut lanes: Vec<Lane> = Vec::new();
    let mut ends = BinaryHeap::new();
    for &app in programs.iter().sorted_by_key(|app| microseconds(app.start_s)) {
        let lane = match ends.peek() {
            Some(&Reverse((end, lane))) if end <= microseconds(app.start_s) => {
                ends.pop();
                lane
            }
            _ => {
                lanes.push(Lane::default());
                lanes.len() - 1
            }
        };
        ends.push(Reverse((microseconds(app.start_s + app.wall_s), lane)));
        lanes[lane].bars.push(app.clone());
    }
    let mut room = SHOWN_BARS;
    lanes.truncate(SHOWN_LANES);
    lanes.retain_mut(|lane| {
        lane.bars.truncate(room);
        room -= lane.bars.len();
        !lane.bars.is_empty()
    });
    lanes
}

impl Timeline<'_> {
    fn section(lanes: Vec<Lane>, least_s: f64, palette: &Palette, note: String) -> Result<Section> {
        let ends = lanes.iter().flat_map(|lane| &lane.bars).map(|app| app.start_s + app.wall_s);
        let end_s = ends.fold(least_s.max(1e-3), f64::max);
        Section::new("Timeline", note, &Timeline { lanes, end_s, palette })
    }

    fn percent(&self, time_s: &f64) -> String {
        format!("{:.2}%", 100.0 * time_s / self.end_s)
    }

    /// Round times, at most eight.
    fn ticks(&self) -> Vec<f64> {
        let decade = 10_f64.powf((self.end_s / 8.0).log10().floor());
        let step = [1.0, 2.0, 5.0].map(|factor| factor * decade).into_iter().find(|step| self.end_s / step < 8.0);
        let step = step.unwrap_or(10.0 * decade);
        (0..8).map(|count| (f64::from(count) * step * 1e6).round() / 1e6).filter(|&tick| tick <= self.end_s).collect()
    }

    fn caption(&self, app: &App) -> String {
        let ending = match app.exit_code {
            Some(0) => "",
            Some(_) => ", failed",
            None => ", did not finish",
        };
        format!("{}, {}{ending}", app.name, seconds(app.wall_s))
    }
}

#[test]
fn a_lane_is_reused_only_once_it_is_free() {
    let apps = [(0.0, 2.0), (0.0, 1.0), (1.5, 1.0), (1.8, 1.0), (2.0, 1.0)];
    let apps = apps.map(|(start_s, wall_s)| App { start_s, wall_s, ..App::default() });
    let starts = |lane: &Lane| lane.bars.iter().map(|app| app.start_s).collect_vec();
    assert_eq!(packed(&apps.each_ref()).iter().map(starts).collect_vec(), [vec![0.0, 2.0], vec![0.0, 1.5], vec![1.8]]);
}
