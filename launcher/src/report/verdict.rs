//! From all that went wrong to its root cause and the exit status.

use fatnode_node::checkpoint::Event;

use crate::checkpoint::STOPPED_EARLY;
use crate::job::{Journal, Trouble};
use crate::signals::{self, Ending};

#[derive(Debug, PartialEq)]
pub struct Verdict {
    pub status: u8,
    /// Empty if all went well.
    pub causes: Vec<String>,
}

impl Verdict {
    pub fn of(journal: &Journal) -> Self {
        let Some(first) = journal.troubles.first() else {
            let ending = journal.mpiexec.filter(|ending| ending.status() != 0);
            if ending.is_none() && journal.each(|rank| &rank.checkpoints).any(|(_, event)| *event == Event::Stopping) {
                return Self {
                    status: STOPPED_EARLY,
                    causes: vec!["stopped early; submit the job again to go on".into()],
                };
            }
            let causes = ending.iter().map(|ending| format!("every rank ended well, but the MPI launcher {ending}"));
            return Self { status: ending.map_or(0, Ending::status), causes: causes.collect() };
        };
        // The effects of `MPI_Abort` on another host can overtake the news of it.
        let abort = journal.troubles.iter().find(|trouble| matches!(trouble, Trouble::Aborted(..)));
        let first = abort.filter(|_| first.is_from_outside()).unwrap_or(first);
        // A program without the shim upsets the others' MPI, which may fail before that is seen.
        let unshimmed = journal.troubles.iter().find(|trouble| matches!(trouble, Trouble::Unseen(_, Some(_))));
        let first = unshimmed.filter(|_| !matches!(first, Trouble::Interrupted(_))).unwrap_or(first);
        let (mut status, cause) = explain(journal, first);
        let mut causes = vec![cause];
        match first {
            // A rank's complaint about a dead peer can overtake the news of that death.
            Trouble::Failure(..) => {
                let is_death = |trouble: &&Trouble| matches!(trouble, Trouble::Died(..) | Trouble::Unfinished(_));
                if let Some(death) = journal.troubles.iter().find(is_death) {
                    let cause;
                    (status, cause) = explain(journal, death);
                    causes.push(cause);
                }
            }
            // What fails while the servers finish, such as a full disk, is news.
            Trouble::Interrupted(_) => {
                let late = journal.ranks.iter().find_map(|rank| rank.failure.as_ref());
                causes.extend(late.map(|reason| format!("while stopping: {reason}")));
            }
            _ => {}
        }
        Self { status, causes }
    }
}

/// The exit status that `trouble` leads to, and its description.
pub fn explain(journal: &Journal, trouble: &Trouble) -> (u8, String) {
    let who = |number: usize| &journal.ranks[number];
    let from_outside = |otherwise: u8, sign: String| {
        let suspects = "MPI_Abort, an exit without MPI_Finalize, the batch system or a failed host";
        let status = journal.mpiexec.map(Ending::status).filter(|&status| status != 0);
        (status.unwrap_or(otherwise), format!("the job was ended by {suspects} ({sign})"))
    };
    match *trouble {
        Trouble::Interrupted(signal) => {
            (Ending::Killed(signal).status(), format!("stopped by {}", signals::name(signal)))
        }
        Trouble::Failure(rank, ref reason) => match journal.ranks[rank].ending {
            Some(Ending::Exited(status @ 1..)) => (status, reason.clone()),
            _ => (1, reason.clone()),
        },
        Trouble::Died(rank, ending) => (ending.status(), format!("{} {ending}", who(rank))),
        Trouble::Aborted(rank, code) => {
            ((code as u8).max(1), format!("{} called MPI_Abort with code {code}", who(rank)))
        }
        Trouble::Unseen(rank, Some(ref reason)) => {
            (1, format!("the shim has not taken effect in {}: {reason}", who(rank)))
        }
        Trouble::Unseen(rank, None) => (
            1,
            format!(
                "the shim has not taken effect in {}: it never called MPI_Init, is linked statically, or lost LD_PRELOAD",
                who(rank)
            ),
        ),
        Trouble::NeverFinalized(rank) => (1, format!("{} ended without completing MPI_Finalize", who(rank))),
        Trouble::CannotStart { rank, status, ref reason } => (status, format!("cannot start {}: {reason}", who(rank))),
        Trouble::NeverSplit(rank) => (
            1,
            format!(
                "servers were requested, but `{}` never started them, so it took them for application ranks; \
                 drop --servers-per-node and --server-nodes, or call fatnode's `split` on every rank",
                journal.ranks[rank].app
            ),
        ),
        Trouble::Unfinished(rank) => {
            (1, format!("{} exited without finishing its calls; call `finish` first", who(rank)))
        }
        Trouble::Signalled(rank, signal) => {
            from_outside(Ending::Killed(signal).status(), format!("{} was signalled first", who(rank)))
        }
        Trouble::Lost(rank) => from_outside(1, format!("{} was lost first", who(rank))),
        Trouble::MpiexecEnded => from_outside(1, "the MPI launcher left first".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use fatnode_node::records::Record;

    use super::*;
    use crate::job::Rank;
    use crate::link::News;
    use crate::plan::{Role, Seat};

    /// The verdict on a client, rank 0, and its server, once both have split.
    fn verdict(news: impl IntoIterator<Item = (usize, News)>) -> Verdict {
        let rank = |role| Rank::new("host", "app", &Seat::new(0, role, vec![0]));
        let mut journal = Journal::new(vec![rank(Role::App), rank(Role::Server)]);
        for (rank, news) in [0, 1].map(|rank| (rank, News::Record(Record::Splitting))).into_iter().chain(news) {
            journal.note(rank, news);
        }
        Verdict::of(&journal)
    }

    #[test]
    fn a_death_decides_the_status_whether_or_not_the_complaint_overtakes_it() {
        let death = (0, News::Ended(Ending::Killed(libc::SIGSEGV)));
        let complaint = (1, News::Record(Record::Failure("my client has gone".to_owned())));
        let cause = "rank 0 of `app` on host was killed by SIGSEGV".to_owned();
        assert_eq!(verdict([death.clone(), complaint.clone()]), Verdict { status: 139, causes: vec![cause.clone()] });
        let overtaken = verdict([complaint, death]);
        assert_eq!((overtaken.status, overtaken.causes.last()), (139, Some(&cause)));
    }

    #[test]
    fn a_lost_shim_is_named_even_if_another_rank_has_died_of_it_first() {
        let news = [(0, News::Ended(Ending::Exited(15))), (1, News::Unshimmed("it drops LD_PRELOAD".to_owned()))];
        assert!(verdict(news).causes[0].contains("LD_PRELOAD"));
    }

    #[test]
    fn a_failure_record_or_a_missing_one_fails_a_rank_that_exits_with_0() {
        let exit = (0, News::Ended(Ending::Exited(0)));
        let failure = (0, News::Record(Record::Failure("disk full".to_owned())));
        let finish = (0, News::Record(Record::Client(Default::default())));
        assert_eq!(verdict([finish.clone(), exit.clone()]).status, 0);
        assert_eq!(
            verdict([finish, failure, exit.clone()]),
            Verdict { status: 1, causes: vec!["disk full".to_owned()] }
        );
        assert!(verdict([exit]).causes[0].contains("without finishing"));
    }
}
