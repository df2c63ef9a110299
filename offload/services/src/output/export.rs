//! Writing arrays from one process, without MPI or servers.

use std::collections::HashSet;

use fatnode_offload_core::AnyResult;

use super::attribute::nearest_name;
use super::hdf5::{STEP, TIME};
use super::sink::{self, Array};
use super::target::Format;
use super::{Target, Variable};
use crate::array::{ElementType, Layout};
use crate::team::Team;

/// All of a global array.
pub struct Whole {
    /// Any text. The name in the file is as like it as that allows.
    pub name: String,
    pub element: ElementType,
    pub layout: Layout,
    pub values: Vec<u8>,
}

/// Writes `arrays` to `target` as constants: datasets without a time axis, or files `NAME.npy`.
pub fn export(target: &Target, arrays: &[Whole]) -> AnyResult<()> {
    let (team, mut described) = (Team::solo(), Vec::new());
    let mut taken: HashSet<_> =
        [TIME, STEP].into_iter().filter(|_| target.format == Format::Hdf5).map(String::from).collect();
    for Whole { name, element, layout, values } in arrays {
        let mut name = nearest_name(name);
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        let description = Variable::of_type(*element, &name, layout.clone()).constant().description;
        description.check().map_err(|problem| format!("cannot export `{name}`: {problem}"))?;
        described.push((description, layout.pieces(layout.order), &values[..]));
    }
    let mut covered = Vec::new();
    for (description, pieces, values) in &described {
        let sources = pieces.iter().map(|piece| (piece, *values)).collect();
        covered.push(Array { description, shape: description.stored_shape(0), sources, is_covered: true });
    }
    let mut sink = sink::open(team, target)?;
    described.iter().try_for_each(|(description, ..)| sink.declare(team, description))?;
    sink.write(team, None, &covered)
}
