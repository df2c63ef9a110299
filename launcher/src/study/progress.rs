//! How far a study has come: a bar on a terminal, and a line for each run in a log.

use std::time::Duration;

use fatnode_colocate::Run;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use crate::report::say;

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(done: usize, all: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} runs, {elapsed}{prefix}: {wide_msg}");
        let bar =
            ProgressBar::new(all as u64).with_style(style.expect("the template is valid")).with_position(done as u64);
        bar.reset_eta();
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_secs(1));
        }
        Self(bar)
    }

    /// Shows `run` while `make` makes it.
    pub fn during<T>(&self, run: &Run, make: impl FnOnce() -> T) -> T {
        let Self(bar) = self;
        if bar.is_hidden() {
            say(format_args!("run {} of {}: {}", bar.position() + 1, bar.length().unwrap_or_default(), run.setup));
        }
        bar.set_message(run.setup.to_string());
        let made = make();
        bar.inc(1);
        bar.set_prefix(format!(", about {:#} to go", HumanDuration(bar.eta())));
        made
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
