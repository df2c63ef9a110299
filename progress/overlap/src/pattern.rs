//! Who sends what to whom.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A way to communicate. A size is that of each message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pattern {
    /// `MPI_Irecv`, `MPI_Isend` and `MPI_Waitall` with both neighbours in a row of ranks.
    Chain,
    /// The same with six neighbours in a periodic 3-D grid.
    Halo,
    /// `MPI_Ialltoall`.
    Ialltoall,
    /// `MPI_Iallreduce`, a sum.
    Iallreduce,
    /// `MPI_Ibcast` from the first rank.
    Ibcast,
    /// `MPI_Rget` from the next rank, a passive target.
    Rma,
}

impl Pattern {
    /// All there are.
    pub const ALL: [Self; 6] = [Self::Chain, Self::Halo, Self::Ialltoall, Self::Iallreduce, Self::Ibcast, Self::Rma];
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|pattern| pattern.to_string().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| format!("expected one of {}", Self::ALL.map(|pattern| pattern.to_string()).join(", ")))
    }
}

/// The neighbours of `rank` in a grid with these extents, each with its direction: twice the axis,
/// plus one for upwards. A rank is not its own neighbour.
pub fn neighbours(rank: usize, extents: &[usize], periodic: bool) -> Vec<(usize, usize)> {
    let (mut found, mut stride) = (Vec::new(), 1);
    for (axis, &extent) in extents.iter().enumerate() {
        let place = rank / stride % extent;
        for (upwards, exists, step) in [(0, place > 0, extent - 1), (1, place + 1 < extent, 1)] {
            if extent > 1 && (periodic || exists) {
                found.push((rank - place * stride + (place + step) % extent * stride, 2 * axis + upwards));
            }
        }
        stride *= extent;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_has_ends_and_a_halo_wraps_around() {
        assert_eq!(
            [0, 1, 2].map(|rank| neighbours(rank, &[3], false)),
            [vec![(1, 1)], vec![(0, 0), (2, 1)], vec![(1, 0)]]
        );
        assert_eq!(neighbours(0, &[4, 3, 2], true), [(3, 0), (1, 1), (8, 2), (4, 3), (12, 4), (12, 5)]);
        assert_eq!(neighbours(1, &[2, 1, 1], true), [(0, 0), (0, 1)]);
    }

    #[test]
    fn names_are_read_in_any_case() {
        assert_eq!(" IAllReduce".parse(), Ok(Pattern::Iallreduce));
        assert!("ring".parse::<Pattern>().unwrap_err().contains("chain, halo"));
    }
}
