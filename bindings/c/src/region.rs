//! The named pieces of a program's state, and saving and restoring them.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::path::PathBuf;

use fatnode::checkpoint::Region;
use fatnode::{Client, ElementType, Layout};

use crate::array::{Expected, FATNODE_BYTES, element_type, fatnode_type};
use crate::checkpoint::{Directory, fatnode_checkpoints};
use crate::layout::fatnode_layout;
use crate::objects::enter;
use crate::output::step;
use crate::pointers::{Text, given, offer};
use crate::section::Opened;
use crate::segment::{Loan, fatnode_segment};
use crate::status::{Failure, misuse};

enum Contents {
    Memory(Loan, ElementType),
    File(PathBuf),
}

pub(crate) struct Protected {
    contents: Contents,
    layout: Option<Layout>,
    is_replicated: bool,
    /// Whether the checkpoint that is being made has it already.
    is_added: bool,
}

impl Protected {
    /// `memory` makes the region, unless it is a file.
    fn region<'a>(&'a self, name: &str, memory: impl FnOnce(&'a Loan) -> Region<'a>) -> Region<'a> {
        let region = match &self.contents {
            Contents::Memory(loan, element) => memory(loan).element(*element),
            Contents::File(path) => Region::file(name, path),
        };
        let region = self.layout.clone().into_iter().fold(region, Region::layout);
        if self.is_replicated { region.replicated() } else { region }
    }

    fn to_save<'a>(&'a self, name: &str, client: &Client) -> Region<'a> {
        self.region(name, |loan| Region::new(name, loan.data(client)))
    }
}

fn protect(
    function: &str,
    checkpoints: fatnode_checkpoints,
    name: Text,
    element: fatnode_type,
    data: fatnode_segment,
    layout: Option<&fatnode_layout>,
    is_replicated: bool,
) -> c_int {
    enter(function, |objects| {
        let (section, layout) = (data.input()?, layout.map(fatnode_layout::get).transpose()?);
        let element = if element == FATNODE_BYTES { ElementType::U8 } else { element_type(element)? };
        Expected::new(element, layout.as_ref()).check(&section)?;
        let contents = Contents::Memory(objects.loan(data.mode, section)?, element);
        let regions = &mut objects.directories.get(checkpoints)?.regions;
        regions.insert(name.get("name")?.to_owned(), Protected { contents, layout, is_replicated, is_added: false });
        Ok(())
    })
}

/// Names memory that is saved and restored from now on. Name it again when it moves or changes its size.
///
/// With a `layout` it is part of a global array, and restores onto any decomposition. With NULL it is this rank's own.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_protect(
    checkpoints: fatnode_checkpoints,
    name: Text,
    element: fatnode_type,
    data: fatnode_segment,
    layout: Option<&fatnode_layout>,
) -> c_int {
    protect("fatnode_protect", checkpoints, name, element, data, layout, false)
}

/// Like `fatnode_protect`, for values that all ranks have alike. They restore onto any number of ranks.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_protect_replicated(
    checkpoints: fatnode_checkpoints,
    name: Text,
    element: fatnode_type,
    data: fatnode_segment,
) -> c_int {
    protect("fatnode_protect_replicated", checkpoints, name, element, data, None, true)
}

/// Names a file that the program writes itself. Saving reads it, and restoring writes it.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_protect_file(
    checkpoints: fatnode_checkpoints,
    name: Text,
    path: Text,
    replicated: c_int,
) -> c_int {
    enter("fatnode_protect_file", |objects| {
        let region = Protected {
            contents: Contents::File(path.path("path")?),
            layout: None,
            is_replicated: replicated != 0,
            is_added: false,
        };
        objects.directories.get(checkpoints)?.regions.insert(name.get("name")?.to_owned(), region);
        Ok(())
    })
}

fn unknown(name: &str) -> Failure {
    misuse(format!("there is no region `{name}`"))
}

/// Leaves a region out of later checkpoints.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_unprotect(checkpoints: fatnode_checkpoints, name: Text) -> c_int {
    enter("fatnode_unprotect", |objects| {
        let name = name.get("name")?;
        objects.directories.get(checkpoints)?.regions.remove(name).map(drop).ok_or_else(|| unknown(name))
    })
}

/// The step that `fatnode_restore` would bring, or -1, and the bytes of its region `name`, or 0 if it has none such.
/// For an array, those are of the whole. `name` and either result may be NULL. Only the first call needs all clients.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_saved(
    checkpoints: fatnode_checkpoints,
    name: Text,
    step: Option<&mut MaybeUninit<i64>>,
    size: Option<&mut MaybeUninit<usize>>,
) -> c_int {
    enter("fatnode_saved", |objects| {
        let (Directory { checkpoints, saved, .. }, name) =
            (objects.directories.get(checkpoints)?, name.optional("name")?);
        let saved = match saved {
            Some(known) => known.as_ref(),
            None => saved.insert(checkpoints.saved()?).as_ref(),
        };
        offer(step, saved.map_or(-1, |saved| saved.step as i64));
        offer(size, saved.zip(name).and_then(|(saved, name)| saved.region(name)).map_or(0, |region| region.bytes));
        Ok(())
    })
}

/// Fills the regions from the newest checkpoint that can be made whole, and sets `*step` to its step. If there has
/// never been one, that is -1 and the regions are as they were.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_restore(checkpoints: fatnode_checkpoints, step: Option<&mut MaybeUninit<i64>>) -> c_int {
    enter("fatnode_restore", |objects| {
        let (Directory { checkpoints, regions, .. }, place) =
            (objects.directories.get(checkpoints)?, given(step, "step")?);
        let open = |region: &'_ Protected| {
            if let Contents::Memory(loan, _) = &region.contents { Some(loan.section.open()) } else { None }
        };
        let mut opened: Vec<_> = regions.values().filter_map(open).collect();
        let mut memory = opened.iter_mut().map(Opened::bytes);
        let wanted = regions
            .iter()
            .map(|(name, region)| region.region(name, |_| Region::mutable(name, memory.next().expect("one for each"))));
        let found = checkpoints.restore(wanted)?;
        opened.into_iter().for_each(Opened::keep);
        place.write(found.map_or(-1, |step| step as i64));
        Ok(())
    })
}

/// Hands over one region of the checkpoint that `fatnode_save` will complete.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_save_region(checkpoints: fatnode_checkpoints, step: i64, name: Text) -> c_int {
    enter("fatnode_save_region", |objects| {
        let (Directory { offload, checkpoints, regions, .. }, name) =
            (objects.directories.get(checkpoints)?, name.get("name")?);
        let (region, step) = (regions.get_mut(name).ok_or_else(|| unknown(name))?, self::step(step)?);
        region.is_added = true;
        Ok(checkpoints.add(step, [region.to_save(name, objects.offloads.client(*offload)?)])?)
    })
}

/// Saves all regions as the state after `step`. It returns once they are handed over, and also reports an earlier save
/// that has failed since.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_save(checkpoints: fatnode_checkpoints, step: i64) -> c_int {
    enter("fatnode_save", |objects| {
        let Directory { offload, checkpoints, regions, saved } = objects.directories.get(checkpoints)?;
        let (client, rest) =
            (objects.offloads.client(*offload)?, regions.iter().filter(|(_, region)| !region.is_added));
        let outcome = checkpoints.save(self::step(step)?, rest.map(|(name, region)| region.to_save(name, client)));
        regions.values_mut().for_each(|region| region.is_added = false);
        *saved = None;
        Ok(outcome?)
    })
}
