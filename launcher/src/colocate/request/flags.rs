//! Programs on the command line.

use std::ffi::OsString;

use anyhow::Result;
use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::{Colocate, Entry, JobOptions, ProgramOptions};
use crate::error::usage;

/// The parser of `T`.
pub fn parser<T: Args>() -> Command {
    T::augment_args(Command::new("fatnode colocate").no_binary_name(true))
}

pub fn entries(typed: &Colocate) -> Result<Vec<Entry>> {
    if typed.words.is_empty() {
        return Ok(Vec::new());
    }
    let entry = |(position, words): (usize, &[OsString])| {
        let origin = format!("program {}", position + 1);
        let (options, command) =
            if position == 0 { (typed.first.clone(), words.to_vec()) } else { later(words, &origin)? };
        if command.is_empty() {
            return Err(usage(format!("{origin} is missing; a `:` goes between two programs, and only there")));
        }
        Entry::new(options, command, origin)
    };
    typed.words.split(|word| word == ":").enumerate().map(entry).collect()
}

/// The options and the command of a program after the first.
fn later(words: &[OsString], origin: &str) -> Result<(ProgramOptions, Vec<OsString>)> {
    let matches = parser::<Colocate>().try_get_matches_from(words).map_err(|error| refusal(origin, &error))?;
    if let Some(option) = given::<JobOptions>(&matches) {
        return Err(usage(format!("--{option} concerns the whole job; put it before the first program")));
    }
    let Colocate { first, words, .. } = Colocate::from_arg_matches(&matches)?;
    Ok((first, words))
}

/// The job's options on a command line that names a job file. They may come before it or after.
pub fn around_job_file(typed: &Colocate) -> Result<ArgMatches> {
    let mut words: Vec<_> = std::env::args_os().skip(2).collect();
    words.remove(words.len() - typed.words.len());
    let matches =
        parser::<Colocate>().try_get_matches_from(words).map_err(|error| refusal("after the job file", &error))?;
    if let Some(option) = given::<ProgramOptions>(&matches) {
        return Err(usage(format!("--{option} concerns one program; put it into that [[program]] of the job file")));
    }
    match Colocate::from_arg_matches(&matches)?.words.first() {
        Some(word) => Err(usage(format!("unexpected `{}`; a job file names all programs of its job", word.display()))),
        None => Ok(matches),
    }
}

/// One of the options of `T` that has been typed.
fn given<T: Args>(matches: &ArgMatches) -> Option<String> {
    let options = parser::<T>();
    let mut typed = options.get_arguments().filter(|option| is_typed(matches, option));
    typed.find_map(|option| option.get_long().map(str::to_owned))
}

pub fn is_typed(matches: &ArgMatches, option: &clap::Arg) -> bool {
    matches.value_source(option.get_id().as_str()) == Some(ValueSource::CommandLine)
}

pub fn refusal(origin: &str, error: &clap::Error) -> anyhow::Error {
    if error.kind() == ErrorKind::DisplayHelp {
        error.exit();
    }
    usage(format!("{origin}: {}", reason(error)))
}

/// The first paragraph of clap's message, in one line.
fn reason(error: &clap::Error) -> String {
    let text = error.to_string();
    let words: Vec<_> = text.split("\n\n").next().unwrap_or_default().split_whitespace().skip(1).collect();
    let hint = error.get(ContextKind::SuggestedArg).map(|option| format!("; did you mean {option}?"));
    words.join(" ") + &hint.unwrap_or_default()
}
