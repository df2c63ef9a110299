//! The HTML report: one file, with no scripts and nothing to fetch. The templates escape all text.

mod heat_map;
mod node_map;
mod overlap_chart;
mod page;
mod palette;
mod timeline;

use anyhow::Result;
use fatnode_colocate::Effect;
use itertools::Itertools;

pub use page::{Page, Section, Tone};

use super::counted;
use super::saved::{App, Saved};
use super::table::{Table, seconds};
use crate::plan::Role;
use palette::Palette;

const SHOWN_CAUSES: usize = 100;

/// The page of one result, which ends with its `tables`.
pub fn of_result(saved: &Saved, tables: &[Table]) -> Result<Page> {
    let programs = saved.programs();
    let palette = Palette::new(&programs);
    let mut facts = Vec::new();
    let mut sections = Vec::new();
    let (title, tone) = match &saved.study {
        Some(study) => {
            facts.extend([counted(study.repeats, "repeat"), format!("{} of runs", seconds(saved.wall_s))]);
            if !study.pairs.is_empty() {
                sections.extend([heat_map::section(study)?, timeline::of_study(study, &programs, &palette)?]);
            }
            let tone = match study.pairs.first().map(|pair| pair.m1_effect) {
                _ if !study.recommended.is_empty() => Tone::Good,
                Some(Effect::Loss) => Tone::Bad,
                _ => Tone::Neutral,
            };
            ("Co-location study", tone)
        }
        None if saved.overlap.is_some() => {
            sections.extend(saved.overlap.as_ref().map(overlap_chart::section).transpose()?);
            ("Overlap", if saved.exit_code == 0 { Tone::Neutral } else { Tone::Bad })
        }
        None => {
            let ranks = saved.placement.iter().filter(|placed| placed.role != Role::Progress).count();
            let ranks = ranks.saturating_sub(saved.file_servers.len());
            facts.extend([counted(ranks, "rank"), format!("exit status {}", saved.exit_code)]);
            sections.push(timeline::of_job(&programs, saved.wall_s, &palette)?);
            let title = if saved.apps.is_empty() { "Run" } else { "Co-located job" };
            (title, if saved.exit_code == 0 { Tone::Good } else { Tone::Bad })
        }
    };
    if !saved.placement.is_empty() {
        facts.insert(0, counted(saved.host_count(), "host"));
        sections.push(node_map::section(saved, &palette)?);
    }
    sections.extend(Section::of_tables(tables)?);
    let details = saved.causes.iter().take(SHOWN_CAUSES).chain(&saved.last_output).cloned().collect();
    Ok(Page { title, tone, verdict: verdict(saved), details, facts, sections })
}

/// What a study has found, or how a job went.
pub fn verdict(saved: &Saved) -> String {
    if let Some(study) = &saved.study {
        return study.verdict.clone();
    }
    if let Some(findings) = &saved.overlap {
        return findings.advice.clone();
    }
    let programs = saved.programs();
    let who = |apps: &[&App]| match apps {
        [_] | [_, _] => apps.iter().map(|app| &app.name).join(" and "),
        _ => counted(apps.len(), "program"),
    };
    let failed = programs.iter().filter(|app| app.has_failed()).collect_vec();
    let time = seconds(saved.wall_s);
    match (saved.exit_code, failed.len()) {
        (0, _) => format!("{} finished in {time}.", who(&programs.iter().collect_vec())),
        (_, 0) => format!("The job was stopped after {time}."),
        _ => format!("{} failed, and the job ended after {time}.", who(&failed)),
    }
}
