//! From the command line or a job file to a study.

use anyhow::Result;
use fatnode_colocate::MAX_PROGRAMS;
use itertools::Itertools;

use super::Study;
use super::subject::Subject;
use super::template::Template;
use crate::colocate::request::{Entry, Request};
use crate::colocate::{self, App, Mode, Site};
use crate::error::usage;
use crate::report::warn_of_refusal;

const DEFAULT_REPEATS: usize = 3;

impl Study {
    pub fn requested(request: &Request, site: &Site) -> Result<Self> {
        let options = &request.options;
        if let Some(reason) = objection(request) {
            return Err(usage(reason));
        }
        let subjects = if request.entries.is_empty() {
            Subject::probes(site, options.study.probe_work.unwrap_or(1.0))?
        } else {
            let job = request.job()?;
            let runnable = colocate::check(site, &job).map(drop);
            if site.options.dry_run {
                warn_of_refusal(runnable)
            } else {
                runnable?
            }
            job.apps.into_iter().zip(&request.entries).map(|(app, entry)| subject(app, entry, site)).try_collect()?
        };
        let repeats = options.study.repeats.unwrap_or(DEFAULT_REPEATS);
        Ok(Self { subjects, layout: options.layout, mode: options.mode(), profile: options.profile, repeats })
    }
}

fn objection(request: &Request) -> Option<String> {
    let count = request.entries.len();
    Some(if count > MAX_PROGRAMS {
        format!("a study takes at most {MAX_PROGRAMS} programs, not {count}; study them in groups")
    } else if request.is_ensemble() {
        "a study takes no ensemble; name one member as a program, and it is paired with itself".to_owned()
    } else if request.options.mode() == Mode::SharedWorld {
        "a study runs each program alone, which coupled programs cannot do; drop --shared-world".to_owned()
    } else if count > 0 && request.options.study.probe_work.is_some() {
        "--probe-work is for a study with no programs; drop it".to_owned()
    } else {
        return None;
    })
}

fn subject(app: App, entry: &Entry, site: &Site) -> Result<Subject> {
    let (treatment, has_directory) = (&entry.options.treatment, entry.options.dir.is_some());
    if !has_directory && !treatment.link.is_empty() {
        return Err(usage(format!("--link needs a directory to copy; give `{}` a --dir", app.name)));
    }
    let is_copied = has_directory && !site.options.dry_run;
    let template = is_copied.then(|| Template::new(&app.directory, &treatment.link)).transpose()?;
    let out = site.options.out.as_deref().and_then(|out| out.canonicalize().ok());
    if template.as_ref().zip(out).is_some_and(|(template, out)| template.is_at(&out)) {
        return Err(usage(format!(
            "--out is the --dir of `{}`, which a study leaves as it is; name another",
            app.name
        )));
    }
    Ok(Subject { app, gauge: treatment.gauge(), fixed_ranks: treatment.fixed_ranks, template })
}
