//! All that the launcher has heard of a job. Reports and the exit status are functions of it.

use std::collections::HashSet;
use std::time::Instant;

use fatnode_node::records::Record;
use itertools::Itertools;

pub use super::rank::{Rank, Stage};
use crate::link::{FileNews, News};
use crate::plan::Role;
use crate::signals::Ending;

pub struct Journal {
    pub ranks: Vec<Rank>,
    /// What went wrong before the launcher began to stop the job, in the order it was heard.
    pub troubles: Vec<Trouble>,
    /// Whether the launcher has begun to stop the job. What goes wrong from then on is a consequence.
    pub stopping: bool,
    /// How the MPI launcher ended, unless fatnode ended it.
    pub mpiexec: Option<Ending>,
    /// Whether the job has several programs.
    pub is_fused: bool,
    /// Those of `--offload-io`, as typed.
    pub file_patterns: Vec<String>,
    /// The ranks whose host's file server has not ended.
    pub writing: HashSet<usize>,
    /// The programs that have server ranks.
    served: HashSet<usize>,
    /// A rank that has ended without starting MPI. That is harmless until another rank does start it.
    absentee: Option<usize>,
    uses_mpi: bool,
    /// How many ranks are not yet `gone`.
    present: usize,
}

/// A reason to stop the job. A number is a rank, and a second one a signal or a code.
#[derive(Debug, PartialEq)]
pub enum Trouble {
    /// The launcher has got this signal.
    Interrupted(i32),
    Failure(usize, String),
    /// It has ended badly without saying why.
    Died(usize, Ending),
    Aborted(usize, i32),
    CannotStart {
        rank: usize,
        status: u8,
        reason: String,
    },
    /// It has ended without a split, although its program has servers.
    NeverSplit(usize),
    /// It has ended without the record that closes a split.
    Unfinished(usize),
    /// The shim has not seen it start MPI: for this reason or, by the time of its end, for none that is known.
    Unseen(usize, Option<String>),
    /// It has ended with status 0 while it was a part of the MPI job.
    NeverFinalized(usize),
    Signalled(usize, i32),
    Lost(usize),
    MpiexecEnded,
}

impl Trouble {
    /// The rank that is to blame, if one is.
    pub fn culprit(&self) -> Option<usize> {
        match *self {
            Self::Interrupted(_) | Self::Signalled(..) | Self::Lost(_) | Self::MpiexecEnded => None,
            Self::Failure(rank, _)
            | Self::Died(rank, _)
            | Self::Aborted(rank, _)
            | Self::CannotStart { rank, .. }
            | Self::NeverSplit(rank)
            | Self::Unfinished(rank)
            | Self::Unseen(rank, _)
            | Self::NeverFinalized(rank) => Some(rank),
        }
    }

    /// Whether the MPI launcher is ending the job by itself.
    pub fn is_from_outside(&self) -> bool {
        matches!(self, Self::Aborted(..) | Self::Signalled(..) | Self::Lost(_) | Self::MpiexecEnded)
    }
}

impl Journal {
    pub fn new(ranks: Vec<Rank>) -> Self {
        Self {
            troubles: Vec::new(),
            stopping: false,
            mpiexec: None,
            is_fused: !ranks.iter().map(|rank| rank.program).all_equal(),
            served: ranks.iter().filter(|rank| rank.role == Role::Server).map(|rank| rank.program).collect(),
            file_patterns: Vec::new(),
            writing: ranks.iter().positions(|rank| rank.file_server.is_some()).collect(),
            absentee: None,
            uses_mpi: false,
            present: ranks.len(),
            ranks,
        }
    }

    /// Whether the program of `rank` has server ranks.
    pub fn is_served(&self, rank: &Rank) -> bool {
        self.served.contains(&rank.program)
    }

    /// The `items` of every rank, each with its rank.
    pub fn each<'a, T: 'a>(&'a self, items: fn(&Rank) -> &[T]) -> impl Iterator<Item = (usize, &'a T)> {
        self.ranks.iter().enumerate().flat_map(move |(number, rank)| items(rank).iter().map(move |item| (number, item)))
    }

    /// Whether every rank has gone.
    pub fn is_complete(&self) -> bool {
        self.present == 0
    }

    pub fn add(&mut self, trouble: Trouble) {
        // Agents take a last look for the shim as they are stopped.
        if !self.stopping || matches!(trouble, Trouble::Unseen(_, Some(_))) {
            self.troubles.push(trouble);
        }
    }

    /// Notes `news`. Returns whether the rank has now ended, in a job that can go on.
    pub fn note(&mut self, number: usize, news: News) -> bool {
        if let News::Files(news) = news {
            self.note_files(number, news);
            return false;
        }
        let Some(rank) = self.ranks.get_mut(number).filter(|rank| !rank.gone) else { return false };
        let has_ended = matches!(news, News::Ended(_));
        let has_gone = matches!(news, News::Vacated | News::Lost | News::CannotStart { .. });
        let is_undisturbed = !self.stopping && !rank.signalled;
        let trouble = match news {
            News::Arrived | News::Continued | News::Vacated | News::Output(..) | News::Files(_) => None,
            News::Started(_) => {
                rank.started = Some(Instant::now());
                None
            }
            News::CannotStart { status, reason } => Some(Trouble::CannotStart { rank: number, status, reason }),
            News::Unshimmed(reason) => Some(Trouble::Unseen(number, Some(reason))),
            News::Signalled(signal) => {
                rank.signalled = true;
                Some(Trouble::Signalled(number, signal))
            }
            News::Lost => Some(Trouble::Lost(number)),
            News::Record(record) => {
                if let (Record::Exiting(status), true) = (&record, is_undisturbed) {
                    rank.result = Some(*status);
                }
                self.uses_mpi |= record == Record::ShimStarting;
                rank.note(number, record)
            }
            News::Ended(ending) => {
                rank.ending = Some(ending);
                rank.stopped.get_or_insert_with(Instant::now);
                self.absentee = self.absentee.or((rank.shim.watch && rank.stage == Stage::Unseen).then_some(number));
                let fault = self.fault(number, ending);
                if is_undisturbed {
                    self.ranks[number].result = fault.is_none().then_some(ending.status());
                }
                fault.filter(|_| is_undisturbed)
            }
        };
        let absence = self.absentee.take_if(|_| self.uses_mpi).map(|absentee| Trouble::Unseen(absentee, None));
        trouble.or(absence).into_iter().for_each(|trouble| self.add(trouble));
        let may_leave = has_ended && self.troubles.is_empty();
        if has_gone || may_leave {
            self.ranks[number].gone = true;
            self.present -= 1;
        }
        may_leave
    }

    /// A file server outlasts the ranks.
    pub fn note_files(&mut self, number: usize, news: FileNews) {
        match news {
            FileNews::Failed(reason) => {
                self.ranks[number].file_losses.push(reason.clone());
                self.add(Trouble::Failure(number, reason));
            }
            FileNews::Finished(account) => {
                self.ranks[number].file_account = account;
                self.writing.remove(&number);
            }
        }
    }

    fn fault(&self, number: usize, ending: Ending) -> Option<Trouble> {
        let rank = &self.ranks[number];
        // Such a status is the program's alone, and no reason to stop the others.
        let is_own_business = self.is_fused && rank.has_left_mpi();
        if rank.failure.is_some() {
            None
        } else if ending != Ending::Exited(0) && !is_own_business {
            Some(Trouble::Died(number, ending))
        } else if rank.shim.are_essential() && rank.stage == Stage::Unseen {
            Some(Trouble::Unseen(number, None))
        } else if rank.stage != Stage::Unseen && !rank.has_left_mpi() {
            Some(Trouble::NeverFinalized(number))
        } else if ending != Ending::Exited(0) {
            None
        } else if !rank.has_split {
            self.is_served(rank).then_some(Trouble::NeverSplit(number))
        } else {
            (rank.clients.is_empty() && rank.servers.is_empty()).then_some(Trouble::Unfinished(number))
        }
    }
}
