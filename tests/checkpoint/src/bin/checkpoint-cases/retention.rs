//! Which checkpoints stay, where, and how large they are.

use std::num::NonZeroU64;

use fatnode::checkpoint::{Options, Origin, Region, tools};
use fatnode_checkpoint_tests::tree::Tree;
use fatnode_tests::eventually;

use crate::rig::{Rig, fails_with};

pub fn run(rig: &Rig) {
    for options in [rig.shared(), rig.on_node(rig.rank, None)] {
        let options = Options { keep_every: NonZeroU64::new(3), ..options };
        rig.killed_after(&options, &[1, 2, 3, 4], &[]);
        // The count goes on across a restart.
        rig.job(&options, |it| {
            rig.restore(it).and_then(|_| (5..=8).try_for_each(|step| rig.save(it, [step]).and(it.flush())))
        })
        .unwrap();
        assert_eq!(rig.steps(), [3, 6, 7, 8]);
        let disks = rig.disks();
        assert!(disks.files().filter(|file| file.starts_with("node0") && file.ends_with("manifest")).count() <= 3);
    }

    // Servers flush and commit while the program makes no call.
    for (every, flushed) in [(None, 5), (NonZeroU64::new(4), 4)] {
        rig.reset(&Tree::default());
        rig.job(&Options { global_every: every, ..rig.on_node(rig.rank, None) }, |checkpoints| {
            rig.save(checkpoints, 1..=5)?;
            rig.alone(|| eventually("the flush is done", || rig.steps().last() == Some(&flushed)));
            Ok(())
        })
        .unwrap();
        assert_eq!(rig.steps().last(), Some(&5));
    }

    // What an earlier run has left on the nodes is not this run's.
    let options = rig.on_node(rig.rank, None);
    rig.reset(&rig.killed_after(&options, &[], &[1]).without("shared"));
    assert_eq!(rig.restart(&options), Ok(None));
}

pub fn branches(rig: &Rig) {
    let trunk = rig.killed_after(&rig.shared(), &[10, 20], &[]);
    let from = |step, name: &str| Options {
        restore_from: Some(Origin { directory: rig.root.join("shared"), step }),
        ..Options::new(rig.root.join(name))
    };
    assert_eq!(rig.restart(&from(None, "branch")), Ok(Some(20)));
    fails_with(rig.restart(&from(Some(15), "branch")), "has the steps [10, 20]");
    rig.job(&from(Some(10), "branch"), |checkpoints| {
        assert_eq!(rig.restore(checkpoints), Ok(Some(10)));
        rig.save(checkpoints, 11..=13)
    })
    .unwrap();
    // A relaunch with the same options carries on.
    assert_eq!(rig.restart(&from(Some(10), "branch")), Ok(Some(13)));
    fails_with(rig.restart(&from(Some(20), "branch")), "do not stem from");
    fails_with(rig.restart(&from(Some(10), "shared")), "do not stem from");
    assert!(rig.disks().without("branch") == trunk);
}

pub fn differential(rig: &Rig) {
    const RUN: usize = 64 << 10;
    rig.reset(&Tree::default());
    let (options, mut random) =
        (Options { differential: 2, ..rig.shared() }, fastrand::Rng::with_seed(rig.rank as u64));
    let mut bytes = vec![0; 40 * RUN];
    random.fill(&mut bytes);
    rig.job(&options, |checkpoints| {
        for (step, expected) in (1..).zip([&[1][..], &[1, 2], &[1, 2, 3], &[1, 2, 3, 4], &[4, 5]]) {
            for half in bytes.chunks_mut(20 * RUN) {
                let start = random.usize(..19 * RUN);
                random.fill(&mut half[start..][..RUN]);
            }
            checkpoints.save(step, [Region::new("bytes", &bytes)])?;
            checkpoints.flush()?;
            rig.alone(|| {
                let newest = tools::verify(&options.directory).unwrap().checkpoints.pop().unwrap();
                let share = newest.bytes.unwrap() as f64 / (rig.ranks * bytes.len()) as f64;
                assert!(
                    if step % 3 == 1 { share > 1.0 } else { (0.05..0.06).contains(&share) },
                    "{share} at step {step}"
                );
                assert_eq!(rig.steps(), expected);
            });
        }
        let mut found = vec![0; bytes.len()];
        assert_eq!(checkpoints.restore([Region::mutable("bytes", &mut found)])?, Some(5));
        assert!(found == bytes);
        Ok(())
    })
    .unwrap();

    let options = Options { compress: true, ..Options::new(rig.root.join("compressed")) };
    let ramp: Vec<_> = (0..100_000).map(f64::from).collect();
    rig.job(&options, |checkpoints| checkpoints.save(1, [Region::new("ramp", &ramp)])).unwrap();
    assert!(tools::list(&options.directory).unwrap().checkpoints[0].bytes.unwrap() < rig.ranks * 80_000);
}
