//! `fatnode run` with checkpoints: stopping early, restarts, lost hosts and rescues.

use std::fs;

use fastrand::Rng;
use fatnode_checkpoint_tests::site::{STEPS, Site, Victim};
use fatnode_checkpoint_tests::tree::Tree;
use fatnode_tests::{Job, eventually, program};
use nix::sys::signal::Signal;

const ENDLESS: u64 = 1 << 50;

fn step_after(words: &str, text: &str) -> u64 {
    text.lines()
        .find_map(|line| line.strip_prefix(words)?.parse().ok())
        .unwrap_or_else(|| panic!("no {words:?} in {text}"))
}

#[test]
fn sigusr1_and_the_time_limit_stop_a_job_at_a_checkpoint_with_status_75() {
    let site = Site::default();
    let endless = |options| site.run(options).command_of(&site.heat(ENDLESS)).words("--output none");
    let mut job = endless("-n 2 --servers-per-node 1 --restarts 2").spawn();
    eventually("it saves", || site.newest("manifest").is_some());
    site.heat(ENDLESS).run().failed_with("is in use by another job");
    job.signal(Signal::SIGUSR1);
    let first = job.wait().failed_with("stopped early");
    let stopped = step_after("stopped at step ", &first.stdout);
    assert_eq!((first.code, site.steps().last()), (75, Some(&stopped)));

    let second = endless("-n 1 --time-limit 0:02").run();
    assert_eq!((second.code, step_after("resumed at step ", &second.stdout)), (75, stopped));
    let third = endless("-n 1").env("SLURM_JOB_END_TIME", "1").run();
    assert_eq!(third.code, 75);
    // None of that stops the next job.
    let end = step_after("stopped at step ", &third.stdout) + 30;
    let last = |run: Job| run.words("--output none").run().succeeded().stdout.lines().last().unwrap().to_owned();
    let other = Site::default();
    assert_eq!(last(site.run("-n 1").command_of(&site.heat(end))), last(other.heat(end).words("--checkpoint-every 0")));
}

#[test]
fn restarts_go_on_while_they_get_further_and_no_longer() {
    // Each launch gets one checkpoint further, and fails.
    let site = Site::default();
    let script =
        r#"echo >>"$0"; steps=$(($(wc -l <"$0") * 6)); [ $steps -lt 30 ] || exec "$@"; "$@" --steps $steps; exit 3"#;
    let job = site.run("-n 1 --restarts 9").args(["sh", "-c", script]).arg(site.path("launches"));
    let run = site.check(job.command_of(&site.heat(STEPS)).run());
    assert!(run.stderr.contains("restart 4 of 9") && run.stdout.contains("resumed at step 24"));

    let crashing = |options| site.run(options).args(["sh", "-c", r#""$@"; exit 3"#, "-"]).command_of(&site.heat(STEPS));
    let run = crashing("-n 1 --restarts 9").run().failed_with("giving up");
    assert_eq!((run.code, run.stdout.matches("resumed").count()), (3, 3));
    let refused = crashing("-n 1 --restarts 9").words("--size 9").run().failed_with("does not match the program");
    assert!(!refused.stderr.contains("restart 1"));
}

#[test]
fn a_job_goes_on_without_a_host_that_no_longer_answers() {
    let site = Site::default();
    let Some(testbed) = site.testbed(2) else { return };
    // Without this file, the testbed's remote shell fails.
    let script = r#"[ -e "$0" ] || exec "$@"; "$@" --steps 30; rm -f "$0"; exit 3"#;
    let job =
        site.run("--hosts node1,node2 --ranks-per-node 1 --local-dir /mnt/local --redundancy partner --restarts 1");
    let job = job.args(["sh", "-c", script, "/run/testbed/cpus/node2"]).command_of(&site.heat(STEPS));
    let run = site.check(testbed.host(job).limit_s(240).run());
    assert!(run.stderr.contains("no answer from node2") && run.stdout.contains("resumed at step 30"), "{run:?}");
}

#[test]
fn any_one_host_may_be_lost_and_the_rest_are_rescued() {
    let site = Site::default();
    let Some(testbed) = site.testbed(3) else { return };
    let on = |hosts: &str, heat: Job| {
        let options = format!("--hosts {hosts} --ranks-per-node 1 --local-dir /mnt/local --global-every 1000000");
        testbed.host(site.run(&options).command_of(&heat)).limit_s(180)
    };
    let all = "node1,node2,node3";
    on(all, site.heat(6)).run().succeeded();
    let job = on(all, site.heat(ENDLESS).words("--output none")).spawn();
    eventually("it saves", || site.newest("manifest") > Some(12));
    Victim::Everything.kill(&job, &mut Rng::with_seed(0));
    let (newest, crashed) =
        (site.newest("manifest").unwrap(), ["run", "disks"].map(|root| Tree::read(&site.path(root))));
    let reset = |lost: &[&str]| {
        crashed[0].write(&site.path("run"));
        lost.iter().fold(crashed[1].clone(), Tree::without).write(&site.path("disks"));
    };
    let finish = |job: &dyn Fn(Job) -> Job| job(site.heat(newest + 5).words("--output none")).run().succeeded().stdout;
    let other = Site::default();
    let undisturbed = other.heat(newest + 5).words("--output none --checkpoint-every 0").run().succeeded().stdout;
    // The kill may have come when only the lost host had the last manifest.
    let check = |found: String, step: u64| {
        assert!((step - 6..=step).contains(&step_after("resumed at step ", &found)), "{found}");
        assert_eq!(found.lines().last(), undisturbed.lines().last());
    };
    for (lost, hosts, step) in [
        (&["node1"][..], "node3,node1,node2", newest),
        (&["node2"], "node1,node3", newest),
        (&["node3"], all, newest),
        (&["node1", "node3"], all, 6),
    ] {
        reset(lost);
        check(finish(&|heat| on(hosts, heat)), step);
    }
    reset(&["node2"]);
    let rescue = testbed.host(site.tidy(site.tool("rescue")).words("--hosts node1,node3")).run().succeeded();
    assert!(rescue.stderr.contains("rescued step"), "{rescue:?}");
    fs::remove_dir_all(site.path("disks")).unwrap();
    check(finish(&|heat| heat), newest);
}

#[test]
fn the_launcher_rescues_before_it_gives_up() {
    let site = Site::default();
    let options =
        format!("-n 1 --servers-per-node 1 --global-every 1000000 --local-dir {}", site.path("disks").display());
    let mut job = site.run(&options).command_of(&site.heat(ENDLESS)).words("--output none").spawn();
    eventually("it saves", || site.newest("manifest") > Some(12));
    assert!(Victim::Server.kill(&job, &mut Rng::with_seed(0)));
    assert_eq!(job.wait().failed_with("rescued step").code, 137);
    assert_eq!(site.steps().last().copied(), site.newest("manifest"));
    site.tool("verify").run().succeeded();
}

#[test]
fn a_refused_restart_does_not_call_off_the_rescue_which_then_frees_the_memory() {
    let (site, memory) = (Site::default(), tempfile::tempdir_in("/dev/shm").unwrap());
    std::os::unix::fs::symlink(&memory, site.path("disks")).unwrap();
    let options = format!("-n 1 --restarts 1 --global-every 1000000 --local-dir {}", site.path("disks").display());
    let job =
        site.run(&options).args(["sh", "-c", r#"mkdir "$0" && exec "$@"; exec "$@" --size 9"#]).arg(site.path("once"));
    let mut job = job.command_of(&site.heat(ENDLESS)).words("--output none").spawn();
    eventually("it saves", || site.newest("manifest") > Some(12));
    assert!(Victim::Client.kill(&job, &mut Rng::with_seed(0)));
    job.wait().failed_with("does not match the program").failed_with("rescued step");
    assert!(site.steps().last() > Some(&12) && fs::read_dir(&memory).unwrap().count() == 0);
}

#[test]
fn members_of_an_ensemble_that_stop_at_a_checkpoint_run_again() {
    let site = Site::default();
    let ensemble = || {
        let job = site.tidy(Job::new(program("fatnode"))).words("colocate --oversubscribe --out").arg(site.path("out"));
        let job = job.words("--count 2 --dir").arg(site.path("member-{index}")).arg(program("heat"));
        job.words("--size 8 --steps 1000000000000 --output none --checkpoint-every auto").env("FATNODE_TIME_LIMIT", "1")
    };
    for _ in 0..2 {
        assert_eq!(ensemble().run().failed_with("2 members to run").code, 75);
    }
}
