//! Keeping two programs running side by side until both have been timed.

use crate::Timing;

/// The runs that the two sides, 0 and 1, have completed while the other was running.
#[derive(Debug, Default)]
pub struct Contention([Vec<Timing>; 2]);

/// What to do when a side has ended.
#[derive(Debug, PartialEq)]
pub enum Next {
    /// Start it again: the other side is still in its first run.
    Restart,
    /// Stop the other side, which would go on unopposed. These are both sides' means.
    Stop([Timing; 2]),
}

impl Contention {
    /// Notes that `side` has run to its end.
    pub fn ended(&mut self, side: usize, timing: Timing) -> Next {
        self.0[side].push(timing);
        if self.0[1 - side].is_empty() {
            Next::Restart
        } else {
            Next::Stop(self.0.each_ref().map(|runs| Timing::mean(runs)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shorter_side_is_restarted_until_the_longer_ends() {
        let took = |seconds| Timing { seconds, rate: None };
        let mut contention = Contention::default();
        assert_eq!(contention.ended(1, took(2.0)), Next::Restart);
        assert_eq!(contention.ended(1, took(4.0)), Next::Restart);
        assert_eq!(contention.ended(0, took(7.0)), Next::Stop([took(7.0), took(3.0)]));
    }
}
