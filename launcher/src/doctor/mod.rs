//! `fatnode doctor`: what this machine allows, each finding with its remedy.

mod limits;
mod mpi;
mod probe;
mod pulling;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

pub use probe::Probe;

use crate::cli::Doctor;
use crate::report::{FORMAT, print, print_json};

#[derive(Debug, Serialize)]
struct Finding {
    topic: &'static str,
    level: Level,
    found: String,
    remedy: Option<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Ok,
    /// Some jobs will be slower, or fail.
    Warning,
    /// No job will run.
    Problem,
}

impl Finding {
    fn new(topic: &'static str, found: impl Into<String>) -> Self {
        Self { topic, level: Level::Ok, found: found.into(), remedy: None }
    }

    fn warn_if(self, condition: bool, remedy: &'static str) -> Self {
        if condition { Self { level: Level::Warning, remedy: Some(remedy), ..self } } else { self }
    }

    fn problem(self, remedy: &'static str) -> Self {
        Self { level: Level::Problem, remedy: Some(remedy), ..self }
    }

    fn show(&self) -> String {
        let level = format!("{:?}", self.level).to_lowercase();
        let remedy = self.remedy.map(|remedy| format!("\n{:24}remedy: {remedy}", "")).unwrap_or_default();
        format!("{level:9}{:15}{}{remedy}", self.topic, self.found)
    }
}

/// Returns the exit status: 1 if no job would run.
pub fn examine(options: &Doctor) -> Result<u8> {
    let mut findings = mpi::findings(options.launcher.as_deref());
    findings.push(pulling::finding()?);
    findings.extend(limits::findings()?);
    if options.format.json {
        print_json(&serde_json::json!({ "format": FORMAT, "findings": findings }))?;
    } else {
        print(&findings.iter().map(Finding::show).join("\n"))?;
    }
    Ok(findings.iter().any(|finding| finding.level == Level::Problem).into())
}
