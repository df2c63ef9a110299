//! A node's file server, as its relay sees it.
//!
//! It is the relay's child, so the MPI launcher knows nothing of it. It ends only when all is written, even if the
//! relay has gone by then.

use std::os::unix::net::UnixStream;
use std::sync::Mutex;

use anyhow::Result;
use fatnode_node::settings::FILES;
use fatnode_node::socket::Listener;
use fatnode_offload_files::{Server, Settings};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork};

use crate::link::{FileNews, Link, id};
use crate::plan::Variable;

const SHOWN_FILES: usize = 20;

pub struct FileServer {
    /// The rank under whose number it reports.
    pub rank: usize,
    /// Nothing is sent: hanging up tells the server to finish.
    pub link: Link<FileNews, ()>,
    pub is_over: bool,
    server: Server,
    process: Pid,
}

impl FileServer {
    /// Forks, so no other thread may hold a lock that the server needs.
    pub fn start(rank: usize, settings: &Settings, cpus: &[usize]) -> Result<Self> {
        let (listener, (ours, theirs)) = (Listener::new()?, UnixStream::pair()?);
        let server = Server::new(settings, &listener)?;
        // SAFETY: any other thread is still calling the launcher, and can hold only the allocator's lock, which `fork` sees to.
        let ForkResult::Parent { child } = (unsafe { fork() })? else {
            let served = serve(&server, listener, theirs, cpus);
            std::process::exit(served.is_err().into());
        };
        server.runs_in(child.as_raw());
        Ok(Self { rank, link: Link::new(ours), is_over: false, server, process: child })
    }

    pub fn variable(&self) -> Variable {
        Variable::set(FILES.name, self.server.access())
    }

    /// Reads once.
    pub fn receive(&mut self) -> Vec<FileNews> {
        if let Some(news) = self.link.receive() {
            self.is_over = news.iter().any(|news| matches!(news, FileNews::Finished(_)));
            return news;
        }
        self.is_over = true;
        let _ = waitpid(self.process, None);
        let paths = self.server.give_up();
        let mut loss = format!("the file server on {} has died", crate::hosts::own_name());
        if !paths.is_empty() {
            loss += &format!(", and left incomplete: {}", paths[..paths.len().min(SHOWN_FILES)].join(", "));
        }
        if let more @ 1.. = paths.len().saturating_sub(SHOWN_FILES) {
            loss += &format!(" and {more} more");
        }
        vec![FileNews::Failed(loss), FileNews::Finished(None)]
    }
}

fn serve(server: &Server, listener: Listener, relay: UnixStream, cpus: &[usize]) -> Result<()> {
    super::relay::close_all_but(&[&server.descriptors()[..], &[id(&listener), id(&relay)]].concat())?;
    let link = Mutex::new(Link::<(), FileNews>::new(relay.try_clone()?));
    let tell = |news| link.lock().expect("no panic under this lock").send(&news);
    // The signals that stop a job are blocked since the agent. This one would come in place of an error.
    SigSet::from(Signal::SIGXFSZ).thread_block()?;
    nix::sys::prctl::set_name(c"fatnode-files")?;
    // A thread that had panicked would leave the clients waiting.
    std::panic::set_hook(Box::new(|_| std::process::abort()));
    let served = super::family::pin(cpus).map_err(Into::into).and_then(|()| {
        server.serve(listener, std::os::fd::AsFd::as_fd(&relay), &|reason| tell(FileNews::Failed(reason)))
    });
    match &served {
        Ok(account) => tell(FileNews::Finished(Some(*account))),
        Err(error) => tell(FileNews::Failed(format!("cannot serve files on {}: {error}", crate::hosts::own_name()))),
    }
    Ok(served.map(drop)?)
}
