//! When to look next. MPI does not say whether a poll moved data, but its duration does.

use std::time::Duration;

use crate::{Size, Traffic};

/// A burst of polls that took longer than this has moved data.
const MOVING: Duration = Duration::from_micros(20);
/// Untracked traffic is taken to be over when nothing has moved for this long.
const QUIET: Duration = Duration::from_secs(1);

/// The bounds of the time between two looks.
#[derive(Clone, Copy)]
pub struct Tempo {
    first: Duration,
    while_moving: Duration,
    longest: Duration,
}

impl Tempo {
    /// Each look takes some 10 µs from the program, which at the longest is a quarter of a percent.
    pub const SHARED: Self = Self::in_micros(100, 2000, 4000);
    /// Even here the thread sleeps, because it may have a hardware thread, or share with others.
    pub const SPARE: Self = Self::in_micros(10, 100, 400);

    const fn in_micros(first: u64, while_moving: u64, longest: u64) -> Self {
        Self {
            first: Duration::from_micros(first),
            while_moving: Duration::from_micros(while_moving),
            longest: Duration::from_micros(longest),
        }
    }
}

pub struct Rhythm {
    tempo: Tempo,
    interval: Duration,
    /// The next look is the first after a wake-up.
    alerted: bool,
    /// The last wake-up was in vain: the program was waiting already, or done.
    disappointed: bool,
    /// Data has moved since the last wake-up, so even a message that seems small may be large.
    has_moved: bool,
    /// Time asleep since anything was started, found outstanding or moved.
    quiet_for: Duration,
    idle: bool,
}

impl Rhythm {
    pub fn new(tempo: Tempo) -> Self {
        Self {
            tempo,
            interval: tempo.longest,
            alerted: false,
            disappointed: false,
            has_moved: false,
            quiet_for: QUIET,
            idle: true,
        }
    }

    /// How long to sleep and which size cuts that short, or `None` to sleep until any ring.
    pub fn next_nap(&self) -> Option<(Duration, Option<Size>)> {
        (!self.idle).then(|| (self.interval, self.least_worth_waking().filter(|_| !self.alerted)))
    }

    fn least_worth_waking(&self) -> Option<Size> {
        (!self.disappointed).then_some(if self.has_moved { Size::Small } else { Size::Large })
    }

    pub fn woken(&mut self, size: Size) {
        (self.idle, self.quiet_for) = (false, Duration::ZERO);
        if self.least_worth_waking().is_some_and(|least| size >= least) {
            (self.interval, self.alerted, self.has_moved) = (self.tempo.first, true, false);
        } else {
            self.interval = self.tempo.longest;
        }
    }

    /// A look has found `traffic`, and spent `worked` on polls that were not empty.
    pub fn looked(&mut self, traffic: Traffic, worked: Duration, news: bool) {
        let (polled, moved) = (traffic >= Traffic::Possible, worked > MOVING);
        let in_vain = std::mem::take(&mut self.alerted) && !polled;
        self.disappointed = in_vain || self.disappointed && !polled;
        self.has_moved |= moved;
        self.quiet_for = if news || moved || traffic == Traffic::Outstanding {
            Duration::ZERO
        } else {
            self.quiet_for + self.interval
        };
        self.idle = match traffic {
            // Staying up for a while spares a program that keeps starting things a system call each time.
            Traffic::None => self.quiet_for > Tempo::SHARED.longest,
            Traffic::Possible => self.quiet_for > QUIET,
            Traffic::Attended | Traffic::Outstanding => false,
        };
        self.interval = match (polled, moved) {
            (false, _) if in_vain || traffic == Traffic::None => self.tempo.longest,
            (_, false) => (self.interval * 3 / 2).min(self.tempo.longest),
            // Much work after a short sleep means that the network was waiting for us.
            (_, true) if worked > self.interval / 2 => {
                (self.interval / 2).clamp(self.tempo.first, self.tempo.while_moving)
            }
            (_, true) => (self.interval * 3 / 2).min(self.tempo.while_moving),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEMPO: Tempo = Tempo::SHARED;

    fn after_large_start() -> Rhythm {
        let mut rhythm = Rhythm::new(TEMPO);
        rhythm.woken(Size::Large);
        rhythm
    }

    fn settled_interval(worked_micros: u64) -> Duration {
        let mut rhythm = after_large_start();
        (0..50).for_each(|_| rhythm.looked(Traffic::Outstanding, Duration::from_micros(worked_micros), false));
        rhythm.next_nap().unwrap().0
    }

    #[test]
    fn the_faster_the_network_the_more_often_it_is_polled() {
        assert_eq!(after_large_start().next_nap(), Some((TEMPO.first, None)));
        assert_eq!(settled_interval(0), TEMPO.longest);
        assert_eq!(settled_interval(50), TEMPO.while_moving);
        assert!(settled_interval(200) < TEMPO.while_moving);
    }

    #[test]
    fn a_program_that_waits_at_once_is_not_asked_to_wake_the_engine_until_it_computes_in_between() {
        let mut rhythm = after_large_start();
        rhythm.looked(Traffic::Attended, Duration::ZERO, true);
        assert_eq!(rhythm.next_nap(), Some((TEMPO.longest, None)));
        rhythm.looked(Traffic::Outstanding, Duration::ZERO, true);
        assert_eq!(rhythm.next_nap(), Some((TEMPO.longest, Some(Size::Large))));
    }

    #[test]
    fn once_data_has_moved_a_seemingly_small_message_wakes_the_engine() {
        let mut rhythm = Rhythm::new(TEMPO);
        rhythm.woken(Size::Small);
        assert_eq!(rhythm.next_nap(), Some((TEMPO.longest, Some(Size::Large))));
        rhythm.looked(Traffic::Outstanding, Duration::from_micros(300), false);
        assert_eq!(rhythm.next_nap(), Some((TEMPO.while_moving, Some(Size::Small))));
    }

    #[test]
    fn the_engine_goes_to_sleep_soon_without_traffic_and_later_with_untracked_traffic() {
        let looks_until_asleep = |traffic| {
            let mut rhythm = after_large_start();
            std::iter::from_fn(|| rhythm.next_nap().map(|_| rhythm.looked(traffic, Duration::ZERO, false)))
                .take(1000)
                .count()
        };
        assert_eq!(looks_until_asleep(Traffic::None), 2);
        assert!((200..300).contains(&looks_until_asleep(Traffic::Possible)));
        assert_eq!(looks_until_asleep(Traffic::Outstanding), 1000);
    }
}
