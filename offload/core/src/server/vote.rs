//! What servers agree on before each collective step, so that none enters one alone.

/// One server's view.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Vote {
    /// All its clients wait at this handler.
    Run(u16),
    /// All its clients have finished.
    End,
    /// Its clients differ, or the servers do.
    Mismatch,
    /// It goes along with the others: it has no clients, or the round only keeps servers in step.
    Any,
}

const END: u32 = 1 << 16;
const MISMATCH: u32 = END + 1;

impl Vote {
    /// Ballots are combined by maximum, so a value and its complement give the range of the votes.
    pub fn ballot(self) -> [u32; 2] {
        match self {
            Self::Run(handler) => [handler.into(), !u32::from(handler)],
            Self::End => [END, !END],
            Self::Mismatch => [MISMATCH, !MISMATCH],
            Self::Any => [0, 0],
        }
    }

    /// The vote that all the ballots behind `tally` amount to.
    pub fn of(tally: [u32; 2]) -> Self {
        match (!tally[1], tally[0]) {
            (u32::MAX, _) => Self::Any,
            (END, END) => Self::End,
            (lowest, highest) if lowest == highest && highest < END => Self::Run(highest as u16),
            _ => Self::Mismatch,
        }
    }

    /// The vote that several amount to.
    pub fn combine(votes: impl Iterator<Item = Self>) -> Self {
        Self::of(votes.map(Self::ballot).fold([0, 0], |a, b| [a[0].max(b[0]), a[1].max(b[1])]))
    }
}

#[cfg(test)]
mod tests {
    use super::Vote::{self, *};

    #[test]
    fn only_unanimous_votes_pass() {
        let cases: [(&[Vote], Vote); 7] = [
            (&[], Any),
            (&[Run(0), Any, Run(0)], Run(0)),
            (&[End, Any], End),
            (&[Run(1), Run(2)], Mismatch),
            (&[Run(0), End], Mismatch),
            (&[Mismatch, Any], Mismatch),
            (&[Any, Any], Any),
        ];
        for (votes, outcome) in cases {
            assert_eq!(Vote::combine(votes.iter().copied()), outcome, "{votes:?}");
        }
    }
}
