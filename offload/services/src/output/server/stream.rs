//! One open output on a server: its variables, and its clients' shares of them.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use fatnode_offload_core::AnyResult;
use fatnode_offload_core::server::Call;

use super::lists;
use crate::array::{Layout, Piece};
use crate::data::Place;
use crate::output::Target;
use crate::output::function::{Functions, Stage};
use crate::output::message::{Moment, Share};
use crate::output::sink::{self, Array, Sink};
use crate::output::variable::Description;
use crate::team::Team;

const MAX_VARIABLES: usize = 12_000;

pub struct Stream {
    pub target: Target,
    clients: usize,
    sink: Box<dyn Sink>,
    variables: Vec<Variable>,
    names: HashSet<String>,
    /// The paths that it has moved on from.
    left: HashSet<PathBuf>,
}

struct Variable {
    description: Description,
    /// One for each of this server's clients, in the order of their calls.
    holdings: Vec<Holding>,
    is_covered: bool,
}

struct Holding {
    client: usize,
    pieces: Vec<Piece>,
    elements: usize,
    stage: Option<Stage>,
}

/// What one client gives for one variable.
struct Given<'a> {
    input: &'a [u8],
    /// What the variable's function has made of that.
    result: Option<Vec<u64>>,
    elements: usize,
}

impl Stream {
    pub fn open(team: Team, target: Target, clients: usize) -> AnyResult<Self> {
        Ok(Self {
            sink: sink::open(team, &target)?,
            target,
            clients,
            variables: Vec::new(),
            names: HashSet::new(),
            left: HashSet::new(),
        })
    }

    pub fn move_to(&mut self, team: Team, target: Target) -> AnyResult<()> {
        self.left.insert(self.target.path.clone());
        if self.left.contains(&target.path) {
            return Err(format!("cannot start {}: this output has written to it before", target.path.display()).into());
        }
        (self.sink, self.target) = (sink::open(team, &target)?, target);
        self.variables.iter().try_for_each(|variable| self.sink.declare(team, &variable.description))
    }

    pub fn declare(
        &mut self,
        team: Team,
        functions: &Functions,
        description: Description,
        shares: Vec<Share>,
    ) -> AnyResult<()> {
        if self.names.contains(&description.name) {
            return Err("the output has it already".into());
        } else if self.variables.len() == MAX_VARIABLES {
            return Err(format!("an output has at most {MAX_VARIABLES} variables").into());
        }
        let hold = |Share { client, layout, stage }| {
            let elements = layout.check().map_err(|problem| format!("on rank {client}, {problem}"))?;
            stage.iter().try_for_each(|stage| functions.check(stage, description.element))?;
            Ok(Holding { client, pieces: layout.pieces(layout.order), elements, stage })
        };
        let holdings: Vec<_> = team.agree(shares.into_iter().map(hold).collect())?;
        description.check()?;
        let sources = holdings.iter().flat_map(|holding| &holding.pieces).map(|piece| (piece, &[][..])).collect();
        let array = Array { description: &description, shape: description.stored_shape(0), sources, is_covered: false };
        let is_covered = description.is_list || array.survey(team)?;
        self.sink.declare(team, &description)?;
        self.names.insert(description.name.clone());
        self.variables.push(Variable { description, holdings, is_covered });
        Ok(())
    }

    /// `calls` has, for each client, the places of its data for the `numbers` of variables.
    pub fn write<'a>(
        &mut self,
        team: Team,
        functions: &mut Functions,
        moment: Option<Moment>,
        numbers: &[usize],
        calls: &[(&[Place], &'a Call)],
    ) -> AnyResult<()> {
        let variables: Vec<_> = numbers.iter().map(|&number| &self.variables[number]).collect();
        let take = |(position, variable): (usize, &&Variable)| -> AnyResult<Vec<_>> {
            let take = |(holding, (places, call)): (_, &(&[Place], &'a Call))| {
                variable.take(functions, holding, places[position].of(call)?)
            };
            variable.holdings.iter().zip(calls).map(take).collect()
        };
        let given: Vec<Vec<Given>> = team.agree(variables.iter().enumerate().map(take).collect())?;
        let mut spans = HashMap::new();
        let mut listed = Vec::new();
        for (variable, given) in variables.iter().zip(&given) {
            listed.push(variable.place_items(team, self.clients, given, &mut spans)?);
        }
        let mut arrays = Vec::new();
        for ((variable, given), (items, listed)) in variables.iter().zip(&given).zip(&listed) {
            let Variable { description, holdings, is_covered } = variable;
            let mut sources = Vec::new();
            for (client, (holding, given)) in holdings.iter().zip(given).enumerate() {
                let values = given.result.as_deref().map_or(given.input, bytemuck::cast_slice);
                sources.extend(listed.get(client).unwrap_or(&holding.pieces).iter().map(|piece| (piece, values)));
            }
            arrays.push(Array {
                description,
                shape: description.stored_shape(*items),
                sources,
                is_covered: *is_covered,
            });
        }
        self.sink.write(team, moment, &arrays)
    }
}

impl Variable {
    fn take<'a>(&self, functions: &mut Functions, holding: &Holding, input: &'a [u8]) -> AnyResult<Given<'a>> {
        let Description { name, element, is_list, .. } = &self.description;
        let written = holding.stage.as_ref().map_or(*element, |stage| stage.input);
        let elements = if *is_list { input.len() / written.size() } else { holding.elements };
        let result = holding.stage.as_ref().map(|stage| functions.run(stage, input, elements * element.size()));
        let failed = |error| format!("the function of `{name}` failed on the data of rank {}: {error}", holding.client);
        Ok(Given { input, result: result.transpose().map_err(failed)?, elements })
    }

    /// For a list, its length in this step and each client's piece. Lists along one dimension share
    /// what is found in `spans`.
    fn place_items(
        &self,
        team: Team,
        clients: usize,
        given: &[Given],
        spans: &mut HashMap<String, lists::Spans>,
    ) -> AnyResult<(usize, Vec<Vec<Piece>>)> {
        let description = &self.description;
        if !description.is_list {
            return Ok((0, Vec::new()));
        }
        let (item, dimension): (usize, _) =
            (description.shape.iter().product(), description.dimension_names().remove(0));
        let counts: Vec<_> =
            self.holdings.iter().zip(given).map(|(holding, given)| (holding.client, given.elements / item)).collect();
        let spans = spans.entry(dimension.clone()).or_insert_with(|| lists::line_up(team, clients, &counts));
        let odd = counts.iter().zip(&spans.each).find(|((_, count), span)| span.len() != *count);
        team.agree(odd.map_or(Ok(()), |((client, count), span)| {
            let (name, other) = (&description.name, span.len());
            Err(format!("rank {client} has {count} items of `{name}`, but {other} of another list along `{dimension}`")
                .into())
        }))?;
        let layout = Layout::new(&[spans.total * item]);
        let pieces = spans
            .each
            .iter()
            .map(|span| layout.clone().block(&[span.start * item], &[span.len() * item]).pieces(layout.order));
        Ok((spans.total, pieces.collect()))
    }
}
