//! All servers may have values for every tile of a combined variable. They combine them up a tree,
//! so that no owner gets a letter from each.

use std::collections::BTreeMap;

use super::{Letters, Merger, add_entry, entries};

const BRANCHES: usize = 8;

impl Merger<'_> {
    /// Collective. `held` has the runs for other servers' tiles. What is left for this one to send goes into `letters`.
    pub(super) fn combine_on_the_way(
        &self,
        mut held: BTreeMap<(usize, usize), Vec<u8>>,
        values: bool,
        letters: &mut Letters,
    ) {
        let (rank, size) = (self.team.rank(), self.team.size());
        let owner = |(array, tile)| self.place(array, tile) / self.share;
        let any_is_combined = self.arrays.iter().any(|(array, _)| array.description.combine.is_some());
        let spans = std::iter::successors(Some(BRANCHES), |span| Some(span * BRANCHES));
        for span in spans.take_while(|&span| span < size && any_is_combined) {
            // Counted from a tile's owner, the first of each span of servers takes what the others have.
            let mut passed_on = Letters::new();
            held.retain(|&key, runs| {
                let distance = (rank + size - owner(key)) % size;
                let stays = distance < span || distance.is_multiple_of(span);
                if !stays {
                    let first = (rank + size - distance % span) % size;
                    add_entry(passed_on.entry(first).or_default(), key, |letter| letter.append(runs));
                }
                stays
            });
            for (_, letter) in self.team.exchange(passed_on.into_iter().collect()) {
                for (array, number, runs) in entries(&letter) {
                    let before = held.remove(&(array, number)).unwrap_or_default();
                    let mut tile = self.tile(array, number, values);
                    tile.add_packed(&before);
                    tile.add_packed(runs);
                    tile.pack(held.entry((array, number)).or_default());
                }
            }
        }
        for (key, mut runs) in held {
            add_entry(letters.entry(owner(key)).or_default(), key, |letter| letter.append(&mut runs));
        }
    }
}
