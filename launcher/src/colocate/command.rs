//! `fatnode colocate`.

use anyhow::Result;

use super::request::{Colocate, Request};
use super::{Site, ensemble, preview, run};
use crate::report::{self, ResultFile};
use crate::study::Study;

/// Returns the exit status.
pub fn colocate(typed: &Colocate) -> Result<u8> {
    let request = Request::read(typed)?;
    let site = Site::new(&request.options.launch, request.options.oversubscribe)?;
    if request.options.study.study {
        return Study::requested(&request, &site)?.run(&site).map(|()| 0);
    }
    typed.job.study.refuse_without_study()?;
    let job = request.job()?;
    if site.options.dry_run {
        report::warn_of_refusal(run::check(&site, &job));
        return if request.is_ensemble() { preview::ensemble(&site, &job) } else { preview::programs(&site, &job) }
            .map(|()| 0);
    }
    run::check(&site, &job)?;
    let result_file = ResultFile::prepare(&job.logs)?;
    let outcomes =
        if request.is_ensemble() { ensemble::run(&site, &job, &request.options) } else { run::run(&site, &job) }?;
    report::closing::print(&job, &outcomes, request.is_ensemble());
    result_file.write_colocated(&job, &outcomes)?;
    Ok(outcomes.status)
}
