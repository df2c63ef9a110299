//! `--profile`: where each program's time went.

use fatnode_colocate::{Efficiency, RankTime};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::remedies::{self, File, Suggestion};
use super::say;
use super::table::{Cell, Table, Topic, texts};
use crate::job::Rank;
use crate::plan::Role;

const PROFILE: Topic = Topic {
    key: "profile",
    title: "Profile",
    note: "Load balance is the ranks' mean time outside MPI and files over the greatest. It multiplies with the communication \
           and I/O efficiencies to the parallel efficiency, so the lowest of the three is the one to improve.",
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Profile {
    pub name: String,
    pub ranks: usize,
    #[serde(flatten)]
    pub efficiency: Efficiency,
    #[serde(default)]
    pub files: Vec<File>,
    #[serde(default)]
    pub suggestions: Vec<Suggestion>,
}

impl Profile {
    /// One for each program whose `ranks` have all been timed. Figures from only some would mislead.
    pub fn all<'a>(ranks: impl IntoIterator<Item = &'a Rank>) -> Vec<Self> {
        let ranks = ranks.into_iter().filter(|rank| rank.role == Role::App && rank.shim.profile).collect_vec();
        let programs = ranks.iter().copied().into_group_map_by(|rank| &rank.app);
        ranks.iter().map(|rank| &rank.app).unique().filter_map(|name| Self::of(name, &programs[name])).collect()
    }

    fn of(name: &str, ranks: &[&Rank]) -> Option<Self> {
        let time = |rank: &&Rank| {
            let (wall, mpi) = rank.mpi_wall.zip(rank.profile)?;
            let [wall, mpi, io, files] =
                [wall, mpi.total, mpi.io, rank.file_times.total].map(|time| time.as_secs_f64());
            Some(RankTime { wall, mpi, io, files })
        };
        let times: Vec<_> = ranks.iter().map(time).collect::<Option<_>>()?;
        let efficiency = Efficiency::of(&times)?;
        let (files, suggestions) = remedies::find(ranks, times.iter().map(|time| time.wall).fold(0.0, f64::max));
        Some(Self { name: name.to_owned(), ranks: times.len(), efficiency, files, suggestions })
    }
}

/// Prints the tables for those of `ranks` that were profiled.
pub fn show<'a>(ranks: impl IntoIterator<Item = &'a Rank>) {
    texts(&tables(&Profile::all(ranks))).for_each(say);
}

pub fn tables(profiles: &[Profile]) -> [Table; 3] {
    [table(profiles), remedies::files_table(profiles), remedies::suggestions_table(profiles)]
}

pub fn table(profiles: &[Profile]) -> Table {
    Table::new(
        PROFILE,
        profiles,
        &[
            ("name", "program", |profile| Cell::text(&profile.name)),
            ("ranks", "ranks", |profile| Cell::count(profile.ranks)),
            ("compute_s", "compute", |profile| Cell::seconds(profile.efficiency.compute_s)),
            ("mpi_share", "MPI share", |profile| Cell::percent(profile.efficiency.mpi_share)),
            ("load_balance", "load balance", |profile| Cell::percent(profile.efficiency.load_balance)),
            ("communication_efficiency", "communication efficiency", |profile| {
                Cell::percent(profile.efficiency.communication_efficiency)
            }),
            ("io_efficiency", "I/O efficiency", |profile| Cell::percent(profile.efficiency.io_efficiency)),
            ("parallel_efficiency", "parallel efficiency", |profile| {
                Cell::percent(profile.efficiency.parallel_efficiency)
            }),
        ],
    )
}
