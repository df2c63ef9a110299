//! An ensemble's table of parameters: in the job file, or in a CSV file of its own.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use toml::Spanned;
use toml::de::DeValue;

use super::members::{MAX_MEMBERS, too_many};
use super::{file, keys, placeholders};
use crate::error::usage;

pub struct Parameters {
    pub names: Vec<String>,
    /// Never empty. Each has a value for every name.
    pub rows: Vec<Vec<String>>,
    /// Columns with an empty cell, each with the message for a job that uses it.
    pub gaps: Vec<(usize, String)>,
}

/// An offset in the job file, and what is wrong there.
type Fault = (usize, String);

impl Parameters {
    /// A list of tables has a row in each. A table of lists has a row for every combination.
    pub fn of(value: &Spanned<DeValue>) -> Result<Self, Fault> {
        let (names, rows) = match value.get_ref() {
            DeValue::Array(rows) => listed(rows)?,
            _ => combined(value)?,
        };
        Self::new(names, rows).map_err(|reason| (value.span().start, reason))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let text = file::read_text(path)?;
        let refuse = |line: u64, reason: String| usage(format!("{}, line {line}: {reason}", path.display()));
        let heading = text.lines().find(|line| line.contains(char::is_alphanumeric)).unwrap_or_default();
        let delimiter = b"\t;,".iter().find(|&delimiter| heading.as_bytes().contains(delimiter)).unwrap_or(&b',');
        let mut format = csv::ReaderBuilder::new();
        format.delimiter(*delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
        let records: Vec<_> = format.from_reader(text.as_bytes()).into_records().try_collect()?;
        // Excel may name its delimiter in a line of its own.
        let mut records = records.iter().filter(|record| !["", "sep="].contains(&record.as_slice().trim()));
        // The reader counts a record from the empty lines before it.
        let line = |record: &csv::StringRecord| {
            record.position().map_or(1, |at| {
                at.line() + text[at.byte() as usize..].bytes().take_while(|&byte| byte == b'\n').count() as u64
            })
        };

        let header =
            records.next().ok_or_else(|| refuse(1, "it is empty; write a line of names, then rows".to_owned()))?;
        // Spreadsheets save empty columns too.
        let columns = header.iter().positions(|name| !name.is_empty()).collect_vec();
        let row = |record: &csv::StringRecord| {
            let has_stray = record
                .iter()
                .enumerate()
                .any(|(at, field)| !field.is_empty() && header.get(at).is_none_or(str::is_empty));
            let values = columns.iter().map(|&at| record.get(at).map(str::to_owned)).collect::<Option<Vec<_>>>();
            values.filter(|_| !has_stray).ok_or_else(|| {
                let names = columns.iter().map(|&at| &header[at]).join(", ");
                refuse(
                    line(record),
                    format!("expected a value for each name on line {}, and no more: {names}", line(header)),
                )
            })
        };
        let gap = |(column, &at): (usize, &usize)| {
            let record = records.clone().find(|record| record.get(at) == Some(""))?;
            Some((column, refuse(line(record), format!("`{}` is empty; fill it in", &header[at])).to_string()))
        };
        let gaps = columns.iter().enumerate().filter_map(gap).collect();
        let (names, rows) =
            (columns.iter().map(|&at| header[at].to_owned()).collect(), records.map(row).try_collect()?);
        Ok(Self { gaps, ..Self::new(names, rows).map_err(|why| refuse(line(header), why))? })
    }

    fn new(names: Vec<String>, rows: Vec<Vec<String>>) -> Result<Self, String> {
        let all = placeholders::BUILT_IN.into_iter().chain(names.iter().map(String::as_str));
        if let Some(name) = all.duplicates_by(|name| name.to_lowercase()).next() {
            Err(format!("the name `{name}` is taken, in this letter case or another; rename the parameter"))
        } else if let Some(name) = names.iter().find(|name| name.parse::<f64>().is_ok_and(f64::is_finite)) {
            Err(format!("`{name}` is a number; the table must begin with the names of its parameters"))
        } else if rows.is_empty() || names.is_empty() {
            Err("there are no values; give at least one row".to_owned())
        } else {
            Ok(Self { names, rows, gaps: Vec::new() })
        }
    }
}

fn text(value: &Spanned<DeValue>) -> Result<String, Fault> {
    keys::text(value.get_ref()).map_err(|reason| (value.span().start, reason))
}

fn names_in(table: &Spanned<DeValue>) -> Result<Vec<String>, Fault> {
    let pairs =
        table.get_ref().as_table().ok_or((table.span().start, "expected rows such as { seed = 1 }".to_owned()))?;
    Ok(pairs.keys().map(|name| name.get_ref().to_string()).collect())
}

fn listed(rows: &[Spanned<DeValue>]) -> Result<(Vec<String>, Vec<Vec<String>>), Fault> {
    let names = rows.first().map(names_in).transpose()?.unwrap_or_default();
    let row = |row: &Spanned<DeValue>| {
        let unlike = || (row.span().start, format!("each row needs the names of the first: {}", names.join(", ")));
        if names_in(row)?.len() != names.len() {
            return Err(unlike());
        }
        names.iter().map(|name| text(row.get_ref().get(name.as_str()).ok_or_else(unlike)?)).collect()
    };
    let rows = rows.iter().map(row).try_collect()?;
    Ok((names, rows))
}

fn combined(table: &Spanned<DeValue>) -> Result<(Vec<String>, Vec<Vec<String>>), Fault> {
    let column = |values: &Spanned<DeValue>| match values.get_ref() {
        DeValue::Array(values) => values.iter().map(text).collect(),
        _ => text(values).map(|value| vec![value]),
    };
    let columns: Vec<Vec<_>> =
        table.get_ref().as_table().into_iter().flat_map(|table| table.values()).map(column).try_collect()?;
    if columns.iter().map(Vec::len).fold(1, usize::saturating_mul) > MAX_MEMBERS {
        return Err((table.span().start, too_many()));
    }
    Ok((names_in(table)?, columns.into_iter().multi_cartesian_product().collect()))
}
