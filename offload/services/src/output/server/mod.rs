//! A server's side of all outputs. Every decision is agreed, so all servers take the same path.

mod lists;
mod stream;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use fatnode_offload_core::server::Pending;
use fatnode_offload_core::{AnyResult, explain};

use super::Target;
use super::function::Functions;
use super::message::{Action, Joint, Message};
use crate::data::Place;
use crate::earlier;
use crate::team::Team;
use stream::Stream;

pub struct Server {
    functions: Arc<Mutex<Functions>>,
    /// An output that has lost data stays as the reason.
    streams: HashMap<u64, Result<Stream, String>>,
}

impl Server {
    pub fn new(functions: Arc<Mutex<Functions>>) -> Self {
        Self { functions, streams: HashMap::new() }
    }

    pub fn serve(&mut self, team: Team, calls: &[(Place, Pending<()>)]) -> AnyResult<()> {
        let decode = |(place, call): &(Place, Pending<()>)| Ok(postcard::from_bytes(place.of(call)?)?);
        let messages: AnyResult<Vec<Message>> = calls.iter().map(decode).collect();
        // A server without clients learns from the others what is going on.
        let joint = team.first(messages.iter().flatten().next().map(|message| message.joint.clone()));
        let writes = messages.iter().flatten().filter(|message| message.joint.action.can_lose());
        let at_stake: Vec<_> = writes.map(|message| message.joint.output).collect();
        let agreed = messages.and_then(|messages| {
            let joint = joint.clone().expect("some server has a client");
            match messages.iter().find(|message| message.joint != joint) {
                Some(odd) => Err(joint.difference(&odd.joint).into()),
                None => Ok((joint, messages)),
            }
        });
        match team.agree(agreed) {
            Ok((joint, messages)) => {
                let (output, can_lose) = (joint.output, joint.action.can_lose());
                self.act(team, joint, messages, calls).inspect_err(|error| self.lose(can_lose.then_some(output), error))
            }
            Err(error) => {
                self.lose(team.first(at_stake.first().copied()), &error);
                Err(error)
            }
        }
    }

    fn lose(&mut self, output: Option<u64>, error: &fatnode_offload_core::AnyError) {
        if let Some(output) = output {
            let reason = explain(&**error);
            earlier::lose(&reason);
            self.streams.insert(output, Err(reason));
        }
    }

    fn act(
        &mut self,
        team: Team,
        joint: Joint,
        messages: Vec<Message>,
        calls: &[(Place, Pending<()>)],
    ) -> AnyResult<()> {
        let functions = self.functions.clone();
        let mut functions = functions.lock().expect("functions' panics are caught");
        match joint.action {
            Action::Open { target, clients } => {
                self.check_free(&target)?;
                self.streams.insert(joint.output, Ok(Stream::open(team, target, clients)?));
            }
            Action::Declare(description) => {
                let (name, shares) =
                    (description.name.clone(), messages.into_iter().filter_map(|message| message.share));
                let declared = self.stream(joint.output)?.declare(team, &functions, description, shares.collect());
                declared.map_err(|error| format!("cannot declare `{}`: {error}", name.escape_debug()))?;
            }
            Action::Write { moment, variables } => {
                let given = messages.iter().zip(calls).map(|(message, (_, call))| (&message.places[..], &**call));
                self.stream(joint.output)?.write(
                    team,
                    &mut functions,
                    moment,
                    &variables,
                    &given.collect::<Vec<_>>(),
                )?;
            }
            Action::StartFile(path) => {
                let target = Target { path, ..self.stream(joint.output)?.target.clone() };
                self.check_free(&target)?;
                self.stream(joint.output)?.move_to(team, target)?;
            }
            Action::Close => drop(self.streams.remove(&joint.output)),
        }
        Ok(())
    }

    fn stream(&mut self, output: u64) -> AnyResult<&mut Stream> {
        let stream = self.streams.get_mut(&output).ok_or("the output is not open")?;
        stream.as_mut().map_err(|reason| reason.clone().into())
    }

    /// Outputs may share a directory, but not a file.
    fn check_free(&self, target: &Target) -> AnyResult<()> {
        let is_taken = self.streams.values().flatten().any(|stream| stream.target.path == target.path);
        if is_taken && target.format == super::target::Format::Hdf5 {
            return Err(format!("{} is open already", target.path.display()).into());
        }
        Ok(())
    }
}
