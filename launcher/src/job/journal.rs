//! All that the launcher has heard of a job. Reports and the exit status are functions of it.

use fatnode_node::records::{ClientStats, Incomplete, Record, ServerStats};

use crate::link::News;
use crate::plan::{Role, Seat};
use crate::signals::Ending;

pub struct Journal {
    pub ranks: Vec<Rank>,
    /// What went wrong before the launcher began to stop the job, in the order it was heard.
    pub troubles: Vec<Trouble>,
    /// Whether the launcher has begun to stop the job. What goes wrong from then on is a consequence.
    pub stopping: bool,
    /// How the MPI launcher ended, unless fatnode ended it.
    pub mpiexec: Option<Ending>,
    has_server_ranks: bool,
    /// How many ranks are not yet `gone`.
    present: usize,
}

pub struct Rank {
    pub host: String,
    pub app: String,
    pub role: Role,
    pub cpus: Vec<usize>,
    /// Whether it has entered the offload engine's `split`.
    pub has_split: bool,
    /// One for each time that it has split and finished.
    pub clients: Vec<ClientStats>,
    pub servers: Vec<ServerStats>,
    /// Its server's last list, if it had to stop early.
    pub incomplete: Option<Vec<Incomplete>>,
    pub failure: Option<String>,
    pub ending: Option<Ending>,
    /// Whether there is nothing more to hear from it.
    gone: bool,
}

/// A reason to stop the job. A number is a rank, and a second one a signal.
#[derive(Debug, PartialEq)]
pub enum Trouble {
    /// The launcher has got this signal.
    Interrupted(i32),
    Failure(usize, String),
    /// It has ended badly without saying why.
    Died(usize, Ending),
    CannotStart {
        rank: usize,
        status: u8,
        reason: String,
    },
    /// It has ended without a split, although the job has servers.
    NeverSplit(usize),
    /// It has ended without the record that closes a split.
    Unfinished(usize),
    Signalled(usize, i32),
    Lost(usize),
    MpiexecEnded,
}

impl Rank {
    pub fn new(host: &str, app: &str, seat: &Seat) -> Self {
        let (has_split, clients, servers, incomplete, failure, ending, gone) = Default::default();
        let (host, app, cpus) = (host.to_owned(), app.to_owned(), seat.cpus.clone());
        Self { host, app, role: seat.role, cpus, has_split, clients, servers, incomplete, failure, ending, gone }
    }
}

impl Journal {
    pub fn new(ranks: Vec<Rank>) -> Self {
        let has_server_ranks = ranks.iter().any(|rank| rank.role == Role::Server);
        Self { present: ranks.len(), ranks, troubles: Vec::new(), stopping: false, mpiexec: None, has_server_ranks }
    }

    pub fn has_server_ranks(&self) -> bool {
        self.has_server_ranks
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
        if !self.stopping {
            self.troubles.push(trouble);
        }
    }

    /// Notes `news`. Returns whether the rank has now ended well, in a job that is going well.
    pub fn note(&mut self, number: usize, news: News) -> bool {
        let Some(rank) = self.ranks.get_mut(number).filter(|rank| !rank.gone) else { return false };
        let has_ended = matches!(news, News::Ended(_));
        let has_gone = matches!(news, News::Vacated | News::Lost | News::CannotStart { .. });
        let trouble = match news {
            News::Arrived | News::Started(_) | News::Continued | News::Vacated => None,
            News::CannotStart { status, reason } => Some(Trouble::CannotStart { rank: number, status, reason }),
            News::Signalled(signal) => Some(Trouble::Signalled(number, signal)),
            News::Lost => Some(Trouble::Lost(number)),
            News::Record(record) => rank.note(record).map(|reason| Trouble::Failure(number, reason)),
            News::Ended(ending) => {
                rank.ending = Some(ending);
                rank.fault(number, ending, self.has_server_ranks)
            }
        };
        trouble.into_iter().for_each(|trouble| self.add(trouble));
        let may_leave = has_ended && self.troubles.is_empty();
        if has_gone || may_leave {
            self.ranks[number].gone = true;
            self.present -= 1;
        }
        may_leave
    }
}

impl Rank {
    /// Returns the reason for a failure.
    fn note(&mut self, record: Record) -> Option<String> {
        match record {
            Record::Splitting => self.has_split = true,
            Record::Client(stats) => self.clients.push(stats),
            Record::Server(stats) => self.servers.push(stats),
            Record::Incomplete(calls) => self.incomplete = Some(calls),
            Record::Failure(reason) => return Some(self.failure.get_or_insert(reason).clone()),
            Record::ShimActive { .. } | Record::Finalizing { .. } | Record::Exiting(_) | Record::Aborting(_) => {}
        }
        None
    }

    fn fault(&self, number: usize, ending: Ending, has_server_ranks: bool) -> Option<Trouble> {
        if self.failure.is_some() {
            None
        } else if ending != Ending::Exited(0) {
            Some(Trouble::Died(number, ending))
        } else if !self.has_split {
            has_server_ranks.then_some(Trouble::NeverSplit(number))
        } else {
            (self.clients.is_empty() && self.servers.is_empty()).then_some(Trouble::Unfinished(number))
        }
    }
}
