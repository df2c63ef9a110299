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

const END: i32 = 1 << 16;
const MISMATCH: i32 = END + 1;
const ABSTENTION: [i32; 2] = [i32::MIN; 2];

impl Vote {
    /// Ballots are combined by maximum, so a value and its negative give the range of the votes.
    /// They are signed because MPICH 4.0 compares unsigned numbers as if they were.
    pub fn ballot(self) -> [i32; 2] {
        match self {
            Self::Run(handler) => [handler.into(), -i32::from(handler)],
            Self::End => [END, -END],
            Self::Mismatch => [MISMATCH, -MISMATCH],
            Self::Any => ABSTENTION,
        }
    }

    /// The vote that all the ballots behind `tally` amount to.
    pub fn of(tally: [i32; 2]) -> Self {
        match tally {
            ABSTENTION => Self::Any,
            [END, lowest] if lowest == -END => Self::End,
            [highest, lowest] if highest == -lowest && highest < END => Self::Run(highest as u16),
            _ => Self::Mismatch,
        }
    }

    /// The vote that several amount to.
    pub fn combine(votes: impl Iterator<Item = Self>) -> Self {
        Self::of(votes.map(Self::ballot).fold(ABSTENTION, |a, b| [a[0].max(b[0]), a[1].max(b[1])]))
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
