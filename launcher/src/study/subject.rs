//! A program of a study.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::pattern::{Gauge, Pattern};
use super::template::Template;
use crate::colocate::{App, Site};
use crate::plan::Demand;
use crate::probes;
use crate::program::Input;

pub struct Subject {
    pub app: App,
    pub gauge: Gauge,
    pub fixed_ranks: bool,
    /// Without one, all its runs take place in the program's directory.
    pub template: Option<Template>,
}

impl Subject {
    /// The probes, each on half of the cores and with `work` for each of those ranks.
    pub fn probes(site: &Site, work: f64) -> Result<Vec<Self>> {
        let cores = site
            .hosts
            .iter()
            .zip(site.nodes()?)
            .map(|(host, node)| node.cores.len().min(host.slots.unwrap_or(usize::MAX)));
        let ranks = (cores.sum::<usize>() / 2).max(1);
        let probe = |name: &str| {
            let arguments = ["probe", name, "--work", &(work * ranks as f64).to_string()].map(Into::into);
            let app = App {
                name: name.to_owned(),
                command: [env::current_exe()?.into()].into_iter().chain(arguments).collect(),
                directory: env::current_dir()?,
                environment: Vec::new(),
                input: Input::Nothing,
                demand: Demand { ranks, ..Demand::default() },
                buffer: None,
                done_file: None,
            };
            let gauge = Gauge::Time(Pattern::parse(probes::TIME_PATTERN).expect("the pattern is valid"));
            Ok(Self { app, gauge, fixed_ranks: false, template: None })
        };
        probes::NAMES.into_iter().map(probe).collect()
    }

    /// The files that may decide its time: the executable, those that it is given, and those of its `--dir`.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let App { command, directory, input, .. } = &self.app;
        let executable = which::which_in(&command[0], env::var_os("PATH"), directory).ok();
        let stdin = if let Input::File(file) = input { Some(file) } else { None };
        let named = command.iter().chain(stdin).map(|word| directory.join(word));
        executable.into_iter().chain(named).chain(self.template.iter().flat_map(Template::files)).collect()
    }

    /// `app`, which is a run of this program, moved into a fresh `copy` of its directory if it has asked for one.
    pub fn settle(&self, mut app: App, copy: &Path) -> Result<App> {
        // fatnode's own input could be read by one run only.
        if app.input == Input::Inherited {
            app.input = Input::Nothing;
        }
        let Some(template) = &self.template else { return Ok(app) };
        template.copy_to(copy)?;
        let stdin = if let Input::File(file) = &mut app.input { Some(file) } else { None };
        // The copy has another parent.
        for word in app.command.iter_mut().chain(stdin).filter(|word| Path::new(word).starts_with("..")) {
            *word = app.directory.join(&word).into();
        }
        Ok(App { directory: copy.to_owned(), ..app })
    }
}
