//! Where a rank's elements lie in the global array, once that is laid out as one sequence.

use std::ops::{ControlFlow, Range};

use super::{Layout, Order, Part};

/// Elements that are consecutive both in the global sequence and in a rank's memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Run {
    /// The position of the first in the global sequence.
    pub global: usize,
    /// Its position in memory.
    pub local: usize,
    /// How many there are.
    pub len: usize,
}

/// A block or an index list, in which no element comes twice.
#[derive(Debug, Clone)]
pub struct Piece {
    /// Slowest first. Along the last, memory is in step with the global sequence.
    axes: Vec<Axis>,
    local: usize,
}

#[derive(Debug, Clone)]
struct Axis {
    /// The indices held, sorted and disjoint.
    held: Vec<Run>,
    count: usize,
    global_stride: usize,
    local_stride: usize,
}

impl Layout {
    /// This rank's part of the sequence in which the global array has `order`.
    pub fn pieces(&self, order: Order) -> Vec<Piece> {
        let whole = |start: &[usize], count: &[usize]| -> Vec<_> {
            start.iter().zip(count).map(|(&global, &len)| vec![Run { global, local: 0, len }]).collect()
        };
        let mut pieces = Vec::new();
        match &self.part {
            Part::Blocks(blocks) => {
                let mut local = 0;
                for block in blocks {
                    pieces.extend(self.piece(order, local, &block.count, whole(&block.start, &block.count)));
                    local += self.with_ghosts(&block.count).product::<usize>();
                }
            }
            Part::Indices { axis, list } => {
                let count = self.count_of_list(*axis, list);
                for runs in without_repeats(list) {
                    let mut held = whole(&vec![0; count.len()], &count);
                    held[*axis] = runs;
                    pieces.extend(self.piece(order, 0, &count, held));
                }
            }
        }
        pieces
    }

    fn piece(&self, order: Order, mut local: usize, count: &[usize], held: Vec<Vec<Run>>) -> Option<Piece> {
        if count.contains(&0) {
            return None;
        }
        let global_strides = order.strides(&self.shape);
        let local_strides = self.order.strides(&self.with_ghosts(count).collect::<Vec<_>>());
        let mut axes = Vec::new();
        for (axis, held) in held.into_iter().enumerate() {
            local += self.ghosts[axis][0] * local_strides[axis];
            let count = held.iter().map(|run| run.len).sum();
            axes.push(Axis { held, count, global_stride: global_strides[axis], local_stride: local_strides[axis] });
        }
        if order == Order::Fortran {
            axes.reverse();
        }
        // Runs grow from single elements over each further axis that memory holds without a break.
        axes.push(Axis {
            held: vec![Run { global: 0, local: 0, len: 1 }],
            count: 1,
            global_stride: 1,
            local_stride: 1,
        });
        while let [.., outer, inner] = &axes[..]
            && outer.local_stride == outer.global_stride
            && inner.held == [Run { global: 0, local: 0, len: outer.global_stride / inner.global_stride }]
        {
            axes.pop();
        }
        Some(Piece { axes, local })
    }
}

/// The first mention of each index goes to the first list of runs, the second to the second.
fn without_repeats(list: &[usize]) -> Vec<Vec<Run>> {
    let mut entries: Vec<_> = list.iter().copied().zip(0..).filter(|(global, _)| *global != Layout::GHOST).collect();
    entries.sort_unstable();
    let mut lists: Vec<Vec<Run>> = Vec::new();
    for mentions in entries.chunk_by(|a, b| a.0 == b.0) {
        lists.resize(lists.len().max(mentions.len()), Vec::new());
        for (&(global, local), runs) in mentions.iter().zip(&mut lists) {
            match runs.last_mut() {
                Some(run) if (run.global + run.len, run.local + run.len) == (global, local) => run.len += 1,
                _ => runs.push(Run { global, local, len: 1 }),
            }
        }
    }
    lists
}

impl Piece {
    /// Calls `each` with the runs inside `range` of the global sequence, in its order.
    pub fn runs(&self, range: Range<usize>, mut each: impl FnMut(Run)) {
        let _ = visit(&self.axes, 0, self.local, &range, &mut |run| {
            each(run);
            ControlFlow::<()>::Continue(())
        });
    }

    /// The elements in an average run.
    pub fn mean_run(&self) -> usize {
        let last = self.axes.last().expect("a piece has an axis");
        last.count / last.held.len() * last.global_stride
    }

    /// The first position from `position` on that the piece holds.
    pub fn first_from(&self, position: usize) -> Option<usize> {
        visit(&self.axes, 0, self.local, &(position..usize::MAX), &mut |run| ControlFlow::Break(run.global))
            .break_value()
    }
}

fn visit<B>(
    axes: &[Axis],
    global: usize,
    local: usize,
    range: &Range<usize>,
    each: &mut impl FnMut(Run) -> ControlFlow<B>,
) -> ControlFlow<B> {
    let (Axis { held, global_stride, local_stride, .. }, inner) = axes.split_first().expect("a piece has an axis");
    let first = range.start.saturating_sub(global) / global_stride;
    let end = range.end.saturating_sub(global).div_ceil(*global_stride);
    let reached = &held[held.partition_point(|run| run.global + run.len <= first)..];
    for run in reached.iter().take_while(|run| run.global < end) {
        let (global, local) = (global + run.global * global_stride, local + run.local * local_stride);
        if inner.is_empty() {
            let (from, to) = (global.max(range.start), range.end.min(global + run.len * global_stride));
            if from < to {
                each(Run { global: from, local: local + (from - global), len: to - from })?;
            }
        } else {
            for index in first.saturating_sub(run.global)..run.len.min(end - run.global) {
                visit(inner, global + index * global_stride, local + index * local_stride, range, each)?;
            }
        }
    }
    ControlFlow::Continue(())
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The global and local position of each element, worked out index by index.
    fn expected(layout: &Layout, order: Order) -> Vec<(usize, usize)> {
        let position = |order: Order, index: &[usize], shape: &[usize]| {
            order.slowest_first(index).iter().zip(order.slowest_first(shape)).fold(0, |sum, (i, n)| sum * n + i)
        };
        let along: Vec<Vec<usize>> = match &layout.part {
            Part::Blocks(blocks) => blocks[0]
                .start
                .iter()
                .zip(&blocks[0].count)
                .map(|(&start, count)| (start..start + count).collect())
                .collect(),
            Part::Indices { axis, list } => {
                let along = |(other, &length)| if other == *axis { list.clone() } else { (0..length).collect() };
                layout.shape.iter().enumerate().map(along).collect()
            }
        };
        let count: Vec<_> = along.iter().map(Vec::len).collect();
        let memory: Vec<_> = layout.with_ghosts(&count).collect();
        let mut pairs = Vec::new();
        for number in 0..count.iter().product() {
            let index: Vec<_> = Order::C.strides(&count).iter().zip(&count).map(|(s, n)| number / s % n).collect();
            let global: Vec<_> = index.iter().zip(&along).map(|(&i, along)| along[i]).collect();
            let local: Vec<_> = index.iter().zip(&layout.ghosts).map(|(i, [before, _])| i + before).collect();
            pairs.push((position(order, &global, &layout.shape), position(layout.order, &local, &memory)));
        }
        pairs.sort();
        pairs
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn runs_hold_exactly_the_elements_in_their_range(
            axes in vec((0..2usize, 0..4usize, 0..2usize, 0..2usize, 0..2usize), 0..5),
            list in proptest::option::of((0..4usize, vec(0..9usize, 0..7))),
            orders in [any::<bool>(), any::<bool>()],
            (from, len) in (0..30usize, 0..300usize),
        ) {
            let [memory, order] = orders.map(|fortran| if fortran { Order::Fortran } else { Order::C });
            let shape: Vec<_> = axes.iter().map(|axis| (axis.0 + axis.1 + axis.2).max(1)).collect();
            let (start, count): (Vec<_>, Vec<_>) = axes.iter().map(|axis| (axis.0, axis.1)).unzip();
            let mut layout = Layout::new(&shape).block(&start, &count).order(memory);
            layout.ghosts = axes.iter().map(|axis| [axis.3 * axis.0, axis.4 * axis.2]).collect();
            if let Some((axis, list)) = list.filter(|(axis, _)| *axis < shape.len()) {
                layout = layout.indices(axis, &list.iter().map(|index| index % shape[axis]).collect::<Vec<_>>());
            }
            layout.check().unwrap();
            let (mut found, mut wanted) = (Vec::new(), expected(&layout, order));
            let pieces = layout.pieces(order);
            wanted.retain(|(global, _)| *global >= from);
            let first = pieces.iter().filter_map(|piece| piece.first_from(from)).min();
            prop_assert_eq!(first, wanted.first().map(|(global, _)| *global));
            for piece in pieces {
                piece.runs(from..from + len, |run| found.extend((run.global..).zip(run.local..).take(run.len)));
            }
            found.sort();
            wanted.retain(|(global, _)| *global < from + len);
            prop_assert_eq!(found, wanted);
        }
    }

    #[test]
    fn whole_rows_are_one_run() {
        let mut runs = Vec::new();
        let layout = Layout::new(&[9, 4, 5]).block(&[2, 0, 0], &[3, 4, 5]).ghosts(&[1, 0, 0]);
        layout.pieces(Order::C)[0].runs(0..180, |run| runs.push(run));
        assert_eq!(runs, [Run { global: 40, local: 20, len: 60 }]);
    }
}
