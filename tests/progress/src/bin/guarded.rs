//! `guarded DIR single|multiple`: rank 0 stays out of MPI until rank 1's synchronous send to it has ended.

use std::path::PathBuf;
use std::time::Duration;

use fatnode::mpi::traits::*;
use fatnode::mpi::{self, Threading};
use fatnode::{AnyResult, Progress};
use fatnode_tests::eventually;

fn main() {
    let [_, dir, level] = std::env::args().collect::<Vec<_>>().try_into().expect("two arguments");
    let _universe =
        mpi::initialize_with_threading(if level == "single" { Threading::Single } else { Threading::Multiple });
    let [started, done] = ["started", "done"].map(|name| PathBuf::from(&dir).join(name));
    fatnode::with_mpi(|world| -> AnyResult<()> {
        if world.rank() == 1 {
            eventually("rank 0 has left MPI", || started.exists());
            world.process_at_rank(0).synchronous_send(&42i32);
            return Ok(std::fs::write(&done, "")?);
        }
        let progress = Progress::start()?;
        let polls_in_a_while = || {
            let before = progress.stats().polls;
            std::thread::sleep(Duration::from_millis(30));
            progress.stats().polls - before
        };
        assert_eq!(polls_in_a_while(), 0);
        let receiving = world.process_at_rank(1).immediate_receive::<i32>();
        let moving = progress.moving();
        std::fs::write(&started, "")?;
        eventually("rank 1 has sent", || done.exists());
        drop(moving);
        assert_eq!(receiving.get().0, 42);
        polls_in_a_while();
        assert!(polls_in_a_while() == 0 && progress.stats().polls > 0);
        let names =
            std::fs::read_dir("/proc/self/task")?.filter_map(|task| std::fs::read(task.ok()?.path().join("comm")).ok());
        println!("engines: {}", names.filter(|name| name.starts_with(b"fatnode-progres")).count());
        Ok(())
    });
}
