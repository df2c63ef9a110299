//! What a checkpoint has for each rank, and whether that is what the program asks for.

use std::collections::{HashMap, HashSet};
use std::mem::discriminant;

use serde::{Deserialize, Serialize};

use super::Restorable;
use crate::array::ElementType;
use crate::checkpoint::fault::{Fault, Result, agree};
use crate::checkpoint::format::{Description, Entry, Kind};
use crate::checkpoint::{Saved, SavedRegion};
use crate::team::Team;

/// A region to fill. It is the output of its call that has its position.
#[derive(Serialize, Deserialize)]
pub struct Want {
    pub description: Description,
    pub bytes: usize,
}

/// A client of this server, and one of its wants.
pub type Target = (usize, usize);

/// Where an entry is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Source {
    pub part: usize,
    pub index: usize,
    pub bytes: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Listing {
    pub source: Source,
    pub entry: Entry,
}

/// How the regions of this server's clients get their contents.
pub struct Delivery {
    /// For each client, the wants that are filled as they were saved. They all come from one part.
    pub(super) verbatim: Vec<Vec<(usize, Source)>>,
    /// Rank 0's arrays and replicated regions, with those who need them.
    pub(super) common: Vec<(Listing, Vec<Target>)>,
}

struct Catalogue {
    /// Rank 0's arrays and replicated regions, which are everybody's.
    common: Vec<Listing>,
    /// What each of this server's clients has saved, if the checkpoint has its rank.
    own: Vec<Vec<Listing>>,
}

/// How one region gets its contents.
enum Way {
    /// As it was saved.
    Verbatim(Source),
    /// From this one of the common regions.
    Common(usize),
}

impl Restorable {
    /// Checks that these `clients`, in a job of so many `ranks`, want what there is.
    pub fn plan(&self, team: Team, clients: &[usize], wants: &[Vec<Want>], ranks: usize) -> Result<Delivery> {
        let Catalogue { common, own } = self.catalogue(team, clients);
        let (step, saved_ranks) = (self.manifest().id.step, self.manifest().ranks());
        let mismatch = |how| Fault::Fatal(format!("the checkpoint of step {step} does not match the program: {how}"));
        let mut regions = self.entries().map(|(.., entry)| &entry.description);
        let bound =
            regions.find(|region| region.is_private() && saved_ranks != ranks).map(|Description { name, .. }| {
                mismatch(format!(
                    "it is of {saved_ranks} ranks, not {ranks}, and `{name}` is neither an array nor replicated"
                ))
            });
        agree(team, bound.map_or(Ok(()), Err))?;
        let matched = clients.iter().zip(wants).zip(&own).map(|((rank, wants), own)| {
            ways(wants, own, &common).map_err(|how| mismatch(format!("{how} on rank {rank}")))
        });
        let matched = agree(team, matched.collect::<Result<Vec<_>>>())?;
        let common = common.into_iter().map(|listing| (listing, Vec::new())).collect();
        let mut delivery = Delivery { verbatim: vec![Vec::new(); clients.len()], common };
        for (client, ways) in matched.into_iter().enumerate() {
            for (want, way) in ways.into_iter().enumerate() {
                match way {
                    Way::Verbatim(source) => delivery.verbatim[client].push((want, source)),
                    Way::Common(position) => delivery.common[position].1.push((client, want)),
                }
            }
            delivery.verbatim[client].sort_by_key(|&(_, source)| source);
        }
        Ok(delivery)
    }

    fn catalogue(&self, team: Team, clients: &[usize]) -> Catalogue {
        let mut by_rank: HashMap<usize, Vec<Listing>> = HashMap::new();
        for (&part, held) in &self.held {
            for (index, entry) in held.reader.entries.iter().cloned().enumerate() {
                by_rank
                    .entry(entry.rank)
                    .or_default()
                    .push(Listing { source: Source { part, index, bytes: entry.bytes }, entry });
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
        let saved_ranks = manifest.ranks();
        let saved = |own: &Vec<Listing>| {
            let private = own.iter().filter(|listing| listing.entry.description.is_private() && saved_ranks == ranks);
            Saved {
                step: manifest.id.step,
                ranks: saved_ranks,
                regions: common.iter().chain(private).map(region).collect(),
            }
        };
        own.iter().map(saved).collect()
    }
}

/// The way for each of one client's `wants`, or how they differ from what is saved.
fn ways<'a>(wants: &[Want], own: &'a [Listing], common: &'a [Listing]) -> Result<Vec<Way>, String> {
    let name = |listing: &'a Listing| listing.entry.description.name.as_str();
    let own_by_name: HashMap<_, _> = own.iter().map(|listing| (name(listing), listing)).collect();
    let common_by_name: HashMap<_, _> = common.iter().map(name).zip(0..).collect();
    let mut named = HashSet::with_capacity(wants.len());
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
            (Some(own), None) => Way::Verbatim(own.source),
            (Some(own), _)
                if want.description.layout().is_some() && own.entry.description.kind == want.description.kind =>
            {
                Way::Verbatim(own.source)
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
    let shape = |region: &Description| region.layout().map(|layout| layout.shape.clone());
    if discriminant(&theirs.kind) != discriminant(&ours.kind) || shape(theirs) != shape(ours) {
        Err((kind(&theirs.kind), kind(&ours.kind)))
    } else if theirs.element != ours.element && !are_bytes {
        Err((format!("the type {}", theirs.element), ours.element.to_string()))
    } else if theirs.layout().is_none() && saved.bytes != want.bytes {
        Err((format!("{} bytes", saved.bytes), want.bytes.to_string()))
    } else {
        Ok(())
    }
}
