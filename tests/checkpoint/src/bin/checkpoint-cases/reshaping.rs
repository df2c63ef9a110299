//! One array goes through several rank counts and decompositions.

use std::path::Path;

use fatnode::checkpoint::{Options, Region};
use fatnode::mpi::topology::{Color, SimpleCommunicator};
use fatnode::mpi::traits::*;
use fatnode::{Layout, Order};
use fatnode_offload_services::team::Team;

use crate::rig::{Rig, fails_with};

/// Large enough for several servers to share it out.
const SHAPE: [usize; 2] = [601, 700];
const GHOST: u64 = u64::MAX;

/// A rank's layout, and for each place in its memory the index in the array, worked out by hand.
fn part(style: usize, rank: usize, ranks: usize) -> (Layout, Vec<u64>) {
    let [rows, columns] = SHAPE;
    let share = |len: usize| rank * len / ranks..(rank + 1) * len / ranks;
    let cell = |row: usize, column: usize| (row * columns + column) as u64;
    let array = Layout::new(&SHAPE);
    match style {
        0 => {
            let padded = share(rows)
                .flat_map(|row| [GHOST].into_iter().chain((0..columns).map(move |it| cell(row, it))).chain([GHOST]));
            (array.block(&[share(rows).start, 0], &[share(rows).len(), columns]).ghosts(&[0, 1]), padded.collect())
        }
        1 => {
            let layout = array.block(&[0, share(columns).start], &[rows, share(columns).len()]).order(Order::Fortran);
            (layout, share(columns).flat_map(|column| (0..rows).map(move |row| cell(row, column))).collect())
        }
        2 => {
            let list: Vec<_> = (0..rows).rev().filter(|row| row % ranks == rank).collect();
            (array.indices(0, &list), list.iter().flat_map(|&row| (0..columns).map(move |it| cell(row, it))).collect())
        }
        _ if rank + 1 == ranks => (Layout::whole(&SHAPE), (0..cell(rows, 0)).collect()),
        _ => (array, Vec::new()),
    }
}

pub fn run(world: &SimpleCommunicator, root: &Path) {
    // The rank count, the decompositions that follow each other on it, and how far ranks move to other nodes.
    let mut saved = None;
    for (ranks, styles, shift) in [(3, [0, 1], 0), (2, [2, 0], 1), (3, [3, 0], 2)] {
        let color = if world.rank() < ranks { Color::with_value(0) } else { Color::undefined() };
        if let Some(comm) = world.split_by_color(color) {
            Rig::with(&comm, root, |rig| {
                let options = Options { compress: shift == 1, ..rig.on_node((rig.rank + shift) % 3, None) };
                styles.into_iter().for_each(|style| saved = pass_on(rig, &options, style, saved));
                if shift == 2 {
                    holes_and_private_regions(rig);
                }
            });
        }
        saved = Team::new(world).first(Some(saved)).flatten();
        Team::new(world).max([0]);
    }
    let pair = world.split_by_color(Color::with_value(world.rank() / 2)).filter(|pair| pair.size() == 2);
    pair.inspect(|pair| Rig::with(pair, root, |rig| fails_with(rig.restart(&rig.shared()), "of 3 ranks, not 2")));
}

/// Restores the array in this `style`, and saves it for the next step.
fn pass_on(rig: &Rig, options: &Options, style: usize, saved: Option<u64>) -> Option<u64> {
    let (layout, cells) = part(style, rig.rank, rig.ranks);
    let at =
        |step: u64| -> Vec<_> { cells.iter().map(|&cell| if cell == GHOST { GHOST } else { cell * step }).collect() };
    let step = saved.unwrap_or(0) + 1;
    rig.job(options, |checkpoints| {
        let (mut field, mut time) = (at(0), [0]);
        let regions = [
            Region::mutable("field", &mut field).layout(layout.clone()),
            Region::mutable("time", &mut time).replicated(),
        ];
        assert_eq!(checkpoints.restore(regions)?, saved);
        assert!(field == at(step - 1) && time == [step - 1], "style {style} at step {step}");
        checkpoints
            .save(step, [Region::new("field", &at(step)).layout(layout), Region::new("time", &[step]).replicated()])
    })
    .unwrap();
    Some(step)
}

fn holes_and_private_regions(rig: &Rig) {
    let options = Options::new(rig.root.join("holes"));
    let every_other = Layout::new(&[6]).block(&[2 * rig.rank], &[1]);
    rig.job(&options, |it| it.save(1, [Region::new("a", &[1]).layout(every_other)])).unwrap();
    let restore = |len| {
        rig.job(&options, |it| it.restore([Region::mutable("a", &mut vec![0; len]).layout(Layout::whole(&[len]))]))
    };
    fails_with(restore(6), "no rank has saved element 1 of `a`");
    fails_with(restore(7), "the global shape [6]");
    rig.killed_after(&rig.shared(), &[1], &[]);
}
