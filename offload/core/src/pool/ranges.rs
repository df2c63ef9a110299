//! A set of free ranges: neighbours merge, and the tightest fit is taken first.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct Ranges {
    end_by_start: BTreeMap<u64, u64>,
    len_and_start: BTreeSet<(u64, u64)>,
    total: u64,
}

impl Ranges {
    pub fn total(&self) -> u64 {
        self.total
    }

    /// Adds a range that overlaps none in the set.
    pub fn give(&mut self, Range { mut start, mut end }: Range<u64>) {
        if start == end {
            return;
        }
        if let Some((&before, _)) = self.end_by_start.range(..start).next_back().filter(|(_, end)| **end == start) {
            start = self.remove(before).start;
        }
        if self.end_by_start.contains_key(&end) {
            end = self.remove(end).end;
        }
        self.end_by_start.insert(start, end);
        self.len_and_start.insert((end - start, start));
        self.total += end - start;
    }

    /// Takes `len` from the front of the shortest range that has it.
    pub fn take(&mut self, len: u64) -> Option<Range<u64>> {
        let &(_, start) = self.len_and_start.range((len, 0)..).next()?;
        let end = self.remove(start).end;
        self.give(start + len..end);
        Some(start..start + len)
    }

    /// Takes up to `most` from the longest range, in whole aligned `unit`s.
    pub fn take_aligned(&mut self, unit: u64, most: u64) -> Option<Range<u64>> {
        let &(len, start) = self.len_and_start.last()?;
        let last = (start + len) / unit * unit;
        let first = start.next_multiple_of(unit).max(last.saturating_sub(most.next_multiple_of(unit)));
        (first < last).then(|| {
            self.remove(start);
            self.give(start..first);
            self.give(last..start + len);
            first..last
        })
    }

    fn remove(&mut self, start: u64) -> Range<u64> {
        let end = self.end_by_start.remove(&start).expect("the caller found it");
        self.len_and_start.remove(&(end - start, start));
        self.total -= end - start;
        start..end
    }
}
