//! The MPI program that `fatnode overlap` launches.

use anyhow::{Context, Result};
use fatnode_node::records::Record;
use fatnode_progress_overlap::survey::Survey;
use itertools::Itertools;
use mpi::traits::Communicator;

use crate::report::say;

/// Times `survey`, which is JSON, and says how far it is under the name of `engine`.
pub fn run(engine: &str, survey: &str) -> Result<()> {
    let survey: Survey = serde_json::from_str(survey)?;
    let universe = mpi::initialize().context("MPI is running already")?;
    let world = universe.world();
    anyhow::ensure!(
        world.size() > 1,
        "each rank is alone in its world: the launcher does not suit the MPI; see --launcher"
    );
    let mut patterns = survey.cases.iter().map(|case| case.pattern).dedup().enumerate().peekable();
    let count = patterns.clone().count();
    let mut upcoming = survey.cases.iter();
    let mut announce_next = || {
        let next = upcoming.next().map(|case| case.pattern);
        if let Some((done, pattern)) = patterns.next_if(|(_, pattern)| Some(*pattern) == next && world.rank() == 0) {
            say(format_args!("engine {engine}: {pattern} ({} of {count})", done + 1));
        }
    };
    announce_next();
    let outcome = survey.run(&world, |times| {
        if world.rank() == 0 {
            Record::Overlap(times).send();
        }
        announce_next();
    });
    if let Err(error) = outcome {
        fatnode_node::records::report_failure(&error.to_string());
        std::process::exit(1);
    }
    Ok(())
}
