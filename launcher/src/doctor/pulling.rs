//! Whether a server may read borrowed data out of its client, tried between two siblings as in a job.

use std::io;
use std::process::Stdio;

use fatnode_node::settings::PULL;

use super::{Finding, probe};

pub fn finding() -> io::Result<Finding> {
    let finding = |found| Finding::new("pulling", found);
    Ok(if PULL.get() == Ok(Some(false)) {
        finding("switched off, so borrowed data is copied").warn_if(true, "unset FATNODE_PULL")
    } else if can_pull(false)? {
        finding("allowed: process_vm_readv works between ranks")
    } else if can_pull(true)? {
        finding("allowed: process_vm_readv works once a client has granted its server access, as fatnode's do")
    } else {
        finding("forbidden, so borrowed data is copied").warn_if(
            true,
            "set the sysctl kernel.yama.ptrace_scope to 1 or 0; in a container, add the capability SYS_PTRACE",
        )
    })
}

fn can_pull(grant: bool) -> io::Result<bool> {
    let mut reader = probe::command("pull")?.stdin(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let to_reader = reader.stdin.take().expect("it is piped");
    let granted = grant.then(|| reader.id().to_string());
    let mut owner = probe::command("offer")?.args(granted).stdin(Stdio::piped()).stdout(to_reader).spawn()?;
    let pulled = reader.wait()?.success();
    owner.wait()?;
    Ok(pulled)
}
