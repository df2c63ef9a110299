//! Sockets between one user's processes on one node.
//!
//! They have abstract names, so nothing is left behind after a crash. Such names carry no
//! permissions, so each side checks who the other is.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::{Pid, geteuid};

/// Accepts connections from this user's processes only.
pub struct Listener {
    socket: UnixListener,
    name: String,
}

impl Listener {
    /// Listens under a fresh random name.
    pub fn new() -> io::Result<Self> {
        Self::named(format!("fatnode-{:016x}", RandomState::new().hash_one(std::process::id())))
    }

    /// Listens under `name`, unless somebody already does.
    pub fn named(name: String) -> io::Result<Self> {
        let socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, name })
    }

    /// What to pass to [`connect`].
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The next waiting connection, if there is one. Poll the descriptor to wait for it.
    pub fn accept(&self) -> io::Result<Option<UnixStream>> {
        loop {
            match self.socket.accept() {
                Ok((stream, _)) if peer(&stream).is_ok() => return Ok(Some(stream)),
                Ok(_another_user) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
                Err(error) => return Err(error),
            }
        }
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// Connects to a [`Listener`] of the same user.
pub fn connect(name: &str) -> io::Result<UnixStream> {
    let stream = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?;
    peer(&stream)?;
    Ok(stream)
}

/// The process at the other end, provided that it belongs to this user.
pub fn peer(stream: &UnixStream) -> io::Result<Pid> {
    let credentials = getsockopt(stream, PeerCredentials)?;
    if credentials.uid() != geteuid().as_raw() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the socket belongs to another user"));
    }
    Ok(Pid::from_raw(credentials.pid()))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn only_the_same_user_is_accepted() {
        let listener = Listener::new().unwrap();
        let _own = connect(listener.name()).unwrap();
        assert_eq!(peer(&listener.accept().unwrap().unwrap()).unwrap(), Pid::this());
        if !geteuid().is_root() {
            return writeln!(io::stderr(), "SKIPPED in part: being another user needs root").unwrap();
        }
        let script = "import socket, sys; socket.socket(socket.AF_UNIX).connect('\\0' + sys.argv[1])";
        let stranger =
            Command::new("/usr/bin/python3").args(["-c", script, listener.name()]).uid(65534).current_dir("/").status();
        assert!(stranger.unwrap().success());
        assert!(listener.accept().unwrap().is_none());
    }
}
