//! Everything that one thread's handles stand for.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use fatnode::output::OutputService;
use fatnode::{Builder, Client, Frozen};

use crate::checkpoint::Directory;
use crate::handler::Registered;
use crate::handles::Table;
use crate::output::Open;
use crate::output::read::Coming;
use crate::output::variable::{Known, Transform};
use crate::progress::Engine;
use crate::request::Started;
use crate::status::{Result, guard, misuse};

pub struct Offload {
    pub stage: Stage,
    pub services: Services,
}

pub enum Stage {
    Setup(Builder),
    Client(Rc<Client>),
}

pub struct Services {
    pub output: OutputService,
    pub checkpoints: Option<fatnode::checkpoint::Service>,
}

pub struct Objects {
    pub offloads: Table<Offload>,
    pub handlers: Table<Registered>,
    pub requests: Table<Started>,
    pub engines: Table<Engine>,
    pub outputs: Table<Open>,
    pub variables: Table<Known>,
    pub transforms: Table<Transform>,
    pub prefetches: Table<Coming>,
    pub directories: Table<Directory>,
    /// By address.
    pub buffers: BTreeMap<usize, Frozen<u8>>,
}

impl Objects {
    const fn new() -> Self {
        Self {
            offloads: Table::new("offload"),
            handlers: Table::new("handler"),
            requests: Table::new("request"),
            engines: Table::new("progress"),
            outputs: Table::new("output"),
            variables: Table::new("variable"),
            transforms: Table::new("transform"),
            prefetches: Table::new("prefetched"),
            directories: Table::new("checkpoints"),
            buffers: BTreeMap::new(),
        }
    }

    /// Makes the handles that came from `offload` stale.
    pub fn forget(&mut self, offload: u64) {
        self.handlers.extract(|handler| handler.offload == offload);
        self.transforms.extract(|transform| transform.offload == offload);
        self.prefetches.extract(|coming| coming.offload == offload);
        self.directories.extract(|directory| directory.offload == offload);
        self.outputs.extract(|open| open.offload == offload);
        self.variables.extract(|variable| self.outputs.peek(variable.output).is_err());
    }
}

thread_local! {
    // Not dropped by `exit`, which forked children call too, and after which lent memory is gone.
    static OBJECTS: ManuallyDrop<RefCell<Objects>> = const { ManuallyDrop::new(RefCell::new(Objects::new())) };
    static SWEEPER: Sweeper = const { Sweeper };
}

/// Ends the clients of a thread that ends before its process, so that their servers do not wait for ever.
struct Sweeper;

impl Drop for Sweeper {
    fn drop(&mut self) {
        // SAFETY: neither call can fail.
        if unsafe { libc::gettid() != libc::getpid() } {
            let _ = with(|objects| Ok(std::mem::replace(objects, Objects::new())));
        }
    }
}

pub fn sweep_at_thread_end() {
    let _ = SWEEPER.try_with(|_| ());
}

#[inline(always)]
pub fn with<T>(work: impl FnOnce(&mut Objects) -> Result<T>) -> Result<T> {
    // SAFETY: the variable has no destructor, so it lasts as long as this thread. Working outside the
    // closure lets the compiler inline all of a small call.
    let objects = unsafe { &*OBJECTS.with(std::ptr::from_ref) };
    let objects = objects.try_borrow_mut();
    work(&mut *objects.map_err(|_| misuse("a handler or hook cannot use the client's functions"))?)
}

/// The body of an exported `function` that uses handles.
#[inline(always)]
pub fn enter(function: &str, body: impl FnOnce(&mut Objects) -> Result) -> c_int {
    guard(
        function,
        #[inline(always)]
        || with(body),
    )
}

impl Table<Offload> {
    pub fn builder(&mut self, offload: u64) -> Result<&mut Builder> {
        match &mut self.get(offload)?.stage {
            Stage::Setup(builder) => Ok(builder),
            Stage::Client(_) => Err(misuse("this must come before fatnode_split")),
        }
    }

    #[inline(always)]
    pub fn client(&mut self, offload: u64) -> Result<&Rc<Client>> {
        self.client_and_services(offload).map(|(client, _)| client)
    }

    #[inline(always)]
    pub fn client_and_services(&mut self, offload: u64) -> Result<(&Rc<Client>, &Services)> {
        let Offload { stage, services } = self.get(offload)?;
        match stage {
            Stage::Client(client) => Ok((client, services)),
            Stage::Setup(_) => Err(misuse("this must come after fatnode_split")),
        }
    }
}
