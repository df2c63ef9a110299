//! What the launcher and the user are told, once for all servers.

use fatnode_node::checkpoint::Event;
use fatnode_node::records::{self, Record};

use crate::checkpoint::fault::Fault;
use crate::team::Team;

/// Tells the launcher.
pub fn tell(team: Team, event: Event) {
    if team.rank() == 0 {
        Record::Checkpoint(event).send();
    }
}

/// For `inspect_err`: tells the launcher if another launch would fail alike.
pub fn note_refusal(team: Team) -> impl Fn(&Fault) {
    move |fault| {
        if !matches!(fault, Fault::Interrupted(_)) {
            tell(team, Event::Refused);
        }
    }
}

/// Tells the user.
pub fn say(team: Team, message: &str) {
    if team.rank() == 0 {
        records::say(message);
    }
}
