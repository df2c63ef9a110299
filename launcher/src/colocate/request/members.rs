//! From the entries of a request to the programs of its job.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::parameters::Parameters;
use super::placeholders::Placeholders;
use super::{Entry, Request};
use crate::colocate::App;
use crate::plan::{Demand, Layout};
use crate::program::Input;

/// Each has two logs, and they all go into one directory.
pub const MAX_MEMBERS: usize = 1_000_000;
const MAX_NAME: usize = 200;

pub fn too_many() -> String {
    format!("that makes more than the {MAX_MEMBERS} members that one job can have; divide it")
}

pub fn all(request: &Request) -> Result<Vec<App>> {
    let (mut apps, mut names, mut namesakes) = (Vec::new(), HashSet::new(), HashMap::new());
    let is_ensemble = request.is_ensemble();
    let none = Parameters { names: Vec::new(), rows: vec![Vec::new()], gaps: Vec::new() };
    for entry in &request.entries {
        check(request, entry, is_ensemble).map_err(|reason| entry.refuse(reason))?;
        let Parameters { names: parameters, rows, gaps } = entry.parameters.as_ref().unwrap_or(&none);
        let repeats = entry.options.count.unwrap_or(1);
        if apps.len().saturating_add(rows.len().saturating_mul(repeats)) > MAX_MEMBERS {
            return Err(entry.refuse(too_many()));
        }
        let name = entry.options.name.clone().unwrap_or_else(|| default_name(entry, &mut namesakes));
        for (index, row) in rows.iter().flat_map(|row| std::iter::repeat_n(row, repeats)).enumerate() {
            let built_in = [index, entry.options.ranks.unwrap_or(1)].map(|number| number.to_string());
            let member = Placeholders { names: parameters, gaps, values: [&built_in[..], row].concat() };
            let fill = |word: &OsStr| if entry.is_ensemble() { member.fill(word) } else { Ok(word.to_owned()) };
            let name =
                if entry.is_ensemble() && !name.contains('{') { format!("{name}-{index}") } else { name.clone() };
            let app = app(entry, &name, &request.base, &fill).map_err(|reason| entry.refuse(reason))?;
            check_name(&app.name, &mut names).map_err(|reason| entry.refuse(reason))?;
            apps.push(app);
        }
    }
    if let Some(first) = apps.first_mut().filter(|first| first.input == Input::Nothing && !is_ensemble) {
        first.input = Input::Inherited;
    }
    Ok(apps)
}

fn check(request: &Request, entry: &Entry, is_ensemble: bool) -> Result<(), String> {
    let directory = request.base.join(entry.options.dir.as_deref().unwrap_or_default());
    if is_ensemble && (entry.options.cpus.is_some() || request.options.layout.unwrap_or_default() != Layout::default())
    {
        Err("an ensemble is packed onto whichever cores are free; leave `layout` and `cpus` out".to_owned())
    } else if is_ensemble && request.options.shared_world {
        Err("the members of an ensemble cannot share a world; list them as programs, or drop --shared-world".to_owned())
    } else if !is_ensemble && entry.options.done_file.is_some() {
        Err("`done_file` is for the members of an ensemble; add a `count`, which may be 1".to_owned())
    } else if !entry.is_ensemble() && !directory.is_dir() && !request.options.launch.dry_run {
        Err(format!("there is no directory {}; make it, or correct `dir`", directory.display()))
    } else {
        Ok(())
    }
}

/// The executable's name, with a number from its second use on.
fn default_name(entry: &Entry, namesakes: &mut HashMap<String, usize>) -> String {
    let name = Path::new(&entry.command[0]).file_name().unwrap_or("program".as_ref()).to_string_lossy();
    let name = name.replace(['{', '}'], "");
    let uses = namesakes.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1);
    if *uses == 1 { name } else { format!("{name}.{uses}") }
}

fn check_name(name: &str, taken: &mut HashSet<String>) -> Result<(), String> {
    if name.trim_matches(['.', ' ']).is_empty()
        || name.len() > MAX_NAME
        || name.contains(|c: char| c == '/' || c.is_control())
    {
        Err(format!("the name {name:?} will not do for its logs; use 1 to {MAX_NAME} characters, and no `/`"))
    } else if !taken.insert(name.to_owned()) {
        Err(format!("two programs are called `{name}`; give each its own name, in an ensemble with {{index}}"))
    } else {
        Ok(())
    }
}

fn app(
    entry: &Entry,
    name: &str,
    base: &Path,
    fill: &dyn Fn(&OsStr) -> Result<OsString, String>,
) -> Result<App, String> {
    let options = &entry.options;
    let optional = |word: &Option<OsString>| word.as_deref().map(fill).transpose();
    let directory = optional(&options.dir)?.map_or(base.to_owned(), |directory| base.join(directory));
    // A file that is not in the program's directory may be where its path was typed.
    let locate = |path: OsString| {
        let is_elsewhere = options.dir.is_some() && !directory.join(&path).exists() && base.join(&path).exists();
        if is_elsewhere { base.join(path).into() } else { path }
    };
    let mut command: Vec<_> = entry.command.iter().map(|word| fill(word)).try_collect()?;
    if command[0].as_encoded_bytes().contains(&b'/') {
        command[0] = locate(command[0].clone());
    }
    let input = optional(&options.stdin)?.map(locate);
    if let Some(missing) = input.as_ref().map(|file| directory.join(file)).filter(|file| !file.exists()) {
        return Err(format!("there is no file {} for its standard input; correct `stdin`", missing.display()));
    }
    let variable = |(name, value): &(String, String)| Ok::<_, String>((name.into(), fill(value.as_ref())?));
    Ok(App {
        name: fill(name.as_ref())?.to_string_lossy().into_owned(),
        command,
        environment: options.env.iter().map(variable).try_collect()?,
        input: input.map_or(Input::Nothing, Input::File),
        demand: Demand {
            ranks: options.ranks.unwrap_or(1),
            threads: options.threads,
            servers_per_node: options.servers_per_node.unwrap_or(0),
            cpus: options.cpus.clone(),
            progress: options.progress,
        },
        buffer: options.buffer,
        done_file: optional(&options.done_file)?.map(|file| directory.join(file)),
        directory,
    })
}
