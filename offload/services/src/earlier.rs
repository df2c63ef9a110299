//! How a checkpoint knows that all output before it is durable.
//!
//! Collective calls run in order, and the one that writes a step returns when the step is durable.
//! So it is enough that clients hand their open steps over first, and that no write has failed.
//!
//! Files under `--offload-io` are with each node's file server, which somebody on that node has to ask.

use std::cell::RefCell;
use std::rc::Weak;
use std::sync::OnceLock;

use fatnode_offload_core::client::Caller;
use fatnode_offload_core::{Error, Result};

/// Something that holds data back on a client.
pub trait Holder {
    /// Starts the calls that make it durable.
    fn hand_over(&self) -> Result<()>;
}

thread_local! {
    static HOLDERS: RefCell<Vec<Weak<dyn Holder>>> = const { RefCell::new(Vec::new()) };
}
static LOSS: OnceLock<String> = OnceLock::new();

/// On a client: includes `holder` in [`hand_over`] for as long as it lives.
pub fn watch(holder: Weak<dyn Holder>) {
    HOLDERS.with_borrow_mut(|holders| {
        holders.retain(|holder| holder.strong_count() > 0);
        holders.push(holder);
    });
}

/// On a client, before a checkpoint: hands over what is held back.
/// If no server is near to wait for its files, it does so itself.
pub fn hand_over(caller: &Caller) -> Result<()> {
    if !caller.is_home_near() {
        fatnode_offload_files::make_durable().map_err(Error::system("make the offloaded files durable"))?;
    }
    HOLDERS.with_borrow(|holders| holders.iter().filter_map(Weak::upgrade).try_for_each(|holder| holder.hand_over()))
}

/// On a server, before a checkpoint counts: waits for its node's offloaded files. Says why output was lost, if any was.
pub fn secure() -> Option<String> {
    loss().map(str::to_owned).or_else(|| fatnode_offload_files::make_durable().err().map(|error| error.to_string()))
}

/// On a server: notes that output is lost.
pub fn lose(reason: &str) {
    LOSS.get_or_init(|| reason.to_owned());
}

/// On a server: why output was lost, if any was.
pub fn loss() -> Option<&'static str> {
    LOSS.get().map(String::as_str)
}
