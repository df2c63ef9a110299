//! Ranks that run at different speeds agree on when to save and when to stop.

use std::thread::sleep;
use std::time::{Duration, Instant};

use fatnode::checkpoint::{Checkpoints, Options};
use fatnode_checkpoint_tests::tree::Tree;
use nix::sys::signal::{Signal, raise};

use crate::rig::Rig;

/// Steps until `is_over`, which must be at the same step on all ranks.
fn steps_until(rig: &Rig, checkpoints: &mut Checkpoints, is_over: impl Fn(&mut Checkpoints) -> bool) -> u64 {
    let step = (1..).find(|_| {
        sleep(Duration::from_micros(200 * rig.rank as u64));
        is_over(checkpoints)
    });
    assert_eq!(rig.team().gather(step), vec![step; rig.ranks]);
    step.unwrap()
}

pub fn run(rig: &Rig) {
    rig.reset(&Tree::default());
    let job = |options: &Options, work: &dyn Fn(&mut Checkpoints)| {
        rig.job(options, |checkpoints| rig.restore(checkpoints).map(|_| work(checkpoints))).unwrap();
    };
    let never_due =
        |checkpoints: &mut Checkpoints| assert!((0..2000).all(|_| !checkpoints.due() && !checkpoints.should_stop()));
    job(&Options { interval: Some(Duration::from_secs(3600)), ..rig.shared() }, &never_due);
    job(&Options { interval: Some(Duration::from_millis(50)), ..rig.shared() }, &|checkpoints| {
        for step in 1..=3 {
            steps_until(rig, checkpoints, Checkpoints::due);
            assert!(checkpoints.due());
            rig.save(checkpoints, [step]).unwrap();
            assert!(!checkpoints.due());
        }
    });
    // Daly's interval needs a first checkpoint to measure, and then follows the time between failures.
    for (mtbf, comes_again) in [(Duration::from_millis(100), true), (Duration::from_secs(1 << 50), false)] {
        job(&Options { mtbf: Some(mtbf), ..rig.shared() }, &|checkpoints| {
            assert_eq!(steps_until(rig, checkpoints, Checkpoints::due), 2);
            rig.save(checkpoints, [4]).unwrap();
            if comes_again { _ = steps_until(rig, checkpoints, Checkpoints::due) } else { never_due(checkpoints) }
        });
    }
    let start = Instant::now();
    job(&Options { time_limit: Some(Duration::from_millis(500)), ..rig.shared() }, &|checkpoints| {
        assert_eq!(steps_until(rig, checkpoints, Checkpoints::should_stop), 2, "after {:?}", start.elapsed());
    });
    job(&rig.shared(), &|checkpoints| {
        assert!((0..100).all(|_| !checkpoints.should_stop()));
        if rig.rank == 1 {
            raise(Signal::SIGUSR1).unwrap();
        }
        steps_until(rig, checkpoints, Checkpoints::should_stop);
    });
}

/// The last save fails while the program only asks whether to stop, and it never closes the directory.
pub fn unheard_failure(rig: &Rig) {
    let mut checkpoints = rig.service.open(&rig.client, &rig.shared()).unwrap();
    checkpoints.save(rig.rank as u64, []).unwrap();
    for _ in 0..300 {
        checkpoints.should_stop();
        std::thread::sleep(Duration::from_millis(1));
    }
}
