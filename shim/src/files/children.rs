//! Calls that run code which may look at files out of the shim's sight: other programs, which may be linked
//! statically, and libc's own walks through directories.

use super::{CLIENT, Real, client_of};
use crate::next::Word;

stand_in! {
    system(command) real => after_files(real);
    popen | execv | execvp(a, b) real => after_files(real);
    execve | execvpe | fexecve | ftw | ftw64 | fts_open | fts64_open(a, b, c) real => after_files(real);
    nftw | nftw64(a, b, c, d) real => after_files(real);
    execveat(a, b, c, d, e) real => after_files(real);
    posix_spawn | posix_spawnp(a, b, c, d, e, f) real => after_files(real);
    posix_spawn_file_actions_adddup2(actions, fd, copy) real => {
        let _ = client_of(fd).map(|client| client.let_go(fd as _));
        real()
    };
}

/// A file that has failed has ended the job already, and says so at its next call.
pub(super) fn after_files(real: impl Real) -> Word {
    let _ = CLIENT.get().map(|client| client.settle_finished());
    real()
}
