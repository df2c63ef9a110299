//! The keys of a job file as the options that they stand for. So the two forms cannot drift apart.

use std::any::TypeId;
use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::error::ContextKind;
use clap::{Arg, ArgAction, Command};
use itertools::Itertools;
use toml::de::DeValue;

/// The form of `key` in which options are named.
pub fn normal(key: &str) -> String {
    key.trim().to_lowercase().replace('_', "-")
}

/// The option of `parser` that `key` names. The table may have the `special` keys too.
pub fn option<'a>(parser: &'a Command, key: &str, special: &[&str]) -> Result<&'a Arg, String> {
    let wanted = normal(key);
    let is_named = |option: &&Arg| {
        option.get_long() == Some(&wanted) || option.get_short().is_some_and(|short| wanted == short.to_string())
    };
    parser.get_arguments().find(is_named).ok_or_else(|| {
        let known = parser.get_arguments().filter_map(Arg::get_long).chain(special.iter().copied());
        format!("unknown key `{key}`; the keys here are {}", known.map(|key| key.replace('-', "_")).sorted().join(", "))
    })
}

/// The words that give `option` this `value`. Paths in it start from `base`.
pub fn words(option: &Arg, value: &DeValue, base: &Path) -> Result<Vec<OsString>, String> {
    let flag = flag(option);
    let texts = match (option.get_action(), value) {
        (ArgAction::SetTrue, DeValue::Boolean(on)) => return Ok(on.then(|| flag.into()).into_iter().collect()),
        (ArgAction::SetTrue, _) => return Err("expected true or false, without quotes".to_owned()),
        (ArgAction::Append, DeValue::Table(table)) => {
            let pairs = table.iter().map(|(name, value)| Ok(format!("{}={}", name.get_ref(), text(value.get_ref())?)));
            pairs.collect::<Result<_, String>>()?
        }
        (ArgAction::Append, DeValue::Array(items)) => items.iter().map(|item| text(item.get_ref())).try_collect()?,
        (_, DeValue::Array(items)) if ["--hosts", "--cpus"].contains(&flag.as_str()) => {
            vec![items.iter().map(|item| text(item.get_ref())).collect::<Result<Vec<_>, _>>()?.join(",")]
        }
        _ => vec![text(value)?],
    };
    let word = |text: String| {
        check(option, &text)?;
        let is_command_name = flag == "--launcher" && !text.contains('/');
        let is_path = option.get_value_parser().type_id() == TypeId::of::<PathBuf>() && !is_command_name;
        let value = if is_path { base.join(text).into_os_string() } else { text.into() };
        Ok(assigned(option, &value))
    };
    texts.into_iter().map(word).collect()
}

pub fn flag(option: &Arg) -> String {
    format!("--{}", option.get_long().expect("every option has a long name"))
}

/// `--option=value`, which no value can turn into something else.
pub fn assigned(option: &Arg, value: &OsStr) -> OsString {
    OsString::from_iter([flag(option).as_ref(), "=".as_ref(), value])
}

/// A single value as it would be typed.
pub fn text(value: &DeValue) -> Result<String, String> {
    match value {
        DeValue::String(text) if text.contains('\0') => Err("a value cannot hold a NUL character".to_owned()),
        DeValue::String(text) => Ok(text.to_string()),
        DeValue::Integer(number) => {
            let decimal = i128::from_str_radix(number.as_str(), number.radix());
            decimal.map(|number| number.to_string()).map_err(|_| "the number is too large; put it in quotes".to_owned())
        }
        DeValue::Float(number) => Ok(number.as_str().to_owned()),
        DeValue::Boolean(value) => Ok(value.to_string()),
        DeValue::Datetime(time) => Ok(time.to_string()),
        DeValue::Array(_) | DeValue::Table(_) => Err("expected a single value, not a list or a table".to_owned()),
    }
}

fn check(option: &Arg, text: &str) -> Result<(), String> {
    let alone = Arg::new("value").value_parser(option.get_value_parser().clone()).ignore_case(true);
    let Err(error) = Command::new("").arg(alone).try_get_matches_from(["", "--", text]) else { return Ok(()) };
    let choices = error.get(ContextKind::ValidValue).map(ToString::to_string).filter(|choices| !choices.is_empty());
    let reason =
        error.source().map(ToString::to_string).or(choices.map(|choices| format!("expected one of {choices}")));
    Err(format!("{}, not {text:?}", reason.as_deref().unwrap_or("expected a value")))
}
