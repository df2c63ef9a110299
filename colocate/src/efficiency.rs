//! Where a program's time goes, from its ranks' time in MPI and in file calls.

use serde::{Deserialize, Serialize};
use statrs::statistics::Statistics;

/// One rank's time between `MPI_Init` and `MPI_Finalize`, in seconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RankTime {
    /// All of it.
    pub wall: f64,
    /// The part in MPI.
    pub mpi: f64,
    /// The part of that in MPI-IO.
    pub io: f64,
    /// The part in file calls outside MPI.
    pub files: f64,
}

/// A program's efficiencies, each from 0 to 1. Useful time is the time outside MPI and file calls.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Efficiency {
    /// The mean useful time of the ranks.
    pub compute_s: f64,
    /// The part of the ranks' time that they spent in MPI.
    pub mpi_share: f64,
    /// Mean useful time over the greatest.
    pub load_balance: f64,
    /// The greatest useful time over the wall time without I/O.
    pub communication_efficiency: f64,
    /// The wall time without I/O over the wall time.
    pub io_efficiency: f64,
    /// The product of the three.
    pub parallel_efficiency: f64,
}

impl Efficiency {
    /// `None` if no rank spent any time outside MPI.
    pub fn of(ranks: &[RankTime]) -> Option<Self> {
        let useful = |rank: &RankTime| (rank.wall - rank.mpi - rank.files).max(0.0);
        let busiest = ranks.iter().max_by(|a, b| useful(a).total_cmp(&useful(b))).filter(|rank| useful(rank) > 0.0)?;
        let compute_s = ranks.iter().map(useful).mean();
        let wall = ranks.iter().map(|rank| rank.wall).fold(0.0, f64::max);
        // Ranks that reach a collective write early wait inside it. Only the busiest rank's I/O is free of that.
        // The others wait in MPI for the rank that spends longest on its own files.
        let files = ranks.iter().map(|rank| rank.files).fold(0.0, f64::max);
        let without_io = (wall - busiest.io - files).max(useful(busiest));
        Some(Self {
            compute_s,
            mpi_share: ranks.iter().map(|rank| rank.mpi.min(rank.wall)).mean()
                / ranks.iter().map(|rank| rank.wall).mean(),
            load_balance: compute_s / useful(busiest),
            communication_efficiency: useful(busiest) / without_io,
            io_efficiency: without_io / wall,
            parallel_efficiency: compute_s / wall,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{assert_close, seeded};

    #[test]
    fn imbalance_communication_and_output_are_told_apart() {
        // They compute for 6 s and 3 s, exchange for 2 s and write for 2 s. The second waits 3 s in the write.
        let ranks = [
            RankTime { wall: 10.0, mpi: 4.0, io: 2.0, files: 0.0 },
            RankTime { wall: 10.0, mpi: 7.0, io: 5.0, files: 0.0 },
        ];
        let found = Efficiency::of(&ranks).unwrap();
        assert_close(found.mpi_share, 0.55);
        assert_close(found.load_balance, 0.75);
        assert_close(found.communication_efficiency, 0.75);
        assert_close(found.io_efficiency, 0.8);
        assert_close(found.parallel_efficiency, 0.45);
    }

    #[test]
    fn waiting_for_the_one_rank_that_writes_counts_as_io() {
        let ranks = [
            RankTime { wall: 10.0, mpi: 0.0, io: 0.0, files: 4.0 },
            RankTime { wall: 10.0, mpi: 4.0, io: 0.0, files: 0.0 },
        ];
        let found = Efficiency::of(&ranks).unwrap();
        assert_close(found.load_balance, 1.0);
        assert_close(found.communication_efficiency, 1.0);
        assert_close(found.io_efficiency, 0.6);
    }

    #[test]
    fn without_useful_time_there_are_no_ratios() {
        assert_eq!(Efficiency::of(&[]), None);
        assert_eq!(Efficiency::of(&[RankTime { wall: 1.0, mpi: 1.001, io: 0.0, files: 0.0 }]), None);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_factors_are_fractions_whose_product_is_the_parallel_efficiency(
            times in prop::collection::vec((0.1..9.0, 0.0..9.0, 0.0..9.0), 1..20)
        ) {
            let rank = |&(useful, messages, io): &(f64, f64, f64)| RankTime { wall: useful + messages + io, mpi: messages + io, io, files: 0.0 };
            let found = Efficiency::of(&times.iter().map(rank).collect::<Vec<_>>()).unwrap();
            let factors = [found.load_balance, found.communication_efficiency, found.io_efficiency];
            prop_assert!(factors.iter().all(|factor| (0.0..=1.0 + 1e-12).contains(factor)));
            assert_close(factors.iter().product(), found.parallel_efficiency);
        }
    }
}
