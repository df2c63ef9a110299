//! `{NAME}` in the words of an ensemble.

use std::ffi::{OsStr, OsString};

use itertools::Itertools;

pub const BUILT_IN: [&str; 2] = ["index", "ranks"];

/// The values of one member. `names` are its parameters, and they come after the built-in ones in `values`.
pub struct Placeholders<'a> {
    pub names: &'a [String],
    pub values: Vec<String>,
    /// Parameters that cannot be used, by position, and why.
    pub gaps: &'a [(usize, String)],
}

impl Placeholders<'_> {
    /// Fills `word` in. `{{NAME}}` stands for `{NAME}`, and other braces, as in `${HOME}`, for themselves.
    pub fn fill(&self, word: &OsStr) -> Result<OsString, String> {
        let Some(mut rest) = word.to_str() else { return Ok(word.to_owned()) };
        let mut filled = String::new();
        while let Some((head, tail)) = rest.split_once('}') {
            rest = tail;
            let Some((before, name)) = head.rsplit_once('{') else {
                filled.extend([head, "}"]);
                continue;
            };
            let position = self.position(name).filter(|_| !before.ends_with('$'));
            if position.is_none() && (before.ends_with('$') || !is_name(name)) {
                filled.extend([head, "}"]);
            } else if let Some(after) = tail.strip_prefix('}').filter(|_| before.ends_with('{')) {
                filled.extend([before, name, "}"]);
                rest = after;
            } else {
                filled.extend([before, self.value(position.ok_or_else(|| self.unknown(name))?)?]);
            }
        }
        Ok((filled + rest).into())
    }

    fn all_names(&self) -> impl Iterator<Item = &str> {
        BUILT_IN.into_iter().chain(self.names.iter().map(String::as_str))
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.all_names().position(|known| known.to_lowercase() == name.to_lowercase())
    }

    fn value(&self, position: usize) -> Result<&str, String> {
        let gap = self.gaps.iter().find(|(column, _)| column + BUILT_IN.len() == position);
        gap.map_or(Ok(&self.values[position]), |(_, reason)| Err(reason.clone()))
    }

    fn unknown(&self, name: &str) -> String {
        let known = self.all_names().map(|name| format!("{{{name}}}")).join(", ");
        format!("there is no parameter {{{name}}}; use one of {known}, or write {{{{{name}}}}} to keep the braces")
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(char::is_alphabetic) && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(word: &str) -> Result<OsString, String> {
        let values = ["3", "2", "{index}"].map(str::to_owned).to_vec();
        Placeholders { names: &["T (K)".to_owned()], values, gaps: &[] }.fill(word.as_ref())
    }

    #[test]
    fn only_placeholders_change_and_values_stay_text() {
        assert_eq!(fill("a{index}-{RANKS}/{t (k)}").unwrap(), "a3-2/{index}");
        assert_eq!(
            fill("${index} {{index}} {{print}} {} {a b} }{ {1,2}").unwrap(),
            "${index} {index} {print} {} {a b} }{ {1,2}"
        );
        assert_eq!(fill(r#"{"run":{index}}"#).unwrap(), r#"{"run":3}"#);
        assert!(fill("{indx}").unwrap_err().contains("{indx}; use one of {index}, {ranks}, {T (K)}"));
    }
}
