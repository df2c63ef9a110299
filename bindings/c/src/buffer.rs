//! Memory that the servers can already see.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use fatnode::Frozen;

use crate::objects::{Objects, enter};
use crate::pointers::{Target, given};
use crate::setup::fatnode_offload;
use crate::status::{Failure, Result, misuse};

/// Sets `*buffer`, which is any kind of pointer, to `size` bytes that can be shared. Their values are arbitrary.
///
/// If the pool is full, this waits for calls in flight to free enough of it.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_alloc(offload: fatnode_offload, size: usize, buffer: Target) -> c_int {
    enter("fatnode_alloc", |objects| {
        // SAFETY: the program passes the address of a pointer.
        let place = given(unsafe { buffer.address().cast::<MaybeUninit<*mut c_void>>().as_mut() }, "buffer")?;
        let mut buffer = objects.offloads.client(offload)?.buffer::<u8>(size)?;
        let address = *place.write(buffer.as_mut_ptr().cast());
        objects.buffers.insert(address as usize, buffer.freeze());
        Ok(())
    })
}

/// Gives a buffer up, before or after `fatnode_finish`. Calls in flight keep it for as long as they need it.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_free(buffer: Target) -> c_int {
    enter("fatnode_free", |objects| objects.buffers.remove(&(buffer.address() as usize)).map(drop).ok_or_else(unknown))
}

/// Faults in memory for `count` buffers or copies of `size` bytes, as far as the budget has room.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_reserve(offload: fatnode_offload, size: usize, count: usize) -> c_int {
    enter("fatnode_reserve", |objects| Ok(objects.offloads.client(offload)?.reserve::<u8>(size, count).map(drop)?))
}

fn unknown() -> Failure {
    misuse("the memory is not a live buffer from fatnode_alloc")
}

impl Objects {
    /// The buffer that `memory` is all of.
    pub(crate) fn shared(&self, memory: Option<&mut [u8]>) -> Result<&Frozen<u8>> {
        let memory = memory.ok_or_else(|| misuse("only a whole buffer can be shared, not a section of it"))?;
        let buffer = self.buffers.get(&(memory.as_ptr() as usize)).ok_or_else(unknown)?;
        if buffer.len() != memory.len() {
            return Err(misuse(format!(
                "only a whole buffer can be shared, not {} of {} bytes",
                memory.len(),
                buffer.len()
            )));
        }
        Ok(buffer)
    }
}
