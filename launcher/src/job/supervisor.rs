//! Watches a job whose programs run, and stops it in good order when something goes wrong.

use std::os::fd::RawFd;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::signal::Signal;

use super::journal::{Journal, Stage, Trouble};
use super::logs::Logs;
use super::session::{Event, Session};
use crate::link::{FileNews, News, Order};
use crate::report::say;
use crate::signals::Ending;

/// A program that keeps others waiting for this long deserves a word.
const SLOW_START: Duration = Duration::from_secs(15);
/// Ranks that fail together get this long to say so, and news of a cause to catch up with its effects.
const SETTLING: Duration = Duration::from_millis(250);
/// Tools such as `timeout` send one signal twice.
const ECHO: Duration = Duration::from_millis(200);
/// Files that take longer than this to write out deserve a word.
const SLOW_DRAIN: Duration = Duration::from_secs(2);
const DYING: Duration = Duration::from_secs(5);

/// `members` holds the session's member for each rank.
pub fn supervise(
    session: Session,
    members: Vec<RawFd>,
    journal: Journal,
    logs: Logs,
    grace: Duration,
) -> Result<Journal> {
    let mut job = Supervisor { session, members, journal, logs, first_signal: None, signals: 0 };
    let in_trouble = |job: &Supervisor| !job.journal.troubles.is_empty();
    if !job.follow(Some(SLOW_START), in_trouble)? {
        warn_of_slow_start(&job.journal);
    }
    job.follow(None, in_trouble)?;
    if let Err(error) = job.logs.close() {
        job.journal.add(Trouble::Failure(0, format!("{error:#}")));
    }
    if in_trouble(&job) {
        job.stop(grace)?;
    } else {
        job.finish_files()?;
        job.session.await_mpiexec(None)?;
        job.session.close();
        job.journal.mpiexec = job.session.mpiexec_ending;
    }
    Ok(job.journal)
}

fn warn_of_slow_start(journal: &Journal) {
    let is_awaited = journal.is_fused && journal.ranks.iter().any(|rank| rank.stage == Stage::Starting);
    let mut served = journal.ranks.iter().filter(|rank| journal.is_served(rank)).peekable();
    if let Some(late) = journal.ranks.iter().find(|rank| is_awaited && rank.stage == Stage::Unseen) {
        say(format_args!("the others are waiting for `{}` to start MPI; if it never does, use --isolate", late.app));
    } else if served.peek().is_some() && !served.any(|rank| rank.has_split) {
        say("the program has not started its servers yet; if it does not use fatnode's offload engine, ask for none");
    }
}

struct Supervisor<'a> {
    session: Session<'a>,
    members: Vec<RawFd>,
    journal: Journal,
    logs: Logs<'a>,
    first_signal: Option<Instant>,
    /// How many times the user has asked to stop.
    signals: usize,
}

impl Supervisor<'_> {
    fn stop(&mut self, grace: Duration) -> Result<()> {
        let settled = Instant::now() + SETTLING;
        self.follow(Some(SETTLING), |job| job.signals > 0)?;
        self.journal.stopping = true;
        self.session.nodes.broadcast(&Order::Signal(Signal::SIGTERM as i32));
        let signals = self.signals;
        let hurried = move |job: &Self| job.signals > signals;
        if !self.follow(Some(SETTLING.min(grace)), hurried)? && grace > SETTLING {
            let grace_shown = humantime::format_duration(grace);
            say(format_args!("stopping: waiting up to {grace_shown} for accepted work to finish; Ctrl-C ends it now"));
            self.follow(Some(grace - SETTLING), hurried)?;
        }
        self.session.nodes.broadcast(&Order::Signal(Signal::SIGKILL as i32));
        self.follow(Some(DYING), |_| false)?;
        self.finish_files()?;

        // An aborting Hydra closes its pipes, which can kill a rank before there is other news.
        if let Trouble::Died(rank, Ending::Killed(signal)) = self.journal.troubles[0]
            && signal == Signal::SIGPIPE as i32
            && self.journal.troubles.iter().any(|later| matches!(later, Trouble::Signalled(..)))
        {
            self.journal.troubles[0] = Trouble::Signalled(rank, signal);
        }
        // After MPI_Abort the MPI launcher is ending the job itself, and its status is the program's.
        let from_outside = self.journal.troubles[0].is_from_outside();
        if !from_outside {
            self.session.dismiss(settled)?;
        }
        self.session.close();
        self.journal.mpiexec = self.session.mpiexec_ending.filter(|_| from_outside);
        Ok(())
    }

    /// Waits until the file servers have written all, however long that takes, unless the user asks to stop once more.
    fn finish_files(&mut self) -> Result<()> {
        if self.journal.file_patterns.is_empty() {
            return Ok(());
        }
        self.session.nodes.broadcast(&Order::FinishFiles);
        let mut notice = Some(Instant::now() + SLOW_DRAIN);
        let is_cut_off = |job: &Self, rank: usize| !job.session.nodes.members.contains_key(&job.members[rank]);
        let mut cut_off: Vec<_> = self.journal.writing.iter().copied().filter(|&rank| is_cut_off(self, rank)).collect();
        loop {
            for rank in cut_off.drain(..) {
                let host = &self.journal.ranks[rank].host;
                let loss = format!("possibly incomplete: the files offloaded on {host}, whose server left no account");
                self.journal.note_files(rank, FileNews::Failed(loss));
                self.journal.note_files(rank, FileNews::Finished(None));
            }
            if self.journal.writing.is_empty() {
                break;
            }
            match self.session.next(notice)? {
                None => {
                    notice = None;
                    say("waiting for the offloaded files to be written; Ctrl-C leaves that to the servers");
                }
                Some(Event::News(rank, News::Files(news))) => self.journal.note_files(rank, news),
                Some(Event::News(rank, News::Lost))
                    if self.journal.writing.contains(&rank) && is_cut_off(self, rank) =>
                {
                    cut_off.push(rank);
                }
                // Only who has read the notice can mean it.
                Some(Event::Stop(signal)) if notice.is_none() && signal != Signal::SIGTERM => {
                    self.journal.add(Trouble::Interrupted(signal as i32));
                    cut_off.extend(&self.journal.writing);
                }
                Some(_) => {}
            }
        }
        if !self.journal.stopping {
            self.members.iter().enumerate().for_each(|(rank, &member)| self.session.release(member, rank));
        }
        Ok(())
    }

    /// Follows the job until all ranks have gone or `enough` holds. Returns `false` if `limit` passes first.
    fn follow(&mut self, limit: Option<Duration>, enough: impl Fn(&Self) -> bool) -> Result<bool> {
        let deadline = limit.map(|limit| Instant::now() + limit);
        while !self.journal.is_complete() && !enough(self) {
            match self.session.next(deadline)? {
                None => return Ok(false),
                Some(Event::News(rank, News::Output(stream, bytes))) => {
                    if let Err(error) = self.logs.append(self.journal.ranks[rank].program, stream, &bytes) {
                        self.journal.add(Trouble::Failure(rank, format!("{error:#}")));
                    }
                }
                Some(Event::News(rank, news)) => {
                    // A batch system may clear a node once its last agent has left.
                    if self.journal.note(rank, news) && self.journal.file_patterns.is_empty() {
                        self.session.release(self.members[rank], rank);
                    }
                }
                Some(Event::Stop(_)) if self.first_signal.is_some_and(|first| first.elapsed() < ECHO) => {}
                Some(Event::Stop(signal)) => {
                    self.first_signal.get_or_insert_with(Instant::now);
                    self.signals += 1;
                    self.journal.add(Trouble::Interrupted(signal as i32));
                }
                Some(Event::MpiexecEnded(_)) => self.journal.add(Trouble::MpiexecEnded),
            }
        }
        Ok(true)
    }
}
