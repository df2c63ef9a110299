//! A server's background work: copying checkpoints to the shared directory, and removing old ones.
//!
//! It makes no MPI call. A part gets its name only when it is durable, so server 0 sees in the
//! directory when all have come, and commits then, whatever the program is doing.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::{JoinHandle, sleep};
use std::time::{Duration, Instant};

use fatnode_node::thread::spawn;

use crate::checkpoint::fault::{Fault, Result};
use crate::checkpoint::format::{Fragment, Id, Location, Manifest, Run};
use crate::checkpoint::lock::Tenure;
use crate::checkpoint::store::Store;
use crate::team::Team;

const GLANCE: Duration = Duration::from_millis(1);
const LONGEST_NAP: Duration = Duration::from_secs(1);
/// How long a server 0 that stops alone waits for the next part.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Job {
    pub id: Id,
    /// What to commit, oldest first. It is empty for a checkpoint that was written there.
    pub chain: Vec<Arc<Manifest>>,
    /// This server's share of it.
    pub parts: Vec<(Id, usize, Location)>,
    /// Whether older checkpoints may go then.
    pub prune: bool,
}

pub struct Flusher {
    board: Arc<Board>,
    thread: Option<JoinHandle<()>>,
    /// Removes node-local files, which must not wait for a slow shared disk.
    cleaner: Option<JoinHandle<Result<()>>>,
}

struct Board {
    shared: Store,
    /// Server 0 has it, and commits.
    tenure: Option<Tenure>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Job>,
    /// The checkpoints that the running job copies.
    running: Option<Vec<Id>>,
    /// The last job that has succeeded.
    done: Option<Id>,
    failure: Option<Fault>,
    /// How long the running job may still wait for another server's part.
    patience: Option<Duration>,
    is_ending: bool,
    last_time: Option<Duration>,
    run: Run,
}

impl Flusher {
    pub fn start(shared: Store, tenure: Option<Tenure>) -> std::io::Result<Self> {
        let board = Arc::new(Board { shared, tenure, state: Mutex::default(), changed: Condvar::new() });
        let worker = board.clone();
        Ok(Self { board, thread: Some(spawn("fatnode-flush", move || worker.work())?), cleaner: None })
    }

    /// From now on the run file is the flusher's to write.
    pub fn adopt(&self, run: Run) {
        self.board.state().run = run;
    }

    pub fn submit(&self, job: Job) {
        self.board.state().waiting.push_back(job);
        self.board.changed.notify_all();
    }

    pub fn last_time(&self) -> Option<Duration> {
        self.board.state().last_time
    }

    /// Whether this server has done the checkpoint's job, or will.
    pub fn has_seen_to(&self, id: Id) -> bool {
        let state = self.board.state();
        state.done == Some(id)
            || state.running.iter().flatten().chain(state.waiting.iter().map(|job| &job.id)).any(|&it| it == id)
    }

    /// Submits `job` in place of the flushes that server 0 has not begun.
    pub fn supersede(&self, team: Team, job: Job) {
        let remove = |chosen: &dyn Fn(&Job) -> bool| {
            let mut state = self.board.state();
            let ids: Vec<_> = state.waiting.iter().filter(|job| chosen(job)).map(|job| job.id).collect();
            state.waiting.retain(|job| !ids.contains(&job.id));
            ids
        };
        let dropped = team.once(|| Ok(remove(&|job| !job.chain.is_empty()))).expect("it cannot fail");
        remove(&|job| dropped.contains(&job.id));
        self.submit(job);
    }

    /// The checkpoints that some server may still have to copy.
    pub fn in_use(&self, team: Team) -> Vec<Id> {
        let state = self.board.state();
        let waiting = state.waiting.iter().flat_map(|job| &job.chain).map(|link| link.id);
        let own: Vec<_> = state.running.iter().flatten().copied().chain(waiting).collect();
        drop(state);
        let mut all = team.gather(own).concat();
        all.sort();
        all.dedup();
        all
    }

    /// Removes the checkpoints before `newest` from a node's `store`, but for those that `stay`.
    pub fn clear_away(&mut self, store: Store, newest: Id, stay: Vec<Id>) {
        self.join_cleaner();
        let clear = move || store.discard(|id| id < newest && !stay.contains(&id));
        self.cleaner = spawn("fatnode-clean", clear.clone()).inspect_err(|_| drop(clear())).ok();
    }

    pub fn join_cleaner(&mut self) {
        if let Some(Ok(Err(fault))) = self.cleaner.take().map(JoinHandle::join) {
            self.board.state().failure.get_or_insert(fault);
        }
    }

    /// Fails on all servers if background work has failed on any, and calls off what is left of it.
    pub fn check(&self, team: Team) -> Result<()> {
        let own = self.board.state().failure.clone();
        let Some(fault) = team.first(own) else { return Ok(()) };
        let mut state = self.board.state();
        state.waiting.retain(|job| job.chain.is_empty());
        state.patience = Some(Duration::ZERO);
        state = self.board.idle(state);
        (state.failure, state.patience, state.done) = (None, None, None);
        drop(state);
        team.max([0]);
        // What has been copied in vain would keep a full disk full.
        let (shared, whole) = (&self.board.shared, self.board.state().run.whole.clone());
        if self.board.tenure.as_ref().is_some_and(|tenure| tenure.check().is_ok()) {
            let _ = shared.discard(|id| !whole.contains(&id) && !shared.has_manifest(id));
        }
        team.max([0]);
        Err(fault)
    }

    /// Waits until all servers' background work is done.
    pub fn settle(&mut self, team: Team) -> Result<()> {
        self.join_cleaner();
        loop {
            let is_busy = self.board.state().is_busy();
            self.check(team)?;
            if team.max([is_busy.into()]) == [0] {
                return Ok(());
            }
            sleep(GLANCE);
        }
    }

    /// Finishes without the other servers, as far as that goes.
    pub fn wind_down(&self) -> Result<()> {
        let mut state = self.board.state();
        state.patience = Some(PATIENCE);
        self.board.idle(state).failure.take().map_or(Ok(()), Err)
    }
}

impl Drop for Flusher {
    fn drop(&mut self) {
        self.join_cleaner();
        let mut state = self.board.state();
        (state.is_ending, state.patience) = (true, Some(Duration::ZERO));
        drop(state);
        self.board.changed.notify_all();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl State {
    fn is_busy(&self) -> bool {
        self.running.is_some() || !self.waiting.is_empty()
    }
}

impl Board {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic under this lock")
    }

    fn idle<'a>(&self, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        self.changed.wait_while(state, |state| state.is_busy()).expect("no panic under this lock")
    }

    fn work(&self) {
        let mut copied = HashSet::new();
        loop {
            let has_nothing = |state: &mut State| state.waiting.is_empty() && !state.is_ending;
            let mut state = self.changed.wait_while(self.state(), has_nothing).expect("no panic under this lock");
            let Some(job) = state.waiting.pop_front() else { return };
            state.running = Some(job.chain.iter().map(|link| link.id).collect());
            drop(state);
            let start = Instant::now();
            let outcome =
                self.copy(&job, &mut copied).and_then(|()| self.tenure.iter().try_for_each(|it| self.commit(&job, it)));
            let mut state = self.state();
            if let Err(fault) = outcome {
                let step = job.id.step;
                let fault = Fault::Fatal(format!("cannot bring step {step} to rest in the shared directory: {fault}"));
                state.failure.get_or_insert(fault);
            } else {
                state.done = Some(job.id);
                state.last_time = (job.prune && !job.chain.is_empty()).then(|| start.elapsed()).or(state.last_time);
            }
            state.running = None;
            self.changed.notify_all();
        }
    }

    fn copy(&self, job: &Job, copied: &mut HashSet<(Id, usize)>) -> Result<()> {
        copied.retain(|(id, _)| job.chain.is_empty() || job.chain.iter().any(|link| link.id == *id));
        for &(id, part, ref from) in &job.parts {
            let to = self.shared.file(id, Fragment::Part(part));
            if *from != to && !(copied.contains(&(id, part)) && to.path.exists()) {
                self.shared.take_in(id, Fragment::Part(part), from)?;
                copied.insert((id, part));
            }
        }
        Ok(())
    }

    fn commit(&self, job: &Job, tenure: &Tenure) -> Result<()> {
        let mut run = self.state().run.clone();
        for manifest in
            job.chain.iter().filter(|link| !(run.whole.contains(&link.id) && self.shared.manifest(link.id).is_ok()))
        {
            self.await_parts(manifest)?;
            tenure.check()?;
            self.shared.commit(manifest)?;
        }
        tenure.check()?;
        run.add_whole(job.chain.iter().map(|link| link.id).chain([job.id]));
        if job.prune {
            run.whole = self.shared.worth_keeping(&run.whole);
        }
        self.state().run = run.clone();
        self.shared.write_run(&run)?;
        self.shared.discard(|id| {
            job.prune && id < job.id && !run.whole.contains(&id) && !(id.kept && self.shared.has_manifest(id))
        })
    }

    fn await_parts(&self, manifest: &Manifest) -> Result<()> {
        let (mut come, mut last_arrival) = (0, Instant::now());
        while come < manifest.parts.len() {
            let path = self.shared.file(manifest.id, Fragment::Part(come)).path;
            if path.try_exists().map_err(Fault::reading(&path))? {
                (come, last_arrival) = (come + 1, Instant::now());
                continue;
            } else if self.state().patience.is_some_and(|patience| last_arrival.elapsed() >= patience) {
                return Err(Fault::Fatal("other servers have not copied their parts".into()));
            }
            sleep((last_arrival.elapsed() / 8).clamp(GLANCE, LONGEST_NAP));
        }
        // The last server to come may not have synced the name yet.
        Ok(crate::durable::sync_directory(&self.shared.directory(manifest.id))?)
    }
}
