//! A table that can be printed, shown in the HTML report and saved as CSV.

use comfy_table::{CellAlignment, presets};

const PRINTED_ROWS: usize = 40;

pub struct Table {
    pub topic: Topic,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
}

#[derive(Clone, Copy)]
pub struct Topic {
    /// Part of its CSV file's name.
    pub key: &'static str,
    pub title: &'static str,
    /// How to read it.
    pub note: &'static str,
}

pub struct Column {
    /// For scripts.
    pub key: &'static str,
    /// For people.
    pub heading: &'static str,
    pub is_text: bool,
}

pub enum Cell {
    /// Anything at all: a name, or a program's output.
    Text(String),
    /// Rounded for people, and in full for scripts.
    Figure { shown: String, exact: String },
}

/// A column's key and heading, and how an item fills it.
pub type Field<T> = (&'static str, &'static str, fn(&T) -> Cell);

impl Table {
    pub fn new<'a, T: 'a>(topic: Topic, items: impl IntoIterator<Item = &'a T>, fields: &[Field<T>]) -> Self {
        let rows: Vec<Vec<_>> =
            items.into_iter().map(|item| fields.iter().map(|(.., cell)| cell(item)).collect()).collect();
        let is_text = |at: usize| rows.first().is_some_and(|row| matches!(row[at], Cell::Text(_)));
        let columns =
            fields.iter().enumerate().map(|(at, &(key, heading, _))| Column { key, heading, is_text: is_text(at) });
        Self { topic, columns: columns.collect(), rows }
    }

    /// The positions of the columns that have anything in them.
    pub fn filled_columns(&self) -> Vec<usize> {
        (0..self.columns.len()).filter(|&at| self.rows.iter().any(|row| !row[at].shown().is_empty())).collect()
    }

    /// For a terminal, with at most so many rows.
    pub fn text(&self, rows: usize) -> String {
        let filled = self.filled_columns();
        let mut table = comfy_table::Table::new();
        table.load_preset(presets::NOTHING).set_header(filled.iter().map(|&at| self.columns[at].heading));
        for row in self.rows.iter().take(rows) {
            table.add_row(filled.iter().map(|&at| row[at].shown().replace(char::is_control, " ")));
        }
        for (column, _) in table.column_iter_mut().zip(&filled).filter(|(_, at)| !self.columns[**at].is_text) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        let rest = self.rows.len().saturating_sub(rows);
        let rest = if rest > 0 { format!("\n and {rest} more") } else { String::new() };
        format!("{}\n{}{rest}", self.topic.title, table.trim_fmt())
    }
}

impl Cell {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    /// Empty for `None`.
    pub fn figure<T: ToString>(value: Option<T>, show: impl Fn(T) -> String) -> Self {
        let exact = value.as_ref().map(T::to_string).unwrap_or_default();
        Self::Figure { shown: value.map(show).unwrap_or_default(), exact }
    }

    pub fn count(count: usize) -> Self {
        Self::figure(Some(count), |count| count.to_string())
    }

    pub fn ratio(ratio: impl Into<Option<f64>>) -> Self {
        Self::figure(ratio.into(), |ratio| format!("{ratio:.2}"))
    }

    pub fn number(number: impl Into<Option<f64>>) -> Self {
        Self::figure(number.into(), rounded)
    }

    pub fn percent(fraction: impl Into<Option<f64>>) -> Self {
        Self::figure(fraction.into(), percent)
    }

    pub fn seconds(time: impl Into<Option<f64>>) -> Self {
        Self::figure(time.into(), seconds)
    }

    pub fn shown(&self) -> &str {
        let (Self::Text(shown) | Self::Figure { shown, .. }) = self;
        shown
    }
}

/// The tables that have rows, for a terminal.
pub fn texts(tables: &[Table]) -> impl Iterator<Item = String> {
    tables.iter().filter(|table| !table.rows.is_empty()).map(|table| table.text(PRINTED_ROWS))
}

pub fn seconds(time: f64) -> String {
    format!("{} s", rounded(time))
}

pub fn percent(fraction: f64) -> String {
    // At scale, a serial fraction far below 0.1% is what matters.
    if fraction.abs() < 1e-3 { format!("{}%", rounded(100.0 * fraction)) } else { format!("{:.1}%", 100.0 * fraction) }
}

/// To three digits, or to a whole number.
pub fn rounded(number: f64) -> String {
    let decimals = if number.abs() < 1e-6 { 0.0 } else { (2.0 - number.abs().log10().floor()).clamp(0.0, 6.0) };
    format!("{number:.*}", decimals as usize)
}
