//! Reading and writing a client's own memory from its server.

use std::io::{self, IoSlice, IoSliceMut};

use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;

pub fn read(client: Pid, address: usize, into: &mut [u8]) -> io::Result<()> {
    in_parts(address, into.len(), |done, rest| {
        process_vm_readv(client, &mut [IoSliceMut::new(&mut into[done..])], &[rest])
    })
}

pub fn write(client: Pid, address: usize, from: &[u8]) -> io::Result<()> {
    in_parts(address, from.len(), |done, rest| process_vm_writev(client, &[IoSlice::new(&from[done..])], &[rest]))
}

/// One call moves less than 2 GiB.
fn in_parts(
    address: usize,
    len: usize,
    mut part: impl FnMut(usize, RemoteIoVec) -> nix::Result<usize>,
) -> io::Result<()> {
    let mut done = 0;
    while done < len {
        done += part(done, RemoteIoVec { base: address.wrapping_add(done), len: len - done })?;
    }
    Ok(())
}

/// Whether both directions work, tried on a word that the client has set to its own address.
pub fn is_allowed(client: Pid, address: usize) -> bool {
    let mut word = [0; size_of::<usize>()];
    read(client, address, &mut word).is_ok() && word == address.to_ne_bytes() && write(client, address, &word).is_ok()
}

/// Tells Yama that this one process may reach ours.
pub fn allow(server: Pid) {
    // SAFETY: the call takes no pointers. Without Yama it fails, and so does the next try to pull.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::c_ulong::from(server.as_raw().unsigned_abs()), 0, 0, 0) };
}
