//! Each way of handing data over, in each language, on awkward arrays and from the first step on.

use std::fs::File;
use std::io::Write;

use fatnode_bench::{Samples, median, time};

use crate::languages::Languages;
use crate::row::Row;
use crate::row::Target::AtMost;

const TURNS: usize = 2;
/// How many arrays there are, and how many `f32` each has.
const SHAPES: [(usize, usize); 3] = [(997, 3), (7, 100_003), (1, 12_000_017)];

/// The microseconds that it takes to write the arrays to a new file in memory, one by one.
fn write_inline(count: usize, array: &[u8]) -> f64 {
    let directory = tempfile::tempdir_in("/dev/shm").expect("a temporary directory");
    let write = || {
        File::create(directory.path().join("plain"))
            .and_then(|mut file| (0..count).try_for_each(|_| file.write_all(array)))
    };
    1e6 * time(|| write().expect("there is room"))
}

pub fn all() -> Vec<Row> {
    let (languages, mut rows) = (Languages::new("odd-ranks", "odd"), Vec::new());
    for feature in ["call", "output", "checkpoint"] {
        for (count, len) in SHAPES {
            let array = vec![1; 4 * len];
            for language in Languages::NAMES {
                let (mut samples, mut firsts) = (Samples::default(), Vec::new());
                for _ in 0..TURNS {
                    let stalls = languages.run(language, &format!("{feature} {count} {len}"));
                    firsts.push(stalls[0]);
                    samples.ours.extend(&stalls[1..]);
                    samples.baseline.extend([(); 3].map(|()| write_inline(count, &array)));
                }
                let name = format!("interfaces.{feature}.{count}x{len}.{language}");
                let row = Row::new(&name, "µs", "writing to tmpfs", AtMost(0.5), &samples);
                rows.push(row.beside("first", median(&firsts).expect("samples")));
            }
        }
    }
    rows
}
