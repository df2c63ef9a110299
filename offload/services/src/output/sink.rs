//! What the file formats have in common.

use fatnode_offload_core::AnyResult;

use super::merge::Merger;
use super::message::Moment;
use super::target::{Format, Target};
use super::tiling::{Tiling, index_at, tile_for};
use super::variable::Description;
use super::{hdf5, npy};
use crate::array::Piece;
use crate::team::Team;

/// One variable in one step, as far as this server has it.
pub struct Array<'a> {
    pub description: &'a Description,
    /// Slowest axis first.
    pub shape: Vec<usize>,
    /// Pieces, each with the memory that its runs refer to.
    pub sources: Vec<(&'a Piece, &'a [u8])>,
    /// Whether all servers together have each element exactly once.
    pub is_covered: bool,
}

/// A target as the servers have opened it. Each method is collective, and fails on all or on none.
pub trait Sink: Send {
    /// A refused variable leaves the sink as it was.
    fn declare(&mut self, team: Team, description: &Description) -> AnyResult<()>;

    /// Returns when the arrays are durable. Until then, readers see nothing of them.
    fn write(&mut self, team: Team, moment: Option<Moment>, arrays: &[Array]) -> AnyResult<()>;
}

pub fn open(team: Team, target: &Target) -> AnyResult<Box<dyn Sink>> {
    target.check()?;
    Ok(match target.format {
        Format::Hdf5 => Box::new(hdf5::File::open(team, target)?),
        Format::Npy => Box::new(npy::Directory::open(team, target)?),
    })
}

impl Array<'_> {
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// Collective. Whether the pieces cover the array; it is an error if any overlap. Needs no values.
    pub fn survey(&self, team: Team) -> AnyResult<bool> {
        if self.description.combine.is_some() {
            return Ok(false);
        }
        let tile = tile_for(self.elements(), self.description.element.size());
        let mut given = Ok(0);
        Merger::new(team, &[(self, Tiling::after(0, self.elements(), tile))]).run(false, |tiles| {
            given = given.and_then(|given| tiles.iter().try_fold(given, |sum, tile| Ok(sum + tile.census()?)));
        });
        let given = team.agree(given.map_err(|position| {
            let index = self.description.order.slowest_first(&index_at(&self.shape, position));
            format!("the ranks' parts overlap at index {index:?}, counted from 0").into()
        }))?;
        Ok(team.sum([given as u64]) == [self.elements() as u64])
    }
}
