//! Writes one stream to its file, and hands the file back.

use std::io::{self, IoSlice};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, SeekFrom};
use rustix::io::{Errno, retry_on_intr};

use super::Office;
use crate::closing_lock;
use crate::spool::{Head, Reader, Stream, is_alive, nap};

/// The most for one system call. Blocks come free only between calls. Calls end at multiples of it, which suits the page
/// cache's large folios and the stripes of parallel file systems.
const RUN: usize = 2 << 20;
/// Output comes in bursts. The server lets one end first, which merges its writes, and keeps the file system free
/// for the program's `open` and `close`. A burst has ended when nothing happens for so long.
const QUIET: Duration = Duration::from_millis(10);
const LONGEST_DELAY: Duration = Duration::from_millis(200);
/// An idle stream is polled, since waking this thread would cost the program more than its write.
const IDLE: Duration = Duration::from_millis(40);

struct Courier<'a> {
    office: &'a Office<'a>,
    stream: &'a Stream,
    reader: Reader<'a>,
}

pub(super) fn serve(office: &Office, index: usize, file: Option<OwnedFd>, may_linger: bool) {
    let stream = &office.board.streams[index];
    let mut courier = Courier { office, stream, reader: Reader::new(office.pool, stream) };
    if !may_linger {
        stream.recall();
    }
    let outcome = file.ok_or(Errno::MFILE.into()).and_then(|file| {
        office.file_systems.note(file.as_fd());
        let written = courier.follow(file.as_fd());
        written.inspect_err(|error| courier.fail(error)).and(courier.close(file))
    });
    match &outcome {
        Ok(()) => office.board.hand_back(index),
        Err(error) => courier.fail(error),
    }
    office.tally.add_stream(stream);
    // The owner may be copying into a block just now.
    let mut pause = Duration::from_micros(100);
    while !stream.is_left.load(SeqCst) && is_alive(stream.owner()) {
        if !may_linger || office.board.is_closed.load(SeqCst) {
            return std::mem::forget(courier);
        }
        nap(pause);
        pause = IDLE.min(2 * pause);
    }
    drop(courier);
    if outcome.is_ok() {
        stream.free();
    }
}

impl Courier<'_> {
    fn fail(&self, error: &io::Error) {
        // The launcher hears of it first, and so names the cause before its effects on the program.
        if self.stream.error().is_ok() {
            (self.office.complain)(format!("cannot write {}: {error}", self.stream.path()));
        }
        self.stream.fail(Errno::from_io_error(error).unwrap_or(Errno::IO));
    }

    /// Writes what comes, until the stream has stopped.
    fn follow(&mut self, file: BorrowedFd) -> io::Result<()> {
        let (board, stream) = (self.office.board, self.stream);
        let (mut hurried, mut last_look, mut held_since) = (stream.hurry_at_claim.load(SeqCst), None, None);
        loop {
            if board.is_closed.load(SeqCst) || !is_alive(stream.owner()) {
                stream.try_close(false);
            }
            let (hurry, head) = (stream.hurry.count(), stream.head());
            if self.reader.position == head.end() {
                if head.is_stopped() {
                    return Ok(());
                }
                stream.hurry.wait(hurry, IDLE);
                continue;
            }
            let look = Some((head, board.activity.load(Relaxed)));
            let is_due = hurry != hurried
                || look == last_look
                || board.ledger.is_half_full()
                || held_since.get_or_insert_with(Instant::now).elapsed() > LONGEST_DELAY;
            if is_due {
                (hurried, held_since) = (hurry, None);
                self.office.tally.while_busy(|| self.write_up_to(file, head))?;
            } else {
                last_look = look;
                stream.hurry.wait(hurry, QUIET);
            }
        }
    }

    fn write_up_to(&mut self, file: BorrowedFd, head: Head) -> io::Result<u64> {
        let stripe = RUN.min(8 * self.office.board.ledger.block_len()) as u64;
        let mut bytes = 0;
        while self.reader.position < head.end() {
            let (offset, mut pieces) = self.reader.next_run(head.end(), stripe);
            bytes += write_all(file, &mut pieces, offset)?;
            self.reader.free_passed();
            self.stream.written.store(self.reader.position, SeqCst);
            self.stream.progress.signal();
        }
        Ok(bytes)
    }

    /// Leaves the file and its position as the program's calls would have.
    fn close(&self, file: OwnedFd) -> io::Result<()> {
        let (stream, head) = (self.stream, self.stream.head());
        let finish = || {
            let cursor = stream.cursor(head);
            if rustix::fs::seek(&file, SeekFrom::Current(0))? != stream.origin.load(Relaxed)
                && !stream.appends.load(Relaxed)
            {
                return Err(io::Error::other("it was also used out of the shim's sight; leave it out of --offload-io"));
            }
            if stream.is_extended.load(Relaxed) && (rustix::fs::fstat(&file)?.st_size as u64) < cursor.size {
                rustix::fs::ftruncate(&file, cursor.size)?;
            }
            rustix::fs::seek(&file, SeekFrom::Start(cursor.position))?;
            Ok(())
        };
        let mut outcome = if head.end() > 0 && stream.error().is_ok() { finish() } else { Ok(()) };
        if head.has_closing_lock() {
            // Network file systems send their data, and report errors, when a descriptor is closed.
            outcome = outcome.and(file.try_clone().and_then(close));
            // The job is failing. Until it has, no other node must take the file for complete.
            if outcome.is_err() || stream.error().is_err() {
                std::mem::forget(file);
                return outcome;
            }
            // Locks would go with the descriptor, but this one first, and only if no child has inherited the file.
            if stream.is_flocked.load(SeqCst) {
                let _ = rustix::fs::flock(&file, FlockOperation::Unlock);
            }
            closing_lock::release(file.as_fd());
        }
        outcome.and(close(file))
    }
}

fn close(file: OwnedFd) -> io::Result<()> {
    Ok(nix::unistd::close(file)?)
}

/// A file that is open for appending ignores the offset.
fn write_all(file: BorrowedFd, mut pieces: &mut [IoSlice], offset: u64) -> io::Result<u64> {
    let mut done = 0;
    while !pieces.is_empty() {
        let len = retry_on_intr(|| rustix::io::pwritev(file, pieces, offset + done))?;
        IoSlice::advance_slices(&mut pieces, len);
        if len == 0 && !pieces.is_empty() {
            return Err(io::ErrorKind::WriteZero.into());
        }
        done += len as u64;
    }
    Ok(done)
}
