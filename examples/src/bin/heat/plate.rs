//! The physics, with nothing of fatnode in it: a five-point stencil on one rank's rows of the grid.
//! Beyond the grid's edges the temperature is 0.

use std::ops::Range;

use fatnode::mpi::collective::SystemOperation;
use fatnode::mpi::request::{WaitGuard, scope};
use fatnode::mpi::topology::SimpleCommunicator;
use fatnode::mpi::traits::*;

const DIFFUSION: f64 = 0.2;

pub struct Plate {
    size: usize,
    rows: Range<usize>,
    /// The neighbours' rows that border on ours.
    above: Vec<f64>,
    below: Vec<f64>,
}

impl Plate {
    /// With more ranks than rows, the last ranks get none.
    pub fn new(comm: &SimpleCommunicator, size: usize) -> Self {
        let (rank, ranks) = (comm.rank() as usize, comm.size() as usize);
        let first_row = |rank: usize| rank * (size / ranks) + rank.min(size % ranks);
        Self { size, rows: first_row(rank)..first_row(rank + 1), above: vec![0.0; size], below: vec![0.0; size] }
    }

    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    pub fn cells(&self) -> usize {
        self.rows.len() * self.size
    }

    /// A hot square in the middle of a cool plate.
    pub fn initialise(&self, field: &mut [f64]) {
        let middle = self.size / 4..self.size - self.size / 4;
        for (row, cells) in self.rows.clone().zip(field.chunks_mut(self.size)) {
            cells.fill(20.0);
            if middle.contains(&row) {
                cells[middle.clone()].fill(100.0);
            }
        }
    }

    /// One time step. The inner rows are computed while the outer ones are exchanged.
    pub fn advance(&mut self, comm: &SimpleCommunicator, field: &[f64], next: &mut [f64]) {
        let Some(last) = self.rows.len().checked_sub(1) else { return };
        let size = self.size;
        let row = |index: usize| &field[index * size..][..size];
        let neighbours = [
            (self.rows.start > 0, comm.rank() - 1, &mut self.above, row(0)),
            (self.rows.end < size, comm.rank() + 1, &mut self.below, row(last)),
        ];
        scope(|scope| {
            let mut exchange = Vec::new();
            for (_, rank, theirs, ours) in neighbours.into_iter().filter(|(exists, ..)| *exists) {
                let neighbour = comm.process_at_rank(rank);
                let receive = WaitGuard::from(neighbour.immediate_receive_into(scope, &mut theirs[..]));
                exchange.push((receive, WaitGuard::from(neighbour.immediate_send(scope, ours))));
            }
            for index in 1..last {
                diffuse(row(index - 1), row(index), row(index + 1), &mut next[index * size..][..size]);
            }
        });
        for index in [0, last] {
            let above = if index == 0 { &self.above } else { row(index - 1) };
            let below = if index == last { &self.below } else { row(index + 1) };
            diffuse(above, row(index), below, &mut next[index * size..][..size]);
        }
    }

    /// A sum over all cells of a hash of position and value, so the number of ranks does not matter.
    pub fn checksum(&self, comm: &SimpleCommunicator, field: &[f64]) -> u64 {
        let cells = (self.rows.start as u64 * self.size as u64..).zip(field);
        let own = cells.fold(0u64, |sum, (cell, value)| sum.wrapping_add(mix(mix(cell) ^ value.to_bits())));
        let mut all = 0;
        comm.all_reduce_into(&own, &mut all, SystemOperation::sum());
        all
    }
}

fn diffuse(above: &[f64], row: &[f64], below: &[f64], next: &mut [f64]) {
    let cell =
        |i: usize, left: f64, right: f64| row[i] + DIFFUSION * ((above[i] + below[i]) + (left + right) - 4.0 * row[i]);
    let last = row.len() - 1;
    assert!(above.len() > last && below.len() > last && next.len() > last);
    for i in 1..last {
        next[i] = cell(i, row[i - 1], row[i + 1]);
    }
    for i in [0, last] {
        next[i] = cell(i, if i == 0 { 0.0 } else { row[i - 1] }, if i == last { 0.0 } else { row[i + 1] });
    }
}

fn mix(word: u64) -> u64 {
    let product = u128::from(word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}
