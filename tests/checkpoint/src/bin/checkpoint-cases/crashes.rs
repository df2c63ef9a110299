//! Cuts the power at every sync and rename of a run, and restarts from what may be left.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::path::Path;

use fatnode::checkpoint::Options;
use fatnode_checkpoint_tests::tree::Tree;

use crate::rig::{Rig, fails_with};
use crate::syncs::{self, Event, Inode, MODE, Mode, Moment, Names};

pub fn run(rig: &Rig) {
    let local = Options { global_every: None, differential: 1, ..rig.on_node(rig.rank, None) };
    let after_loss = rig.killed_after(&rig.on_node(rig.rank, None), &[], &[1]).without("node1");
    let runs =
        [(rig.shared(), Tree::default(), 1..=3), (local.clone(), Tree::default(), 1..=4), (local, after_loss, 2..=2)];
    for (options, disks, steps) in runs {
        rig.reset(&disks);
        *MODE.lock().unwrap() = Mode::Noting(rig.root.clone());
        let counted = |step| rig.alone(|| syncs::note(|_| Event::Counted(step)));
        let start = *steps.start();
        rig.alone(|| {
            disks
                .0
                .keys()
                .map(|path| rig.root.join(path))
                .chain([rig.root.clone()])
                .for_each(|path| File::open(path).unwrap().sync_all().unwrap());
        });
        counted(start - 1);
        rig.job(&options, |checkpoints| {
            rig.restore(checkpoints)?;
            steps.clone().try_for_each(|step| rig.save(checkpoints, [step]).map(|()| counted(step)))
        })
        .unwrap();
        *MODE.lock().unwrap() = Mode::Plain;

        let images = rig.alone(|| images(&syncs::log(&rig.root)));
        let [count] = rig.team().max([images.len() as u64]);
        assert!(count > 15);
        for number in 0..count as usize {
            let (mut disks, counted) = images.get(number).cloned().unwrap_or_default();
            // What counts must also outlive a node, unless one is lost already.
            if start == 1 && counted > 0 {
                disks = disks.without(format!("node{}", number % (rig.ranks + 1)));
            }
            rig.reset(&disks);
            let step = rig.restart(&options).map(|step| step.unwrap_or(0));
            let is_right = step.as_ref().is_ok_and(|step| (counted..=counted + 1).contains(step));
            assert!(is_right || rig.rank > 0, "{step:?} after {counted} from {:#?}", disks.0.keys());
        }
        rig.alone(|| println!("restarted from {count} states"));
    }
}

/// The states that the disks can be left in, each with the last step that had counted.
fn images(log: &Path) -> Vec<(Tree, u64)> {
    let bytes = fs::read(log).unwrap();
    fs::remove_file(log).unwrap();
    let (mut rest, mut random) = (&bytes[..], fastrand::Rng::with_seed(3));
    let (mut synced, mut contents, mut counted) = (Names::new(), HashMap::new(), None);
    let (mut images, mut seen) = (Vec::new(), HashSet::new());
    while !rest.is_empty() {
        let moment: Moment;
        (moment, rest) = postcard::take_from_bytes(rest).unwrap();
        match moment.event {
            Event::Renamed => {}
            Event::SyncedFile(inode, bytes) => drop(contents.insert(inode, bytes)),
            Event::SyncedDirectory(inode) => {
                synced.extend(moment.names.get(&inode).map(|names| (inode, names.clone())))
            }
            Event::Counted(step) => counted = Some(step),
        }
        let Some(counted) = counted else { continue };
        // Unsynced contents are lost. Of unsynced names, none, some or all have reached the disk.
        for chance in [0.0, 0.5, 1.0] {
            let mut tree = Tree::default();
            let disk = Disk { synced: &synced, current: &moment.names, contents: &contents };
            disk.grow(&mut tree, Path::new(""), moment.root, &mut || random.f64() < chance);
            images.extend(seen.insert((tree.clone(), counted)).then_some((tree, counted)));
        }
    }
    images
}

struct Disk<'a> {
    synced: &'a Names,
    current: &'a Names,
    contents: &'a HashMap<Inode, Vec<u8>>,
}

impl Disk<'_> {
    fn grow(&self, tree: &mut Tree, path: &Path, directory: Inode, has_arrived: &mut dyn FnMut() -> bool) {
        let versions = [self.synced.get(&directory), self.current.get(&directory)];
        let names: std::collections::BTreeSet<_> = versions.iter().flatten().flat_map(|names| names.keys()).collect();
        for name in names {
            let Some(&(inode, is_directory)) = versions[usize::from(has_arrived())].and_then(|it| it.get(name)) else {
                continue;
            };
            tree.0.insert(
                path.join(name),
                (!is_directory).then(|| self.contents.get(&inode).cloned().unwrap_or_default()),
            );
            if is_directory {
                self.grow(tree, &path.join(name), inode, has_arrived);
            }
        }
    }
}

/// Disks that admit only at the sync that they are full.
pub fn full_disks(rig: &Rig) {
    let local = rig.on_node(rig.rank, None);
    for (options, disk, survivor) in [(rig.shared(), "shared", 1), (local.clone(), "node1", 1), (local, "shared", 2)] {
        rig.reset(&Tree::default());
        let killed = rig.job(&options, |checkpoints| {
            rig.save(checkpoints, [1]).and(checkpoints.flush())?;
            let before = rig.disks();
            if rig.rank == 1 {
                *MODE.lock().unwrap() = Mode::Full(rig.root.join(disk));
            }
            let saved = rig.save(checkpoints, [2]);
            fails_with(saved.and(checkpoints.flush()), "No space left on device");
            *MODE.lock().unwrap() = Mode::Plain;
            let killed = rig.disks();
            let on_full_disk = |disks: &Tree| disks.files().filter(|file| file.starts_with(disk)).count();
            assert_eq!(on_full_disk(&killed), on_full_disk(&before));
            rig.save(checkpoints, [3]).map(|()| killed)
        });
        assert_eq!(rig.steps(), [1, 3]);
        rig.reset(&killed.unwrap());
        assert_eq!(rig.restart(&options), Ok(Some(survivor)));
    }
}
