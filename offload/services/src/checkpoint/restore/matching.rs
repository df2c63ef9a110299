//! What a checkpoint has for each rank, and whether that is what the program asks for.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{Restorable, Want};
use crate::array::ElementType;
use crate::checkpoint::format::{Entry, Kind};
use crate::checkpoint::{Saved, SavedRegion};
use crate::team::Team;

/// An entry, and where it is.
#[derive(Clone, Serialize, Deserialize)]
pub struct Listing {
    pub part: usize,
    pub index: usize,
    pub entry: Entry,
}

pub struct Catalogue {
    /// Rank 0's arrays and replicated regions, which are everybody's.
    pub common: Vec<Listing>,
    /// What each of this server's clients has saved, if the checkpoint has its rank.
    pub own: Vec<Vec<Listing>>,
}

/// How one region gets its contents.
pub enum Way<'a> {
    /// As it was saved.
    Verbatim(&'a Listing),
    /// From this one of the common regions.
    Common(usize),
}

impl Restorable {
    pub(super) fn catalogue(&self, team: Team, clients: &[usize]) -> Catalogue {
        let mut by_rank: HashMap<usize, Vec<Listing>> = HashMap::new();
        for (&part, held) in &self.held {
            for (index, entry) in held.reader.entries.iter().cloned().enumerate() {
                by_rank.entry(entry.rank).or_default().push(Listing { part, index, entry });
            }
        }
        let is_common = |listing: &&Listing| !listing.entry.description.is_private();
        let common = team.first(by_rank.get(&0).map(|all| all.iter().filter(is_common).cloned().collect()));
        let asks = clients.iter().filter_map(|&rank| Some((self.holders[self.manifest().part_of(rank)?], rank)));
        let answers = team.send(asks).into_iter().map(|(server, rank)| (server, (rank, by_rank.remove(&rank))));
        let mut own: HashMap<_, _> = team.send(answers).into_iter().map(|(_, answer)| answer).collect();
        let own = clients.iter().map(|rank| own.remove(rank).flatten().unwrap_or_default()).collect();
        Catalogue { common: common.unwrap_or_default(), own }
    }

    /// What each of the `clients` can restore, in a job of so many `ranks`.
    pub fn describe(&self, team: Team, clients: &[usize], ranks: usize) -> Vec<Saved> {
        let (Catalogue { common, own }, manifest) = (self.catalogue(team, clients), self.manifest());
        let region = |Listing { entry: entry @ Entry { description, .. }, .. }: &Listing| SavedRegion {
            name: description.name.clone(),
            element: description.element,
            bytes: entry.global_bytes(),
            shape: description.layout().map(|layout| layout.shape.clone()),
        };
        let saved = |own: &Vec<Listing>| {
            let private =
                own.iter().filter(|listing| listing.entry.description.is_private() && manifest.ranks() == ranks);
            Saved {
                step: manifest.id.step,
                ranks: manifest.ranks(),
                regions: common.iter().chain(private).map(region).collect(),
            }
        };
        own.iter().map(saved).collect()
    }
}

/// The way for each of one client's `wants`, or how they differ from what is saved.
pub fn ways<'a>(wants: &[Want], own: &'a [Listing], common: &'a [Listing]) -> Result<Vec<Way<'a>>, String> {
    let name = |listing: &'a Listing| listing.entry.description.name.as_str();
    let own_by_name: HashMap<_, _> = own.iter().map(|listing| (name(listing), listing)).collect();
    let common_by_name: HashMap<_, _> = common.iter().map(name).zip(0..).collect();
    let mut named = HashSet::new();
    let way = |want: &'_ Want| {
        let wanted = want.description.name.as_str();
        let (own, position) = (own_by_name.get(wanted).copied(), common_by_name.get(wanted).copied());
        let Some(saved) = position.map(|position| &common[position]).or(own) else {
            return Err(format!("it has no region `{wanted}`"));
        };
        if !named.insert(name(saved)) {
            return Err(format!("the program has two regions named `{wanted}`"));
        }
        compare(want, &saved.entry)
            .map_err(|(saved, own)| format!("its `{wanted}` has {saved}, the program's {own}"))?;
        Ok(match (own, position) {
            (Some(own), None) => Way::Verbatim(own),
            (Some(own), _)
                if want.description.layout().is_some() && own.entry.description.kind == want.description.kind =>
            {
                Way::Verbatim(own)
            }
            _ => Way::Common(position.expect("it is one or the other")),
        })
    };
    let ways = wants.iter().map(way).collect::<Result<_, _>>()?;
    match common.iter().chain(own).map(name).find(|name| !named.contains(name)) {
        Some(extra) => Err(format!("it has a region `{extra}`, which the program does not name")),
        None => Ok(ways),
    }
}

/// Fails with what the saved and the wanted region have in the first respect in which they differ.
fn compare(want: &Want, saved: &Entry) -> Result<(), (String, String)> {
    let kind = |kind: &Kind| match kind {
        Kind::Private => "values of its own for each rank".to_owned(),
        Kind::Replicated => "the same values on all ranks".to_owned(),
        Kind::Array(layout) => format!("the global shape {:?}", layout.shape),
        Kind::File => "the contents of a file".to_owned(),
    };
    let (theirs, ours) = (&saved.description, &want.description);
    // Bytes match any type, but an array's shape counts elements.
    let are_bytes = [theirs.element, ours.element].contains(&ElementType::U8) && theirs.layout().is_none();
    if kind(&theirs.kind) != kind(&ours.kind) {
        Err((kind(&theirs.kind), kind(&ours.kind)))
    } else if theirs.element != ours.element && !are_bytes {
        Err((format!("the type {}", theirs.element), ours.element.to_string()))
    } else if theirs.layout().is_none() && saved.bytes != want.bytes {
        Err((format!("{} bytes", saved.bytes), want.bytes.to_string()))
    } else {
        Ok(())
    }
}
