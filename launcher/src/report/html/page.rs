//! The frame of every report: a verdict, then sections.

use anyhow::Result;
use askama::Template;

use crate::report::table::Table;

/// A browser takes seconds to lay out many more, and the CSV has them all.
const SHOWN_ROWS: usize = 500;

#[derive(Template)]
#[template(path = "page.html")]
pub struct Page {
    pub title: &'static str,
    pub tone: Tone,
    /// The answer, in a sentence.
    pub verdict: String,
    /// Shown as typed, such as the last output of a failed program.
    pub details: Vec<String>,
    /// A few words each, under the title.
    pub facts: Vec<String>,
    pub sections: Vec<Section>,
}

#[derive(Debug, Clone, Copy)]
pub enum Tone {
    Good,
    Neutral,
    Bad,
}

pub struct Section {
    title: &'static str,
    note: String,
    /// Private, so that only a template, which escapes, can supply it.
    html: String,
}

#[derive(Template)]
#[template(path = "table.html")]
struct Grid<'a> {
    table: &'a Table,
    columns: Vec<usize>,
}

impl Section {
    pub fn new(title: &'static str, note: impl Into<String>, body: &impl Template) -> Result<Self> {
        Ok(Self { title, note: note.into(), html: body.render()? })
    }

    /// One for each table that has rows.
    pub fn of_tables(tables: &[Table]) -> Result<Vec<Self>> {
        let section = |table: &Table| {
            Self::new(table.topic.title, table.topic.note, &Grid { table, columns: table.filled_columns() })
        };
        tables.iter().filter(|table| !table.rows.is_empty()).map(section).collect()
    }
}
