//! Tables for scripts and spreadsheets.

use std::borrow::Cow;

use anyhow::Result;
use csv::{QuoteStyle, WriterBuilder};

use super::table::{Cell, Table};

pub fn render(table: &Table) -> Result<Vec<u8>> {
    // Quotes keep a name in one cell where the separator is taken to be a semicolon.
    let mut writer = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(Vec::new());
    writer.write_record(table.columns.iter().map(|column| column.key))?;
    for row in &table.rows {
        for cell in row {
            match cell {
                Cell::Text(text) => writer.write_field(inert(text).as_bytes())?,
                Cell::Figure { exact, .. } => writer.write_field(exact)?,
            }
        }
        writer.write_record(None::<&[u8]>)?;
    }
    Ok(writer.into_inner()?)
}

/// Puts an apostrophe before what a spreadsheet would take for a formula, a number or a date.
fn inert(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let is_numeral = text.contains(|c: char| c.is_ascii_digit())
        && !text.starts_with(['e', 'E'])
        && text.chars().all(|c| c.is_ascii_digit() || "+-/:.,% eE".contains(c));
    if is_formula || is_numeral { format!("'{text}").into() } else { text.into() }
}

#[test]
fn only_what_a_spreadsheet_would_misread_is_marked() {
    for text in ["=1+1", " =A1", "+cmd", "-x", "@SUM(A1)", "\tx", "007", "1-2", "1e5"] {
        assert_eq!(inert(text), format!("'{text}"));
    }
    for text in ["lmp", "3dflow", "a=b", "e3", ""] {
        assert_eq!(inert(text), text);
    }
}
