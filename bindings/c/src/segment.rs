//! The bulk data of a call, and the ways to hand it over.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use fatnode::{Client, Data, Frozen, Segment};

use crate::array::fatnode_array;
use crate::message::Shapes;
use crate::objects::Objects;
use crate::pointers::Source;
use crate::section::Section;
use crate::status::{Result, misuse};

/// How data is handed over.
pub type fatnode_mode = c_int;
/// An input that is copied. The program may change it at once.
pub const FATNODE_COPY: fatnode_mode = 0;
/// An input that is a whole buffer from `fatnode_alloc`, and costs nothing. Free it, or leave it unchanged until the
/// call has completed.
pub const FATNODE_SHARE: fatnode_mode = 1;
/// An input that the server fetches from where it is. Leave it unchanged until the call has completed.
pub const FATNODE_BORROW: fatnode_mode = 2;
/// An output, all of which the handler writes. Leave it alone until the call has been waited for.
pub const FATNODE_FILL: fatnode_mode = 3;
/// An output whose present contents the handler sees.
pub const FATNODE_UPDATE: fatnode_mode = 4;

/// One piece of bulk data.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct fatnode_segment {
    /// How it is handed over.
    pub mode: fatnode_mode,
    /// Its first byte, or the first element of `array`.
    pub data: *mut c_void,
    /// Its size in bytes. A client need not set it if there is an `array`.
    pub size: usize,
    /// NULL, or the elements' type and places. The handler gets the same shape, without gaps.
    pub array: *const fatnode_array,
}

/// A segment of `size` bytes at `data`.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_bytes(mode: fatnode_mode, data: Source, size: usize) -> fatnode_segment {
    fatnode_segment { mode, data: data.address(), size, array: std::ptr::null() }
}

impl fatnode_segment {
    pub(crate) fn section(&self) -> Result<Section> {
        if !(FATNODE_COPY..=FATNODE_UPDATE).contains(&self.mode) {
            return Err(misuse(format!("{} is not a mode of handing data over", self.mode)));
        }
        // SAFETY: only the program's segments come here, and it keeps their memory for as long as the mode says.
        unsafe { Section::new(self.data, self.size, self.array.as_ref()) }
    }

    pub(crate) fn input(&self) -> Result<Section> {
        if matches!(self.mode, FATNODE_FILL | FATNODE_UPDATE) {
            return Err(misuse("this data can be copied, shared or borrowed, but not filled or updated"));
        }
        self.section()
    }
}

/// An input for a service, checked so that handing it over cannot fail.
pub(crate) struct Loan {
    pub section: Section,
    shared: Option<Frozen<u8>>,
    is_borrowed: bool,
}

impl Objects {
    pub(crate) fn loan(&self, mode: fatnode_mode, section: Section) -> Result<Loan> {
        let shared = (mode == FATNODE_SHARE).then(|| self.shared(section.whole()).cloned()).transpose()?;
        Ok(Loan { section, shared, is_borrowed: mode == FATNODE_BORROW })
    }
}

impl Loan {
    pub fn data(&self, client: &Client) -> Data<'static, 'static> {
        match (&self.shared, self.section.whole()) {
            (Some(buffer), _) => Data::share(buffer),
            (_, Some(whole)) if self.is_borrowed => Data::borrow(whole),
            (_, Some(whole)) => Data::copy(whole),
            (_, None) => match self.section.pack(client) {
                Ok(buffer) => Data::share(&buffer.freeze()),
                // Like any other copy, it must pass even if it is larger than the pool.
                Err(_) => Data::borrow_arc(Arc::new(self.section.open().copy)),
            },
        }
    }
}

/// A call's segments, as the engine takes them.
#[derive(Default)]
pub(crate) struct Payload {
    pub segments: Vec<Segment<'static, 'static>>,
    /// Absent if no segment has one.
    pub shapes: Option<Box<Shapes>>,
    /// Outputs with gaps, in the order of the buffers that stand in for them.
    pub scattered: Vec<Section>,
}

impl Payload {
    pub fn of(segments: &[fatnode_segment], client: &Client, objects: &Objects) -> Result<Self> {
        let shapes = segments.iter().any(|segment| !segment.array.is_null()).then(Box::default);
        let mut payload = Self { shapes, ..Self::default() };
        for segment in segments {
            let mut section = segment.section()?;
            if let Some(Shapes { inputs, outputs }) = payload.shapes.as_deref_mut() {
                if segment.mode >= FATNODE_FILL { outputs } else { inputs }.push(section.shape.take());
            }
            payload.segments.push(match (segment.mode, section.whole()) {
                (FATNODE_SHARE, whole) => Segment::share(objects.shared(whole)?),
                (FATNODE_COPY, Some(whole)) => Segment::copy(whole),
                (FATNODE_BORROW, Some(whole)) => Segment::borrow(whole),
                (FATNODE_FILL, Some(whole)) => Segment::fill_slice(whole),
                (_, Some(whole)) => Segment::update_slice(whole),
                (FATNODE_COPY | FATNODE_BORROW, None) => Segment::share(&section.pack(client)?.freeze()),
                (_, None) => {
                    let stand_in = section.pack(client)?;
                    payload.scattered.push(section);
                    Segment::update(stand_in)
                }
            });
        }
        Ok(payload)
    }
}
