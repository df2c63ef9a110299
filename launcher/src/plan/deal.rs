//! Sharing things out evenly among places of limited room.

/// How many each place has been dealt.
pub struct Deal {
    pub counts: Vec<usize>,
    /// How many have found no room yet.
    pub left: usize,
}

impl Deal {
    pub fn new(total: usize, places: usize) -> Self {
        Self { counts: vec![0; places], left: total }
    }

    /// Deals what is left as cards are dealt, passing over each place once it holds its `limit`.
    pub fn up_to(mut self, limit: impl Fn(usize) -> usize) -> Self {
        let rooms: Vec<usize> = (0..self.counts.len()).map(|at| limit(at).saturating_sub(self.counts[at])).collect();
        // Whole rounds at a time: as many as every place that is still open can take.
        let mut rounds = 0;
        let mut sorted = rooms.clone();
        sorted.sort_unstable();
        for (full, room) in sorted.iter().enumerate() {
            let open = sorted.len() - full;
            let more = (room - rounds).min(self.left / open);
            rounds += more;
            self.left -= more * open;
            if rounds < *room {
                break;
            }
        }
        for (count, room) in self.counts.iter_mut().zip(rooms) {
            let extra = usize::from(room > rounds && self.left > 0);
            self.left -= extra;
            *count += room.min(rounds) + extra;
        }
        self
    }
}
