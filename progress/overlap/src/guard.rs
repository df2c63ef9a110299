//! Background progress at the program's own request.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use fatnode_node::records::{ProgressStats, Record};
use fatnode_progress_engine::{Size, Source, Table, Traffic};
use mpi::environment::{is_finalized, is_initialized, threading_support};
use mpi::{Threading, ffi};

/// Why there is no background progress, or no measurement of it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProgressError {
    /// MPI is not running, or not at a level that allows another thread into it.
    #[error(
        "the progress engine needs MPI to be running at MPI_THREAD_MULTIPLE: initialise it at that level, \
         or start the program with `fatnode run --progress`, which works at any level"
    )]
    ThreadLevel,
    /// The thread could not be started.
    #[error("cannot start the progress engine: {0}")]
    Start(#[from] std::io::Error),
    /// A measurement was asked for in a process whose engine cannot be switched off.
    #[error("overlap is measured against a run with no engine: start the program without --progress")]
    AlwaysOn,
}

/// A thread that keeps non-blocking MPI moving whenever a [`Moving`] guard exists.
///
/// Under `fatnode run --progress` this is that engine, which needs no guards.
pub struct Progress {
    own: Option<Own>,
    guards: Arc<AtomicUsize>,
}

struct Own {
    source: Source,
    bait: Bait,
}

/// A receive that nothing ever matches. Testing it advances all of MPI, and touches nothing of the program's.
#[derive(Clone, Copy)]
struct Bait {
    comm: ffi::MPI_Comm,
    receive: ffi::MPI_Request,
}

// SAFETY: these are only names, and MPI is at `MPI_THREAD_MULTIPLE`.
unsafe impl Send for Bait {}

impl Bait {
    fn new() -> Self {
        // SAFETY: MPI is running, and the receive has no buffer.
        unsafe {
            let (mut comm, mut receive) = (ffi::RSMPI_COMM_NULL, ffi::RSMPI_REQUEST_NULL);
            ffi::MPI_Comm_dup(ffi::RSMPI_COMM_SELF, &raw mut comm);
            ffi::MPI_Irecv(std::ptr::null_mut(), 0, ffi::RSMPI_UINT8_T, 0, 0, comm, &raw mut receive);
            Self { comm, receive }
        }
    }

    fn test(mut self) -> Traffic {
        // SAFETY: the receive is pending until its source has been detached.
        unsafe { ffi::MPI_Test(&raw mut self.receive, &mut 0, ffi::RSMPI_STATUS_IGNORE) };
        Traffic::Outstanding
    }

    fn withdraw(mut self) {
        // SAFETY: MPI is running, and nothing else uses the handles any more.
        unsafe {
            ffi::MPI_Cancel(&raw mut self.receive);
            ffi::MPI_Wait(&raw mut self.receive, ffi::RSMPI_STATUS_IGNORE);
            ffi::MPI_Comm_free(&raw mut self.comm);
        }
    }
}

impl Progress {
    /// Starts the thread, asleep. No other rank has to take part.
    pub fn start() -> Result<Self, ProgressError> {
        let guards = Arc::new(AtomicUsize::new(0));
        if Table::stats_of_shim().is_some() {
            return Ok(Self { own: None, guards });
        }
        if !is_initialized() || is_finalized() || threading_support() != Threading::Multiple {
            return Err(ProgressError::ThreadLevel);
        }
        let (bait, wanted) = (Bait::new(), guards.clone());
        let source = Source::attach(move || if wanted.load(SeqCst) > 0 { bait.test() } else { Traffic::None });
        Ok(Self { own: Some(Own { source: source.inspect_err(|_| bait.withdraw())?, bait }), guards })
    }

    /// Keeps MPI moving until the guard is dropped. Take it after starting a transfer, and drop it
    /// before waiting, when MPI moves by itself.
    pub fn moving(&self) -> Moving {
        self.guards.fetch_add(1, SeqCst);
        self.own.iter().for_each(|own| own.source.alarm().ring(Size::Large));
        Moving(self.guards.clone())
    }

    /// The engine's polls and processor time so far.
    pub fn stats(&self) -> ProgressStats {
        self.own.as_ref().map(|own| own.source.stats()).or_else(Table::stats_of_shim).unwrap_or_default()
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(Own { source, bait }) = self.own.take() {
            Record::Progress(source.stats()).send();
            drop(source);
            if !is_finalized() {
                bait.withdraw();
            }
        }
    }
}

/// See [`Progress::moving`].
#[must_use = "MPI keeps moving only while this exists"]
pub struct Moving(Arc<AtomicUsize>);

impl Drop for Moving {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}
