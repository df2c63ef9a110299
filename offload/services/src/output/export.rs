//! Writing arrays from one process, without MPI or servers.

use fatnode_offload_core::AnyResult;

use super::sink::{self, Array};
use super::{Target, Variable};
use crate::array::{ElementType, Layout};
use crate::team::Team;

/// A global array with all its parts at hand.
pub struct Whole<'a> {
    /// Its name.
    pub name: &'a str,
    /// The type of its elements.
    pub element: ElementType,
    /// At least one part, each with its values. All have the same shape and order.
    pub parts: Vec<(Layout, &'a [u8])>,
}

/// Writes `arrays` to `target` as constants: datasets without a time axis, or files `NAME.npy`.
pub fn export(target: &Target, arrays: &[Whole]) -> AnyResult<()> {
    let team = Team::solo();
    let mut described = Vec::new();
    for Whole { name, element, parts } in arrays {
        let refuse = |problem: String| format!("cannot export `{name}`: {problem}");
        let (first, _) = parts.first().ok_or_else(|| refuse("it has no parts".into()))?;
        let mut pieces = Vec::new();
        for (layout, values) in parts {
            let bytes = layout.check().map_err(refuse)? * element.size();
            if (&layout.shape, layout.order, bytes) != (&first.shape, first.order, values.len()) {
                return Err(refuse("its parts do not fit together".into()).into());
            }
            pieces.extend(layout.pieces(layout.order).into_iter().map(|piece| (piece, *values)));
        }
        let description = Variable::of_type(*element, name, first.clone()).constant().description;
        description.check().map_err(refuse)?;
        described.push((description, pieces));
    }
    let mut surveyed = Vec::new();
    for (description, pieces) in &described {
        let sources = pieces.iter().map(|(piece, values)| (piece, *values)).collect();
        let array = Array { description, shape: description.stored_shape(0), sources, is_covered: false };
        let is_covered =
            array.survey(team).map_err(|error| format!("cannot export `{}`: {error}", description.name))?;
        surveyed.push(Array { is_covered, ..array });
    }
    let mut sink = sink::open(team, target)?;
    described.iter().try_for_each(|(description, _)| sink.declare(team, description))?;
    sink.write(team, None, &surveyed)
}
