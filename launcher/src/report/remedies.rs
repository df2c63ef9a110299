//! `--profile`: which files cost time, and which of fatnode's options would win some back.

use std::time::Duration;

use fatnode_node::file_times::{FileTime, shape};
use fatnode_node::size;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::profile::Profile;
use super::table::{Cell, Table, Topic, percent, seconds};
use crate::job::Rank;

/// The least part of a run for which an option is suggested, a file is worth its pattern, and a file is listed.
const WORTH_AN_OPTION: f64 = 0.03;
const WORTH_A_PATTERN: f64 = 0.005;
const WORTH_A_ROW: f64 = 0.0005;
const MOST_FILES: usize = 20;
const MOST_PATTERNS: usize = 4;

const FILES: Topic = Topic {
    key: "files",
    title: "Files by time lost",
    note: "Times are those of the rank that lost most. Files that differ only in numbers count as one.",
};
const SUGGESTIONS: Topic = Topic {
    key: "suggestions",
    title: "Suggestions",
    note: "A gain is all the time that the option can hide. It is less if the disk or the network cannot keep up.",
};

#[derive(Clone, Serialize, Deserialize)]
pub struct File {
    /// As the program gave it, or as a pattern if there were several.
    path: String,
    ranks: usize,
    bytes_written: u64,
    bytes_read: u64,
    lost_s: f64,
    writing_s: f64,
    /// For `--offload-io`.
    pattern: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Suggestion {
    option: String,
    gain_s: f64,
    gain_share: f64,
}

fn shape_of(file: &FileTime) -> Vec<Option<u8>> {
    shape(file.path.as_bytes()).collect()
}

impl File {
    /// From each rank's figures for one shape.
    fn of(times: &[&FileTime]) -> Self {
        let worst = times.iter().max_by_key(|time| time.writing + time.other).expect("no group is empty");
        let is_series = times.iter().any(|time| time.is_series || time.path != worst.path);
        let escape = |bytes: &[u8]| fatnode_offload_files::escape(&String::from_utf8_lossy(bytes));
        let glob = if is_series {
            shape_of(worst)
                .split(Option::is_none)
                .map(|part| escape(&part.iter().flatten().copied().collect_vec()))
                .join("*")
        } else {
            escape(worst.path.as_bytes())
        };
        // A name without letters would match too much.
        let name = glob.rsplit('/').next().filter(|name| name.contains(char::is_alphabetic));
        Self {
            pattern: name.unwrap_or(&glob).to_owned(),
            path: if is_series { glob } else { worst.path.clone() },
            ranks: times.len(),
            bytes_written: times.iter().map(|time| time.written).sum(),
            bytes_read: times.iter().map(|time| time.read).sum(),
            lost_s: (worst.writing + worst.other).as_secs_f64(),
            writing_s: worst.writing.as_secs_f64(),
        }
    }
}

/// The files and suggestions of one program, whose `ranks` ran for `wall_s`.
pub fn find(ranks: &[&Rank], wall_s: f64) -> (Vec<File>, Vec<Suggestion>) {
    let by_shape = ranks.iter().flat_map(|rank| &rank.file_times.files).into_group_map_by(|file| shape_of(file));
    let files = by_shape.iter().map(|(shape, times)| (shape, File::of(times)));
    let files = files.filter(|(_, file)| file.lost_s >= WORTH_A_ROW * wall_s);
    let files = files.sorted_by(|(_, a), (_, b)| b.lost_s.total_cmp(&a.lost_s)).take(MOST_FILES).collect_vec();

    let worthwhile = files.iter().filter(|(_, file)| file.writing_s >= WORTH_A_PATTERN * wall_s);
    let chosen = worthwhile.take(MOST_PATTERNS).collect_vec();
    let saved = |rank: &&Rank| {
        let own = rank.file_times.files.iter().filter(|file| chosen.iter().any(|(shape, _)| **shape == shape_of(file)));
        own.map(|file| file.writing).sum::<Duration>().min(rank.file_times.total)
    };
    let patterns = chosen.iter().map(|(_, file)| format!("--offload-io {}", shell_words::quote(&file.pattern)));
    let is_offloaded = ranks.iter().any(|rank| rank.file_server.is_some());
    let offload = (patterns.unique().join(" "), ranks.iter().map(saved).max().filter(|_| !is_offloaded));

    // What the other ranks wait longer than the last to arrive is imbalance, which no engine hides.
    let hidden = |rank: &&Rank| {
        let (wall, mpi) = rank.mpi_wall.zip(rank.profile).unwrap_or_default();
        mpi.completing.min(wall.saturating_sub(mpi.total))
    };
    let progress = ("--progress".to_owned(), ranks.iter().map(hidden).min().filter(|_| !ranks[0].shim.progress));

    let suggestions = [offload, progress].into_iter().filter_map(|(option, gain)| {
        let gain_s = gain?.as_secs_f64();
        (gain_s >= WORTH_AN_OPTION * wall_s).then_some(Suggestion { option, gain_s, gain_share: gain_s / wall_s })
    });
    let suggestions = suggestions.collect();
    (files.into_iter().map(|(_, file)| file).collect(), suggestions)
}

pub fn files_table(profiles: &[Profile]) -> Table {
    Table::new(
        FILES,
        &profiles.iter().flat_map(|profile| profile.files.iter().map(|file| (&profile.name, file))).collect_vec(),
        &[
            ("name", "program", |(name, _)| Cell::text(name)),
            ("path", "file", |(_, file)| Cell::text(&file.path)),
            ("ranks", "ranks", |(_, file)| Cell::count(file.ranks)),
            ("bytes_written", "written", |(_, file)| Cell::figure(Some(file.bytes_written), size::show)),
            ("bytes_read", "read", |(_, file)| Cell::figure(Some(file.bytes_read), size::show)),
            ("lost_s", "time lost", |(_, file)| Cell::seconds(file.lost_s)),
            ("writing_s", "in writing", |(_, file)| Cell::seconds(file.writing_s)),
        ],
    )
}

pub fn suggestions_table(profiles: &[Profile]) -> Table {
    Table::new(
        SUGGESTIONS,
        &profiles.iter().flat_map(|profile| profile.suggestions.iter().map(|it| (&profile.name, it))).collect_vec(),
        &[
            ("name", "program", |(name, _)| Cell::text(name)),
            ("option", "run with", |(_, it)| Cell::text(&it.option)),
            ("gain_s", "gain", |(_, it)| Cell::figure(Some(it.gain_s), |gain| format!("up to {}", seconds(gain)))),
            ("gain_share", "of the run", |(_, it)| Cell::figure(Some(it.gain_share), percent)),
        ],
    )
}

#[cfg(test)]
mod tests {
    use fatnode_node::file_times::FileTimes;
    use fatnode_node::records::MpiTime;

    use super::*;

    /// A rank of a run of 100 s. Each file has its seconds of writing and of other calls.
    fn rank(files: &[(&str, u64, u64)], completing: u64) -> Rank {
        let file = |&(path, writing, other): &(&str, _, _)| FileTime {
            path: path.to_owned(),
            writing: Duration::from_secs(writing),
            other: Duration::from_secs(other),
            ..FileTime::default()
        };
        let files = files.iter().map(file).collect_vec();
        let completing = Duration::from_secs(completing);
        Rank {
            file_times: FileTimes { total: files.iter().map(|file| file.writing + file.other).sum(), files },
            mpi_wall: Some(Duration::from_secs(100)),
            profile: Some(MpiTime { total: completing, completing, ..MpiTime::default() }),
            ..Rank::default()
        }
    }

    fn suggested(ranks: &[Rank]) -> Vec<(String, f64)> {
        find(&ranks.iter().collect_vec(), 100.0).1.into_iter().map(|it| (it.option, it.gain_s)).collect()
    }

    #[test]
    fn written_files_give_patterns_and_the_slowest_rank_the_gain() {
        let first = rank(&[("out/part[a].0.h5", 10, 1), ("mesh", 0, 30), ("steps/0007", 4, 0)], 0);
        let second = rank(&[("out/part[a].1.h5", 12, 1), ("steps/0008", 1, 0)], 0);
        let listed = find(&[&first, &second], 100.0).0.into_iter().map(|file| (file.path, file.lost_s)).collect_vec();
        assert_eq!(listed, [("mesh".into(), 30.0), ("out/part[[]a[]].*.h5".into(), 13.0), ("steps/*".into(), 4.0)]);
        let options = "--offload-io 'part[[]a[]].*.h5' --offload-io 'steps/*'";
        assert_eq!(suggested(&[first, second]), [(options.to_owned(), 14.0)]);
    }

    #[test]
    fn progress_is_suggested_only_if_every_rank_waits_for_requests() {
        assert_eq!(suggested(&[rank(&[], 20), rank(&[], 30)]), [("--progress".to_owned(), 20.0)]);
        assert_eq!(suggested(&[rank(&[("log", 1, 0)], 1), rank(&[], 30)]), []);
    }
}
