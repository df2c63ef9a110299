//! `storm SECONDS [FIRST]`: runs trials for so long, with the seeds from `FIRST` on, and stops at a failure.
//! It mounts disks, so start it with `unshare --mount`.

use std::collections::BTreeMap;
use std::time::Instant;

use fatnode_product_tests::storm;
use fatnode_tests::Job;

fn main() {
    let number = |position| std::env::args().nth(position).map(|text| text.parse::<u64>().expect("a whole number"));
    let (seconds, first) = (number(1).expect("usage: storm SECONDS [FIRST]"), number(2).unwrap_or(0));
    // A killed MPI leaves its own files there.
    Job::new("mount").words("-t tmpfs private /dev/shm").run().succeeded();
    let (start, mut faults, mut trials, mut slow) = (Instant::now(), BTreeMap::new(), 0, 0);
    while trials == 0 || start.elapsed().as_secs() < seconds {
        let (hits, is_slow) = storm::run(first + trials);
        hits.into_iter().for_each(|fault| *faults.entry(fault).or_insert(0) += 1);
        (trials, slow) = (trials + 1, slow + u64::from(is_slow));
    }
    println!("{trials} trials have passed, {slow} of them on a slow disk, with the faults {faults:?}");
}
