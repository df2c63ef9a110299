//! `soak COUNT [FIRST]`: runs so many trials, with the seeds from `FIRST` on, and stops at a failure.

use fatnode_checkpoint_tests::trial;

fn main() {
    let number = |position| std::env::args().nth(position).map(|text| text.parse::<u64>().expect("a whole number"));
    let (count, first) = (number(1).unwrap_or(1000), number(2).unwrap_or(0));
    let hits: usize = (first..first + count).map(trial::run).sum();
    println!("{count} trials have passed, with {hits} kills of a running job");
}
