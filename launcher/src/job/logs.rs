//! The files that take the programs' output.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};

use crate::program::{Program, Stream};

/// A job may have more programs than this process may have open files.
const MAX_OPEN: usize = 64;

pub struct Logs<'a> {
    programs: &'a [Program],
    open: HashMap<(usize, Stream), File>,
}

impl<'a> Logs<'a> {
    /// Empties the logs of an earlier run.
    pub fn create(programs: &'a [Program]) -> Result<Self> {
        for path in programs.iter().flat_map(|program| Stream::BOTH.map(|stream| program.log(stream))).flatten() {
            File::create(&path).with_context(|| format!("cannot write {}; see --out", path.display()))?;
        }
        Ok(Self { programs, open: HashMap::new() })
    }

    pub fn append(&mut self, program: usize, stream: Stream, bytes: &[u8]) -> Result<()> {
        let Some(path) = self.programs[program].log(stream) else { return Ok(()) };
        let file = self.open.remove(&(program, stream)).map_or_else(|| File::options().append(true).open(&path), Ok);
        let written = file.and_then(|mut file| file.write_all(bytes).map(|()| file));
        self.open.insert((program, stream), written.with_context(|| format!("cannot write {}", path.display()))?);
        if self.open.len() < MAX_OPEN { Ok(()) } else { self.close() }
    }

    /// Network file systems admit only here that they are full.
    pub fn close(&mut self) -> Result<()> {
        self.open.drain().try_for_each(|((program, stream), file)| {
            let path = || self.programs[program].log(stream).unwrap_or_default();
            nix::unistd::close(file).with_context(|| format!("cannot write {}", path().display()))
        })
    }
}
