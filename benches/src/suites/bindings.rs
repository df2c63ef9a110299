//! The other languages against Rust. Each has a program that makes the same calls, and the programs take turns.

use fatnode_bench::Samples;

use crate::languages::Languages;
use crate::row::Row;
use crate::row::Target::AtMost;

const TURNS: usize = 7;
/// The figures that each program prints. Python's has mpi4py's round trip after these.
const FIGURES: [&str; 3] = ["round_trip", "copy.256MiB", "share.256MiB"];

pub fn all() -> Vec<Row> {
    let languages = Languages::new("bindings-ranks", "handoff");
    let turn = |_| ["c", "rust", "fortran", "python", "rust"].map(|language| languages.run(language, ""));
    let turns: Vec<_> = (0..TURNS).map(turn).collect();
    let column = |command: usize, figure: usize| turns.iter().map(|turn| turn[command][figure]).collect();

    let mut rows = Vec::new();
    for (language, command, target) in [("c", 0, 1.1), ("fortran", 2, 1.1), ("python", 3, 1.05)] {
        for (figure, name) in FIGURES.iter().enumerate() {
            let (name, ours) = (format!("bindings.{language}.{name}"), column(command, figure));
            rows.push(if (language, figure) == ("python", 0) {
                let samples = Samples { ours, baseline: column(command, FIGURES.len()), control: Vec::new() };
                Row::new(&name, "µs", "mpi4py send/recv", AtMost(0.5), &samples)
            } else {
                let samples = Samples { ours, baseline: column(1, figure), control: column(4, figure) };
                Row::new(&name, "µs", "Rust", AtMost(target), &samples)
            });
        }
    }
    rows
}
