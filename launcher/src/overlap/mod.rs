//! `fatnode overlap`: one run for each engine. The first has none; it fixes the amount of
//! computation, and measures C and N for all.

mod findings;
mod options;
pub mod ranks;
mod runs;

use std::time::Instant;

use anyhow::Result;
use fatnode_node::size;
use fatnode_progress_overlap::Pattern;
use fatnode_progress_overlap::survey::{Case, Survey};
use itertools::Itertools;

pub use findings::{Findings, Row};
pub use options::{Engine, Options};

use crate::error::usage;
use crate::job::{Journal, Outcome};
use crate::report::{self, ResultFile, Verdict};
use crate::signals::Signals;
use runs::Runs;

/// Returns the exit status.
pub fn run(options: &Options) -> Result<u8> {
    let (began, survey) = (Instant::now(), options.survey().map_err(usage)?);
    let mut runs = Runs::new(options)?;
    let engines = runs.engines()?;
    if options.launch.dry_run {
        return runs.with_job(Engine::Fatnode, &survey, |job| report::dry_run(job, 0, None)).map(|()| 0);
    }
    let result_file = options.launch.out.as_deref().map(ResultFile::prepare).transpose()?;
    let signals = Signals::catch()?;
    if survey.cases.iter().any(|case| case.pattern == Pattern::Rma) {
        runs.find_one_sided_transport(&signals)?;
    }
    let measure = |engine, survey: &Survey| runs.with_job(engine, survey, |job| job.run(&signals));

    let first = measure(Engine::Off, &survey)?;
    let mut verdict = Verdict::of(&first.journal);
    let (measured, mut skipped): (Vec<_>, Vec<_>) =
        survey.cases.iter().zip(&first.journal.ranks[0].overlap).partition_map(|(case, times)| match times {
            Ok(off) => itertools::Either::Left((Case { work: Some(off.work), ..*case }, off)),
            Err(reason) => itertools::Either::Right(format!(
                "{} with {} was left out: {reason}",
                case.pattern,
                size::show(case.bytes)
            )),
        });
    let mut rows = measured.iter().map(|(case, off)| vec![Row::new(case, Engine::Off, off, &off.total)]).collect_vec();
    let fixed = Survey { cases: measured.iter().map(|(case, _)| *case).collect(), may_skip: false, ..survey };
    for engine in engines {
        if verdict.status != 0 || measured.is_empty() {
            break;
        }
        let Outcome { journal, .. } = measure(engine, &fixed)?;
        for ((case, off), times, rows) in itertools::izip!(&measured, &journal.ranks[0].overlap, &mut rows) {
            match times {
                Ok(times) => rows.push(Row::new(case, engine, off, &times.total)),
                Err(reason) => skipped.push(format!(
                    "{} with {} was left out for engine {engine}: {reason}",
                    case.pattern,
                    size::show(case.bytes)
                )),
            }
        }
        verdict = Verdict::of(&journal);
    }

    let (rows, path) = (rows.into_iter().flatten().collect_vec(), path(&first.journal));
    if rows.is_empty() {
        verdict.status = verdict.status.max(1);
    }
    let ranks = &first.journal.ranks;
    let advice = if verdict.status != 0 {
        "The measurement did not finish, so there is no advice.".to_owned()
    } else if !ranks.iter().flat_map(|rank| rank.cpus.iter().map(|cpu| (&rank.host, cpu))).all_unique() {
        "Ranks shared cores, so these figures show the scheduler; measure with no more ranks than cores.".to_owned()
    } else {
        findings::advice(&rows, path, ranks.iter().all(|rank| rank.spare.is_some()))
    };
    let findings = Findings { path: path.to_owned(), advice, rows, skipped };
    findings.skipped.iter().chain(&verdict.causes).for_each(report::say);
    report::print(&format!("{}\n\nMeasured {path}.\n{}", findings.table().text(usize::MAX), findings.advice))?;
    let whole = Outcome { wall: began.elapsed(), ..first };
    result_file.map_or(Ok(()), |file| file.write_overlap(&whole, &verdict, &findings))?;
    Ok(verdict.status)
}

/// Ranks are dealt to the nodes in turn, so neighbours share a node only if a node has more than its part.
fn path(journal: &Journal) -> &'static str {
    match journal.ranks.iter().map(|rank| &rank.host).unique().count() {
        1 => "within one node",
        hosts if hosts == journal.ranks.len() => "between nodes",
        _ => "between and within nodes",
    }
}
