//! Every kind of region, and every way to get them wrong.

use std::fs;
use std::sync::Arc;

use fatnode::checkpoint::{Options, Redundancy, Region};
use fatnode::output::Target;
use fatnode::{ElementType, Layout};
use fatnode_checkpoint_tests::tree::Tree;

use crate::rig::{Rig, fails_with};

pub fn run(rig: &Rig) {
    let values =
        |step: u64, len: usize| -> Vec<f64> { (0..len).map(|i| (i + rig.rank) as f64 * step as f64).collect() };
    let len = |step: u64| 70_000 * step as usize + rig.rank;
    let file = rig.root.join(format!("restart-{}", rig.rank));
    for options in [rig.shared(), Options { compress: true, differential: 2, ..rig.on_node(rig.rank, None) }] {
        rig.reset(&Tree::default());
        rig.job(&options, |checkpoints| {
            assert!(!checkpoints.was_used() && checkpoints.saved()?.is_none());
            assert_eq!(checkpoints.restore([Region::mutable("copied", &mut [7]), Region::file("file", &file)])?, None);
            for step in [3, 1, 2] {
                let (mut copied, mut borrowed) = (values(step, len(step)), Arc::new(values(step, 50_000)));
                let shared = rig.client.copy(&values(step, 1000))?;
                fs::write(&file, format!("{step} of {}", rig.rank)).unwrap();
                checkpoints.add(step, [Region::new("copied", &copied), Region::file("file", &file)])?;
                copied.fill(-1.0);
                fs::remove_file(&file).unwrap();
                checkpoints.add(step, (0..100).map(|i| Region::new(format!("small {i}"), &copied[..i])))?;
                let regions = [Region::new("shared", &shared), Region::new("borrowed", borrowed.clone())];
                checkpoints.save(step, regions.into_iter().chain([Region::new("time", &[step]).replicated()]))?;
                checkpoints.reclaim("borrowed")?;
                Arc::get_mut(&mut borrowed).expect("it is free again").fill(-1.0);
            }
            Ok(())
        })
        .unwrap();
        rig.job(&options, |checkpoints| {
            let saved = checkpoints.saved()?.unwrap();
            let region = saved.region("copied").unwrap();
            assert_eq!((saved.step, region.bytes, region.element), (2, 8 * len(2), ElementType::F64));
            let mut large =
                [("copied", len(2)), ("shared", 1000), ("borrowed", 50_000)].map(|(name, len)| (name, vec![0.0; len]));
            let (mut small, mut time): (Vec<_>, _) = ((0..100).map(|i| vec![0.0; i]).collect(), [0u64]);
            let regions = large.iter_mut().map(|(name, values)| Region::mutable(*name, values));
            let regions = regions
                .chain(small.iter_mut().map(|values| Region::mutable(format!("small {}", values.len()), values)));
            let others = [Region::file("file", &file), Region::mutable("time", &mut time).replicated()];
            assert_eq!(checkpoints.restore(regions.chain(others))?, Some(2));
            assert!(large.iter().all(|(_, found)| *found == values(2, found.len())));
            assert!(small.concat().iter().all(|&value| value == -1.0) && time == [2] && checkpoints.was_used());
            assert_eq!(fs::read_to_string(&file).unwrap(), format!("2 of {}", rig.rank));
            Ok(())
        })
        .unwrap();
    }
}

pub fn refusals(rig: &Rig) {
    let (options, is_last) = (rig.shared(), rig.rank + 1 == rig.ranks);
    rig.killed_after(&options, &[1], &[]);
    let before = rig.disks();
    let len = rig.state(0).len();
    let restore = |name, len, element| {
        rig.job(&options, |it| it.restore([Region::mutable(name, &mut vec![0u64; len]).element(element)]))
    };
    fails_with(restore("other", len, ElementType::U64), "it has no region `other`");
    fails_with(restore("state", len + usize::from(is_last), ElementType::U64), &format!("on rank {}", rig.ranks - 1));
    fails_with(restore("state", len, ElementType::F64), "has the type uint64, the program's float64");
    fails_with(rig.job(&options, |it| it.restore([])), "`state`, which the program does not name");
    fails_with(rig.job(&options, |it| it.restore([Region::new("state", &[1])])), "read-only");
    fails_with(rig.job(&options, |it| rig.save(it, [2])), "restore first");
    fails_with(rig.restart(&Options { compress: is_last, ..rig.shared() }), "other checkpoint options");
    fails_with(rig.restart(&Options { redundancy: Some(Redundancy::Partner), ..rig.shared() }), "needs --local-dir");
    assert!(rig.disks() == before);

    // What one rank gets wrong fails on all, and leaves the service working.
    rig.job(&options, |it| {
        rig.restore(it)?;
        let mut fails = |step, regions: Vec<Region>, message| {
            let saved = it.save(step, regions);
            fails_with(it.wait().and(saved), message);
        };
        let unit = |name| Region::new(name, &[1.0]);
        fails(2 + u64::from(is_last), vec![unit("a")], "step");
        fails(2, vec![unit("a"), unit(if is_last { "a" } else { "b" })], "two regions named `a`");
        fails(2, vec![unit("a").layout(Layout::whole(&[1 + usize::from(is_last)]))], "its layout has 2 values");
        fails(2, vec![if is_last { unit("a") } else { unit("a").replicated() }], "differs from rank 0");
        fails(2, vec![if is_last { Region::file("a", "/nowhere") } else { unit("a") }], "cannot read /nowhere");
        rig.save(it, [2])
    })
    .unwrap();
    assert_eq!(rig.steps(), [1, 2]);

    let fresh = Options { directory: rig.root.join("fresh"), ..rig.on_node(rig.rank, Some(Redundancy::Parity(9))) };
    fails_with(rig.restart(&fresh), "needs 10 nodes");
    fails_with(rig.restart(&fresh), "needs 10 nodes");
    let second = rig.job(&options, |_| Ok(rig.rival.open(&rig.client, &options).map(drop))).unwrap();
    fails_with(second, "is in use by another job");
    rig.rival.open(&rig.client, &options).unwrap().close().unwrap();
}

/// A row of a 2 × 3000 array, and a region of each other kind.
fn sample(rig: &Rig, step: u64) -> (Layout, Vec<f64>, [i32; 2], String) {
    let row =
        (0..3000).map(|column| (rig.rank * 3000 + column) as f64 + if column < 9 { step as f64 / 4.0 } else { 0.0 });
    let layout = Layout::new(&[2, 3000]).block(&[rig.rank, 0], &[1, 3000]);
    (layout, row.collect(), [rig.rank as i32, step as i32], format!("file {} at {step}", rig.rank))
}

/// Wrote `tests/checkpoint/format-1`, which must stay as it is.
pub fn write_sample(rig: &Rig) {
    let options = Options { compress: true, differential: 1, ..rig.on_node(rig.rank, None) };
    let file = rig.root.join(format!("file-{}", rig.rank));
    rig.job(&options, |checkpoints| {
        for step in [1, 2] {
            let (layout, row, own, text) = sample(rig, step);
            fs::write(&file, text).unwrap();
            let (field, time) = (Region::new("field", &row).layout(layout), [step]);
            checkpoints.save(
                step,
                [field, Region::new("own", &own), Region::new("time", &time).replicated(), Region::file("file", &file)],
            )?;
        }
        Ok(())
    })
    .unwrap();
}

pub fn read_sample(rig: &Rig) {
    let (layout, row, own, text) = sample(rig, 2);
    let (mut found, file) = ((vec![0.0; 3000], [0; 2], [0u64]), rig.root.join(format!("file-{}", rig.rank)));
    let regions = [
        Region::mutable("field", &mut found.0).layout(layout),
        Region::mutable("own", &mut found.1),
        Region::mutable("time", &mut found.2).replicated(),
        Region::file("file", &file),
    ];
    assert_eq!(rig.job(&rig.shared(), |checkpoints| checkpoints.restore(regions)), Ok(Some(2)));
    assert_eq!((found, fs::read_to_string(&file).unwrap()), ((row, own, [2]), text));
    rig.alone(|| {
        let (directory, target) = (rig.root.join("shared"), Target::npy(&rig.root));
        assert_eq!(fatnode::checkpoint::tools::export(&directory, Some(1), &[], &target).unwrap(), 1);
    });
}
