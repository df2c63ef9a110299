//! Job files: the job's options at the top, and a `[[program]]` table for each program.

use std::ffi::OsString;
use std::fmt::Display;
use std::fs;
use std::path::Path;

use anyhow::Result;
use clap::{Arg, ArgMatches, Command, FromArgMatches};
use itertools::Itertools;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::flags::{is_typed, parser, refusal};
use super::parameters::Parameters;
use super::{Entry, JobOptions, ProgramOptions, keys};
use crate::error::usage;

/// Without a shell, these would reach the program as arguments.
const SHELL_OPERATORS: [&str; 10] = ["<", ">", ">>", "2>", "2>&1", "|", "||", "&", "&&", ";"];

type Pair<'a> = (&'a Spanned<DeString<'a>>, &'a Spanned<DeValue<'a>>);

struct JobFile<'a> {
    path: &'a Path,
    /// The offset of each line break.
    breaks: Vec<usize>,
}

/// Options that were `typed` win over the file's.
pub fn read(path: &Path, typed: &ArgMatches) -> Result<(JobOptions, Vec<Entry>)> {
    let text = read_text(path)?;
    let file = JobFile { path, breaks: text.match_indices('\n').map(|(offset, _)| offset).collect() };
    let top = DeTable::parse(&text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let is_pasted = text
            .get(offset..)
            .and_then(|rest| rest.lines().next())
            .is_some_and(|line| line.contains(['\u{a0}', '“', '”', '‘', '’']));
        let reason =
            if is_pasted { "type its typographic spaces or quotes again as plain ones" } else { error.message() };
        file.refuse(offset, format!("this is not TOML: {reason}"))
    })?;
    let is_program = |(key, _): &Pair| ["program", "ensemble"].contains(&keys::normal(key.get_ref()).as_str());
    let (programs, settings): (Vec<_>, Vec<_>) = top.get_ref().iter().partition(is_program);
    let options = file.job_options(&settings, typed)?;
    let tables = programs.into_iter().flat_map(|(_, value)| match value.get_ref() {
        DeValue::Array(tables) => tables.iter().collect(),
        _ => vec![value],
    });
    let entries: Vec<_> = tables.map(|table| file.entry(table)).try_collect()?;
    if entries.is_empty() {
        return Err(usage(format!("{} names no program; add a [[program]] table with a `command`", path.display())));
    }
    Ok((options, entries))
}

/// The text of a file of the user's, with plain line ends.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).map_err(|error| usage(format!("cannot read {}: {error}", path.display())))?;
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    match text.split('\n').position(|line| line.contains('\0') || is_damaged && line.contains('\u{fffd}')) {
        Some(line) => {
            Err(usage(format!("{}, line {}: this is not UTF-8; save the file as that", path.display(), line + 1)))
        }
        None => Ok(text),
    }
}

impl JobFile<'_> {
    fn job_options(&self, settings: &[Pair], typed: &ArgMatches) -> Result<JobOptions> {
        let parser = parser::<JobOptions>();
        let typed_options = parser.get_arguments().filter(|option| is_typed(typed, option)).collect_vec();
        let is_overridden = |option: &Arg| typed_options.iter().any(|typed| clash(&parser, option, typed));
        let from_file = self.options(&parser, settings, &["[[program]]"])?;
        let mut words = from_file
            .into_iter()
            .filter(|(option, _)| !is_overridden(option))
            .flat_map(|(_, words)| words)
            .collect_vec();
        for option in &typed_options {
            let values = typed.get_raw(option.get_id().as_str()).into_iter().flatten();
            let has_values = option.get_action().takes_values();
            words.extend(
                values.map(|value| if has_values { keys::assigned(option, value) } else { keys::flag(option).into() }),
            );
        }
        parse(&parser, words, &self.path.display().to_string())
    }

    fn entry(&self, table: &Spanned<DeValue>) -> Result<Entry> {
        let start = table.span().start;
        let pairs = table
            .get_ref()
            .as_table()
            .ok_or_else(|| self.refuse(start, "write [[program]] on a line, and its keys below"))?;
        let (mut command, mut parameters, mut plain) = (None, None, Vec::new());
        for pair @ (key, value) in pairs {
            match (keys::normal(key.get_ref()).as_str(), value.get_ref()) {
                ("command", words) => command = Some(self::command(words).map_err(|why| self.refuse_value(pair, why))?),
                ("parameters", DeValue::Array(_) | DeValue::Table(_)) => {
                    parameters =
                        Some(Parameters::of(value).map_err(|(at, why)| self.refuse(at, format!("parameters: {why}")))?);
                }
                _ => plain.push(pair),
            }
        }
        let parser = parser::<ProgramOptions>();
        let words = self.options(&parser, &plain, &["command"])?.into_iter().flat_map(|(_, words)| words).collect();
        let command =
            command.ok_or_else(|| self.refuse(start, "this program needs a `command`, such as \"lmp -in in.melt\""))?;
        let entry = Entry::new(parse(&parser, words, &self.origin(start))?, command, self.origin(start))?;
        Ok(Entry { parameters: parameters.or(entry.parameters), ..entry })
    }

    /// The option of `parser` that each of `pairs` sets, and its words.
    fn options<'p>(
        &self,
        parser: &'p Command,
        pairs: &[Pair],
        special: &[&str],
    ) -> Result<Vec<(&'p Arg, Vec<OsString>)>> {
        let mut found: Vec<(&Arg, _)> = Vec::new();
        for &pair @ (key, value) in pairs {
            let option =
                keys::option(parser, key.get_ref(), special).map_err(|why| self.refuse(key.span().start, why))?;
            let base = self.path.parent().unwrap_or(self.path);
            let words = keys::words(option, value.get_ref(), base).map_err(|why| self.refuse_value(pair, why))?;
            if words.is_empty() {
                continue;
            }
            if let Some((earlier, _)) = found.iter().find(|(earlier, _)| clash(parser, earlier, option)) {
                return Err(
                    self.refuse_value(pair, format!("`{}` is set already; keep one of the two", earlier.get_id()))
                );
            }
            found.push((option, words));
        }
        Ok(found)
    }

    fn origin(&self, offset: usize) -> String {
        format!("{}, line {}", self.path.display(), self.breaks.partition_point(|&at| at < offset) + 1)
    }

    fn refuse(&self, offset: usize, reason: impl Display) -> anyhow::Error {
        usage(format!("{}: {reason}", self.origin(offset)))
    }

    fn refuse_value(&self, (key, _): Pair, reason: String) -> anyhow::Error {
        self.refuse(key.span().start, format!("{}: {reason}", key.get_ref()))
    }
}

/// Whether two options cannot both be given.
fn clash(parser: &Command, a: &Arg, b: &Arg) -> bool {
    a == b || parser.get_arg_conflicts_with(a).contains(&b) || parser.get_arg_conflicts_with(b).contains(&a)
}

fn parse<T: FromArgMatches>(parser: &Command, words: Vec<OsString>, origin: &str) -> Result<T> {
    let matches = parser.clone().try_get_matches_from(words).map_err(|error| refusal(origin, &error))?;
    Ok(T::from_arg_matches(&matches)?)
}

fn command(value: &DeValue) -> Result<Vec<OsString>, String> {
    let words: Vec<_> = match value {
        DeValue::Array(words) => words.iter().map(|word| keys::text(word.get_ref())).try_collect()?,
        _ => shell_words::split(&keys::text(value)?).map_err(|_| "a quote is not closed")?,
    };
    match words.iter().find(|word| value.is_str() && SHELL_OPERATORS.contains(&word.as_str())) {
        Some(word) => {
            Err(format!("no shell is there to read `{word}`; use `stdin` and the logs, or [\"sh\", \"-c\", \"...\"]"))
        }
        None if words.is_empty() => Err("it is empty; name a program".to_owned()),
        None => Ok(words.into_iter().map(OsString::from).collect()),
    }
}
