//! A program has the same colour and letter all over a page.

use std::collections::HashMap;

use crate::report::saved::App;

/// The classes `c0` and up in `style.css`.
pub const COLOURS: usize = 8;

pub struct Palette<'a> {
    pub programs: &'a [App],
    positions: HashMap<&'a str, usize>,
}

impl<'a> Palette<'a> {
    pub fn new(programs: &'a [App]) -> Self {
        Self { programs, positions: programs.iter().map(|app| app.name.as_str()).zip(0..).collect() }
    }

    pub fn colour(&self, name: &str) -> usize {
        self.positions.get(name).map_or(0, |position| position % COLOURS)
    }

    /// For readers who cannot tell the colours apart.
    pub fn letter(&self, name: &str) -> char {
        char::from(b'A' + self.colour(name) as u8)
    }
}
