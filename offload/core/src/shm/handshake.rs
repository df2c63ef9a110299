//! Passing plain values and descriptors over a socket, to set shared memory up.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use bytemuck::Pod;
use nix::errno::Errno;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};

pub fn send<T: Pod, const N: usize>(socket: &UnixStream, value: T, fds: [BorrowedFd; N]) -> io::Result<()> {
    let fds = fds.map(|fd| fd.as_raw_fd());
    let rights = [ControlMessage::ScmRights(&fds)];
    let data = [IoSlice::new(bytemuck::bytes_of(&value))];
    retry(|| sendmsg::<()>(socket.as_raw_fd(), &data, &rights, MsgFlags::MSG_NOSIGNAL, None)).map(drop)
}

pub fn receive<T: Pod, const N: usize>(socket: &UnixStream) -> io::Result<(T, [OwnedFd; N])> {
    let mut value = T::zeroed();
    let mut space = nix::cmsg_space!([RawFd; N]);
    let (len, fds) = retry(|| {
        let mut data = [IoSliceMut::new(bytemuck::bytes_of_mut(&mut value))];
        let message = recvmsg::<()>(socket.as_raw_fd(), &mut data, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
        // The list is cut short when the process has no room for more descriptors.
        let fds = message.cmsgs().map_err(|_| Errno::EMFILE)?.flat_map(|control| match control {
            ControlMessageOwned::ScmRights(fds) => fds,
            _ => Vec::new(),
        });
        // SAFETY: the kernel has just made these descriptors, for us alone.
        Ok((message.bytes, fds.map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }).collect::<Vec<_>>()))
    })?;
    match fds.try_into() {
        Ok(fds) if len == size_of::<T>() => Ok((value, fds)),
        _ => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the other process hung up")),
    }
}

fn retry<T>(mut call: impl FnMut() -> nix::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(Errno::EINTR) => {}
            Err(Errno::EMFILE) => return Err(io::Error::other("too many open files; raise `ulimit -n`")),
            result => return Ok(result?),
        }
    }
}
