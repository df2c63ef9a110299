//! Disks that are lost, and files that are damaged.

use fatnode::checkpoint::{Options, Redundancy, tools};
use fatnode_checkpoint_tests::tree::{Harm, Tree};

use crate::rig::{Rig, fails_with};

fn without(disks: &Tree, lost: &[usize]) -> Tree {
    lost.iter().fold(disks.clone(), |disks, node| disks.without(format!("node{node}")))
}

/// Every combination of losses among 5 nodes, up to one more than the redundancy allows.
pub fn nodes(rig: &Rig) {
    for redundancy in [None, Some(Redundancy::Parity(2)), Some(Redundancy::Partner), Some(Redundancy::None)] {
        let losses = redundancy.map_or(1, Redundancy::losses);
        let options =
            |node| Options { differential: 2 * (losses % 2), compress: losses == 1, ..rig.on_node(node, redundancy) };
        let disks = rig.killed_after(&options(rig.rank), &[1], &[2, 3]);
        for mask in (0..1usize << rig.ranks).filter(|mask| mask.count_ones() as usize <= losses + 1) {
            let lost: Vec<_> = (0..rig.ranks).filter(|node| mask >> node & 1 == 1).collect();
            let survives = match redundancy {
                Some(Redundancy::Partner) => (mask & 0b11).count_ones() <= 1 && (mask >> 2).count_ones() <= 1,
                _ => lost.len() <= losses,
            };
            // Ranks move on to other nodes, and a lost one is replaced by one with a new name.
            let node = (rig.rank + mask) % rig.ranks;
            let options = options(if lost.contains(&node) { node + 10 } else { node });
            rig.reset(&without(&disks, &lost));
            assert_eq!(
                rig.restart(&options),
                Ok(Some(if survives { 3 } else { 1 })),
                "{redundancy:?} without {lost:?}"
            );
        }
    }
    // After a fall back, output may have been dropped. So nodes that come back bring nothing newer.
    let options = rig.on_node(rig.rank, None);
    rig.reset(&rig.killed_after(&options, &[1], &[2]));
    assert_eq!(rig.restart(&rig.on_node(rig.rank + 10, None)), Ok(Some(1)));
    assert_eq!(rig.restart(&options), Ok(Some(1)));

    let disks = rig.killed_after(&options, &[], &[1]);
    for lost in [&[0, 4][..], &[0, 1, 2, 3, 4]] {
        rig.reset(&without(&disks, lost));
        fails_with(rig.restart(&options), "none is usable");
        assert!(rig.disks().files().eq(without(&disks, lost).files()));
    }
    rescue(rig, &without(&disks, &[2]), true);
    rescue(rig, &without(&disks, &[2, 3]), false);
}

/// Rescues what is left, and then restarts without any local disk.
fn rescue(rig: &Rig, disks: &Tree, is_enough: bool) {
    rig.reset(disks);
    rig.alone(|| {
        let shared = rig.root.join("shared");
        let mut rescue = tools::Rescue::begin(&shared).unwrap();
        for node in 0..rig.ranks {
            assert!(tools::collect(&shared, &rig.root.join(format!("node{node}"))).unwrap().is_empty());
        }
        assert!(matches!(&rescue.complete().unwrap()[..], [(1, outcome)] if outcome.is_ok() == is_enough));
    });
    assert_eq!(rig.restart(&rig.shared()).ok(), is_enough.then_some(Some(1)));
}

/// Racks of three, one and one nodes, and then a node with three servers.
pub fn racks(rig: &Rig) {
    let rack = rig.rank.max(2);
    for options in [
        Options { failure_domain: Some(format!("rack {rack}")), ..rig.on_node(rig.rank, None) },
        rig.on_node(rack, None),
    ] {
        let disks = rig.killed_after(&options, &[], &[1]);
        for lost in [&[0, 1, 2][..], &[3], &[4]] {
            rig.reset(&without(&disks, lost));
            assert_eq!(rig.restart(&options), Ok(Some(1)), "without {lost:?}");
        }
    }
}

/// Each harm to each file.
pub fn damage(rig: &Rig) {
    let (mut random, shared) = (fastrand::Rng::with_seed(1), rig.root.join("shared"));
    let mut strike_each = |disks: &Tree, check: &dyn Fn(&str)| {
        let files: Vec<_> = disks.files().map(|path| path.to_str().unwrap().to_owned()).collect();
        for file in rig.team().first(Some(files)).unwrap() {
            for harm in Harm::ALL {
                rig.reset(disks);
                rig.alone(|| harm.strike(&rig.root.join(&file), &mut random));
                check(&file);
            }
        }
    };
    // Parity makes up for any one file.
    let options = rig.on_node(rig.rank, None);
    let disks = rig.killed_after(&options, &[1], &[2]);
    strike_each(&disks, &|file| assert_eq!(rig.restart(&options), Ok(Some(2)), "{file}"));

    // Without it, the older checkpoint does.
    let disks = rig.killed_after(&rig.shared(), &[1, 2], &[]);
    strike_each(&disks, &|file| {
        rig.alone(|| {
            let report = tools::verify(&shared).unwrap();
            let damage: Vec<_> = report.checkpoints.iter().flat_map(|it| &it.damage).chain(&report.damage).collect();
            assert!(matches!(&damage[..], [only] if only.contains(file)), "{file}: {damage:?}");
        });
        let expected = if file.contains("step-00000002") { 1 } else { 2 };
        rig.job(&rig.shared(), |checkpoints| {
            assert_eq!(rig.restore(checkpoints), Ok(Some(expected)), "{file}");
            rig.save(checkpoints, [3])
        })
        .unwrap();
        rig.alone(|| assert_eq!(rig.steps(), [expected, 3], "{file}"));
    });

    // Damage to the only one never looks like a first run, and nothing is touched.
    let disks = rig.killed_after(&rig.shared(), &[1], &[]);
    strike_each(&disks, &|file| {
        let before = rig.disks();
        if !file.ends_with("run") {
            fails_with(rig.restart(&rig.shared()), "none is usable");
            assert!(rig.disks() == before, "{file}");
        }
    });
    rig.reset(&rig.killed_after(&options, &[], &[1]).without("shared/run"));
    fails_with(rig.restart(&options), "run is missing");
}
