//! Shows others what a server is doing: its load to its clients, and what it leaves incomplete to
//! its agent, even if it is stuck in a handler when told to stop.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use fatnode_node::records::{Incomplete, Record};

use super::{Catalogue, interrupt};
use crate::shm::doorbell::Doorbell;
use crate::shm::mapping::Shared;

const IDLE: u64 = u64::MAX;

struct State {
    /// The client and handler of the running call.
    running: AtomicU64,
    ended: AtomicBool,
    /// Set once the server reports for itself. The lock keeps an older report from overtaking.
    server_reports: Mutex<bool>,
}

/// Comes with a thread that sleeps until the process is told to end.
pub struct Watch {
    state: Arc<State>,
    load: Shared<AtomicU64>,
}

pub struct Running<'a> {
    watch: &'a Watch,
    unanswered: u64,
}

impl Drop for Running<'_> {
    #[inline]
    fn drop(&mut self) {
        self.watch.state.running.store(IDLE, Relaxed);
        self.watch.publish_load(self.unanswered);
    }
}

impl Watch {
    pub fn new(
        catalogue: Catalogue,
        doorbell: Arc<Shared<Doorbell>>,
        load: Shared<AtomicU64>,
    ) -> std::io::Result<Self> {
        let state = Arc::new(State { running: IDLE.into(), ended: false.into(), server_reports: false.into() });
        let watch = Self { state: state.clone(), load };
        fatnode_node::thread::spawn("fatnode-watch", move || {
            interrupt::wait_until(|| interrupt::is_requested() || state.ended.load(SeqCst));
            doorbell[0].ring();
            let server_reports = state.server_reports.lock().expect("no panic under this lock");
            let running = state.running.load(Relaxed);
            if running != IDLE && !*server_reports {
                let (handler, client) = (catalogue.name(running as u16).to_owned(), (running >> 16) as usize);
                Record::Incomplete(vec![Incomplete { handler, client, calls: None }]).send();
            }
        })?;
        Ok(watch)
    }

    /// Shows a handler as running, beside so many calls that await their answers.
    #[inline]
    pub fn running(&self, client: usize, handler: u16, unanswered: u64) -> Running<'_> {
        self.state.running.store((client as u64) << 16 | u64::from(handler), Relaxed);
        self.publish_load(unanswered + 1);
        Running { watch: self, unanswered }
    }

    /// For the clients that look for the least busy server.
    #[inline]
    pub fn publish_load(&self, calls: u64) {
        self.load[0].store(calls, Relaxed);
    }

    /// Returns whether an agent took the report.
    pub fn report(&self, incomplete: Vec<Incomplete>) -> bool {
        let mut server_reports = self.state.server_reports.lock().expect("no panic under this lock");
        *server_reports = true;
        Record::Incomplete(incomplete).send()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.state.ended.store(true, SeqCst);
        interrupt::announce();
    }
}
