//! Steps under `srun`. A script stands in for Slurm: it notes each step, and has `mpiexec` start the tasks.

use std::time::SystemTime;

use super::*;

fn in_allocation(desk: &Desk, words: &str) -> Job {
    let mpiexec = mpi_tool("mpiexec") + if is_mpich() { "" } else { " --oversubscribe --bind-to none" };
    let task = r#"SLURM_PROCID=${OMPI_COMM_WORLD_RANK:-$PMI_RANK} exec "$0" agent"#;
    // The MPI launcher must not take the allocation for real.
    let launch = format!("exec env -u SLURM_JOB_ID -u SLURM_JOB_NODELIST {mpiexec} -n $2 sh -c '{task}' '{FATNODE}'");
    desk.script("srun", &format!("echo \"$*\" >>steps\n{launch}"));
    let job = desk.colocate("--launcher ./srun").words(words).env("SLURM_JOB_ID", "7");
    job.env("SLURM_JOB_NODELIST", "localhost").env("SLURM_JOB_END_TIME", (now() + 3600).to_string())
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

#[test]
fn members_are_steps_with_their_own_cpus_and_memory() {
    let desk = Desk::new();
    in_allocation(&desk, "--isolate --count 3 ./plain").env("SLURM_MEM_PER_CPU", "700").run().succeeded();
    let steps = desk.read("steps");
    let is_member = |step: &&str| step.contains("--exact --cpus-per-task=") && step.contains(" --mem-per-cpu=700M ");
    assert_eq!(steps.lines().filter(is_member).count(), 3, "{steps}");
}

#[test]
fn isolated_programs_are_steps_that_overlap_and_divide_the_memory() {
    let job =
        fatnode("colocate --dry-run --launcher srun --isolate -n 3 true : true").env("HWLOC_SYNTHETIC", "core:4 pu:1");
    let text = job.env("SLURM_MEM_PER_NODE", "1000").run().succeeded().stdout;
    assert!(text.contains("srun -n 3 --overcommit --whole --overlap --mem=750M --cpu-bind=none"), "{text}");
}

#[test]
fn no_member_starts_close_to_the_time_limit() {
    let desk = Desk::new();
    let ensemble = || in_allocation(&desk, "--count 2 touch ran");
    let by_variable = ensemble().env("SLURM_JOB_END_TIME", (now() + 30).to_string());
    // `PATH` cannot hold the desk's name.
    let path = format!(".:{}", std::env::var("PATH").unwrap());
    desk.script("squeue", "echo 0:30");
    for job in [by_variable, ensemble().env("SLURM_JOB_END_TIME", "").env("PATH", path)] {
        assert_eq!(job.run().failed_with("ends too soon to start 2 more members").code, 75);
        assert!(!desk.path("ran").exists());
    }
}

#[test]
fn the_launch_rate_holds_members_back() {
    let desk = Desk::new();
    let running = in_allocation(&desk, "--launch-rate 0.001 --count 2 true").spawn();
    eventually("the first member has succeeded", || desk.read("out/succeeded.jsonl").contains("true-0"));
    running.signal(nix::sys::signal::Signal::SIGTERM);
    ended(running);
    assert_eq!(desk.apps("state"), json!(["succeeded", "not_started"]));
}

#[test]
fn an_ensemble_in_which_members_only_fail_does_not_ask_to_be_submitted_again() {
    let desk = Desk::new();
    let job =
        in_allocation(&desk, "--launch-rate 0.16 --count 2 false").env("SLURM_JOB_END_TIME", (now() + 66).to_string());
    assert_eq!(job.run().failed_with("ends too soon to start 1 more member").code, 1);
}
