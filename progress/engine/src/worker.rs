//! The engine's thread.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fatnode_node::clock::{self, Tick};

use crate::rhythm::{Rhythm, Tempo};
use crate::seat::Seat;
use crate::{Board, Traffic};

/// A poll that takes longer than this has done something.
const EMPTY_POLL: Duration = Duration::from_micros(5);
/// An MPI may need more than one poll to get from one fragment of a message to the next.
const EMPTY_POLLS_PER_BURST: u32 = 2;
/// Where even an empty poll is slow, this keeps the engine from taking the whole core.
const LONGEST_BURST: Duration = Duration::from_millis(2);

pub fn run(board: &Board, seat: Seat) {
    seat.take();
    clock::calibrate();
    let mut rhythm = Rhythm::new(if seat == Seat::Shared { Tempo::SHARED } else { Tempo::SPARE });
    while !board.alarm.is_stopped() {
        let woken_by = match rhythm.next_nap() {
            Some((time, at_least)) => board.alarm.nap(time, at_least),
            None => Some(board.alarm.sleep()),
        };
        // A wake-up is followed by a nap, not a look: the program may have more to start.
        if let Some(size) = woken_by {
            rhythm.woken(size);
        } else {
            let news = board.alarm.take_news();
            let (traffic, worked) = burst(board);
            rhythm.looked(traffic, worked, news);
        }
    }
}

/// Polls for as long as data moves. Returns what the first poll found, and the time spent moving data.
fn burst(board: &Board) -> (Traffic, Duration) {
    let (mut found, mut worked, mut empty_polls) = (Traffic::None, Duration::ZERO, 0);
    while empty_polls < EMPTY_POLLS_PER_BURST && worked < LONGEST_BURST {
        let start = Tick::now();
        let traffic = board.polls.lock().expect("polls do not panic").iter_mut().map(|(_, poll)| poll()).max();
        found = found.max(traffic.unwrap_or(Traffic::None));
        if traffic < Some(Traffic::Possible) {
            break;
        }
        board.count.fetch_add(1, Relaxed);
        match start.elapsed() {
            duration if duration > EMPTY_POLL => (worked, empty_polls) = (worked + duration, 0),
            _ => empty_polls += 1,
        }
    }
    (found, worked)
}
