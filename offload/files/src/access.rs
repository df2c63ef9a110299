//! What a program's processes need to reach their node's server. It travels in [`settings::FILES`].

use std::io;

use fatnode_node::settings;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Access {
    /// Paths in `/proc`, so that a process starts without the server's attention.
    pub board: String,
    pub pool: String,
    pub socket: String,
    pub patterns: Vec<String>,
    pub several_nodes: bool,
}

impl Access {
    /// `None` unless files are offloaded.
    pub fn from_environment() -> io::Result<Option<Self>> {
        let text = settings::FILES.get().map_err(io::Error::other)?;
        Ok(text.map(|text| serde_json::from_str(&text)).transpose()?)
    }
}
