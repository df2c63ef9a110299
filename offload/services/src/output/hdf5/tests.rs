//! Cuts the power at every point of a commit, and has libhdf5 read what is left.

use std::os::unix::fs::FileExt;

use super::commit::Commit;
use super::index::Entry;
use super::*;
use crate::output::{Source, Variable, read};

const SECTOR: usize = 512;

/// Appends a step in which chunk `k` of both variables holds `step + k`, but leaves the commit to the caller.
fn prepare(file: &mut File, step: u8, chunks: u8) -> Commit {
    file.contents.set_steps(step as usize + 1);
    let (ledger, mut entries) = (file.ledger.as_mut().unwrap(), Vec::new());
    let mut append = |name, first: &[u8], bytes: &[u8]| {
        let (first, address) = (first.iter().map(|&index| index.into()).collect(), ledger.end);
        file.file.write_all_at(bytes, address).unwrap();
        ledger.end += bytes.len() as u64;
        entries.push((file.contents.number(name), Entry { first, bytes: bytes.len() as u32, address }));
    };
    append(STEP, &[step], &i64::from(step).to_ne_bytes());
    for (name, chunk) in ["a", "b"].into_iter().flat_map(|name| (0..chunks).map(move |chunk| (name, chunk))) {
        append(name, &[step, chunk], &[step + chunk]);
    }
    ledger.commit(&file.contents, entries, &[])
}

/// The steps that the file has, all of which must be right.
fn steps_in(path: &std::path::Path, chunks: u8) -> usize {
    let whole = |name| {
        let (found, values) = read::all_of(&Source::hdf5(path, name));
        let expected = (0..found.shape[0] as u8).flat_map(|step| step..step + chunks);
        assert!(values.into_iter().eq(expected));
        found.shape[0]
    };
    let (ledger, contents) = Ledger::load(&fs::File::open(path).unwrap()).unwrap();
    let steps = ledger.steps(&fs::File::open(path).unwrap(), &contents).unwrap().len();
    assert_eq!([whole("a"), whole("b")], [steps; 2]);
    steps
}

#[test]
fn a_commit_is_all_or_nothing_whichever_sectors_reach_the_disk() {
    const CHUNKS: u8 = 150;
    let dir = tempfile::tempdir_in("/dev/shm").unwrap();
    let (path, crashed) = (dir.path().join("file"), dir.path().join("crashed"));
    let mut file = File::open(Team::solo(), &Target::hdf5(&path)).unwrap();
    for name in ["a", "b"] {
        file.declare(Team::solo(), &Variable::new::<u8>(name, Layout::new(&[CHUNKS.into()])).description).unwrap();
        let number = file.contents.number(name);
        file.contents.datasets[number].chunk = vec![1, 1];
    }
    for step in 0..29 {
        let commit = prepare(&mut file, step, CHUNKS);
        // In step 27 the indices get their third level.
        for phase in (0..3).filter(|_| [1, 2, 27, 28].contains(&step)) {
            let sectors = commit.phases[phase].iter().flat_map(|(address, bytes)| {
                let (head, rest) = bytes.split_at(bytes.len().min(SECTOR - *address as usize % SECTOR));
                let pieces = [head].into_iter().chain(rest.chunks(SECTOR));
                pieces.scan(*address, |next, piece| Some((std::mem::replace(next, *next + piece.len() as u64), piece)))
            });
            let sectors: Vec<_> = sectors.collect();
            // The first phase writes only where the file does not look, so samples of it will do.
            for odd in (0..sectors.len()).step_by(if phase == 0 { 40 } else { 1 }) {
                for odd_arrives in [false, true] {
                    fs::copy(&path, &crashed).unwrap();
                    let disk = fs::File::options().write(true).open(&crashed).unwrap();
                    if phase > 0 {
                        disk.set_len(commit.end).unwrap();
                    }
                    let synced = commit.phases[..phase].iter().flatten().map(|(address, bytes)| (*address, &bytes[..]));
                    let arrived = (0..sectors.len())
                        .filter(|&sector| (sector == odd) == odd_arrives)
                        .map(|sector| sectors[sector]);
                    synced.chain(arrived).for_each(|(address, bytes)| disk.write_all_at(bytes, address).unwrap());
                    assert_eq!(steps_in(&crashed, CHUNKS), step as usize + usize::from(phase == 2 && odd_arrives));
                }
            }
        }
        commit.apply(&file.file).unwrap();
    }
    assert_eq!(steps_in(&path, CHUNKS), 29);
}
