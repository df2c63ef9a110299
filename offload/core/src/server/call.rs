//! What a handler sees of a call: who made it, and its bulk data.

use std::cell::Cell;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use bytemuck::Pod;
use nix::unistd::Pid;

use crate::pool::{Lease, Pool, Window};
use crate::shm::{Borrowing, ServerLink, pull};
use crate::wire::Extent;
use crate::{Error, Result};

/// A call as its handler sees it.
pub struct Call {
    client: usize,
    server: usize,
    inputs: Vec<Data>,
    outputs: Vec<Data>,
}

/// One segment on the server.
pub(super) struct Data {
    extent: Extent,
    place: Place,
    /// Whether a mutable reference to it may exist.
    taken: AtomicBool,
    /// Whether the handler has written some of it straight to the client.
    pushed: AtomicBool,
}

enum Place {
    Pool(Window),
    /// Lent by a client in this same process.
    Here(NonNull<[u8]>),
    /// Received over the network.
    Received(Lease),
    /// Lent by another process, and fetched into `staging` when the handler asks for it.
    Lent {
        client: Pid,
        staging: Pool,
        fetched: OnceLock<Result<Lease>>,
    },
}

// SAFETY: the client leaves the memory alone until the call is answered, and `taken` keeps a
// mutable reference to it unique.
unsafe impl Send for Data {}
// SAFETY: as above.
unsafe impl Sync for Data {}

impl Data {
    fn new(extent: Extent, place: Place) -> Self {
        Self { extent, place, taken: AtomicBool::new(false), pushed: AtomicBool::new(false) }
    }

    pub fn received(extent: Extent, lease: Lease) -> Self {
        Self::new(extent, Place::Received(lease))
    }

    pub fn local(extent: Extent, link: &mut ServerLink, staging: &Pool) -> Result<Self> {
        let place = match (extent.is_borrowed(), link.borrowing, NonNull::new(extent.place as *mut u8)) {
            (false, ..) => Place::Pool(link.pool.window(extent.place, extent.len)?),
            (true, Borrowing::SameProcess, Some(start)) => {
                Place::Here(NonNull::slice_from_raw_parts(start, extent.len as usize))
            }
            (true, Borrowing::Pull(client), _) => {
                Place::Lent { client, staging: staging.clone(), fetched: OnceLock::new() }
            }
            (true, ..) => return Err(Error::Damaged("it lends memory that is out of reach")),
        };
        Ok(Self::new(extent, place))
    }

    fn bytes(&self) -> Result<NonNull<[u8]>> {
        match &self.place {
            Place::Pool(window) => Ok(window.bytes),
            Place::Here(bytes) => Ok(*bytes),
            Place::Received(lease) => Ok(lease.as_raw()),
            Place::Lent { client, staging, fetched } => {
                fetched.get_or_init(|| self.fetch(*client, staging)).as_ref().map(Lease::as_raw).map_err(Error::clone)
            }
        }
    }

    fn fetch(&self, client: Pid, staging: &Pool) -> Result<Lease> {
        let mut lease = staging.overdraw(self.extent.len as usize)?;
        if self.extent.to_server() || self.pushed.load(Acquire) {
            pull::read(client, self.extent.place as usize, &mut lease)
                .map_err(Error::system("fetch the client's data"))?;
        } else {
            lease.fill(0);
        }
        Ok(lease)
    }

    /// Bytes match any type; otherwise the sizes of the elements must agree.
    fn elements<T: Pod>(&self, what: &str, index: usize) -> Result<NonNull<[T]>> {
        let (bytes, sent) = (self.bytes()?, self.extent.element_size as usize);
        let same_size = sent == size_of::<T>() || sent == 1 || size_of::<T>() == 1;
        match bytes.len().checked_div(size_of::<T>()) {
            Some(0) if bytes.is_empty() => Ok(NonNull::slice_from_raw_parts(NonNull::dangling(), 0)),
            Some(len) if same_size && len * size_of::<T>() == bytes.len() && bytes.cast::<T>().is_aligned() => {
                Ok(NonNull::slice_from_raw_parts(bytes.cast(), len))
            }
            _ => Err(Error::Usage(format!(
                "{what} {index}, {} bytes in elements of {sent}, cannot be used as `{}`",
                bytes.len(),
                std::any::type_name::<T>()
            ))),
        }
    }
}

impl Call {
    #[inline]
    pub(super) fn new(client: usize, server: usize) -> Self {
        Self { client, server, inputs: Vec::new(), outputs: Vec::new() }
    }

    pub(super) fn attach(&mut self, data: Data) {
        if data.extent.to_client() { &mut self.outputs } else { &mut self.inputs }.push(data);
    }

    /// Moves the segments to a call of their own.
    pub(super) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.client, self.server))
    }

    #[inline]
    pub(super) fn detach_all(&mut self) {
        if self.inputs.len() + self.outputs.len() > 0 {
            self.take();
        }
    }

    /// The caller's rank in the communicator that was split.
    pub fn client(&self) -> usize {
        self.client
    }

    /// The number of the server that runs the handler.
    pub fn server(&self) -> usize {
        self.server
    }

    /// How many segments the client shared, copied or lent.
    pub fn inputs(&self) -> usize {
        self.inputs.len()
    }

    /// How many segments the client wants filled or updated.
    pub fn outputs(&self) -> usize {
        self.outputs.len()
    }

    /// Input number `index`.
    pub fn input<T: Pod>(&self, index: usize) -> Result<&[T]> {
        let elements = find(&self.inputs, "input", index)?.elements("input", index)?;
        // SAFETY: the memory stays in place until the call is answered, and nobody writes to an input.
        Ok(unsafe { elements.as_ref() })
    }

    /// Output number `index`. Each can be asked for once, so that inputs stay usable beside it.
    #[allow(clippy::mut_from_ref)]
    pub fn output<T: Pod>(&self, index: usize) -> Result<&mut [T]> {
        let data = find(&self.outputs, "output", index)?;
        let mut elements = data.elements("output", index)?;
        if data.taken.swap(true, Acquire) {
            return Err(Error::Usage(format!("the handler asked for output {index} twice")));
        }
        // SAFETY: the memory stays in place until the call is answered, and this is the only reference.
        Ok(unsafe { elements.as_mut() })
    }

    /// Has `fill` write all the bytes in `range` of an output that has not been asked for as a whole.
    /// Memory that the client lent then goes straight there, and needs no copy of its size here.
    pub fn write_output<T>(&self, index: usize, range: Range<usize>, fill: impl FnOnce(&mut [u8]) -> T) -> Result<T> {
        thread_local!(static PASSAGE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
        let data = find(&self.outputs, "output", index)?;
        if range.start > range.end || range.end as u64 > data.extent.len || data.taken.swap(true, Acquire) {
            return Err(Error::Usage(format!("output {index} is in use, or has no bytes {range:?}")));
        }
        let outcome = match &data.place {
            Place::Lent { client, fetched, .. } if fetched.get().is_none() => {
                let mut passage = PASSAGE.take();
                passage.resize(passage.len().max(range.len()), 0);
                let filled = fill(&mut passage[..range.len()]);
                let pushed = pull::write(*client, data.extent.place as usize + range.start, &passage[..range.len()]);
                PASSAGE.set(passage);
                data.pushed.store(true, Release);
                pushed.map(|()| filled).map_err(Error::system("return data to the client"))
            }
            // SAFETY: the memory stays in place until the call is answered, and `taken` is ours.
            _ => data.bytes().map(|mut bytes| fill(&mut unsafe { bytes.as_mut() }[range])),
        };
        data.taken.store(false, Release);
        outcome
    }

    /// No reference to an output can outlast `&mut self`, so they may be asked for again.
    pub(super) fn renew_outputs(&mut self) {
        self.outputs.iter_mut().for_each(|data| *data.taken.get_mut() = false);
    }

    /// Writes the outputs that were fetched back to their client.
    pub(super) fn write_back(&self) -> Result<(), String> {
        for data in &self.outputs {
            if let Place::Lent { client, fetched, .. } = &data.place
                && let Some(Ok(lease)) = fetched.get()
            {
                pull::write(*client, data.extent.place as usize, lease)
                    .map_err(|error| format!("cannot return data to the client: {error}"))?;
            }
        }
        Ok(())
    }

    /// The outputs that have to go back over the network.
    pub(super) fn into_received_outputs(self) -> Vec<Lease> {
        let lease = |data: Data| if let Place::Received(lease) = data.place { Some(lease) } else { None };
        self.outputs.into_iter().filter_map(lease).collect()
    }
}

fn find<'a>(segments: &'a [Data], what: &str, index: usize) -> Result<&'a Data> {
    segments
        .get(index)
        .ok_or_else(|| Error::Usage(format!("the call has no {what} {index}: the client passed {}", segments.len())))
}
