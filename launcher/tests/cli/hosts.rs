//! Real jobs on several hosts.

use std::fs;

use fatnode_tests::Testbed;
use serde_json::json;

use super::*;

#[test]
fn a_host_file_gives_hosts_uneven_rank_counts() {
    let Some(testbed) = Testbed::new("--hosts 2") else { return };
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("my hosts");
    fs::write(&file, "# uneven\r\nnode2 slots=1\r\n\r\nnode1:3\r\n").unwrap();
    let job = run("--hostfile").arg(file).arg("--out").arg(directory.path()).arg(plain());
    let stdout = testbed.host(job).run().succeeded().stdout;
    let seen: Vec<_> = sorted_lines(&stdout).iter().map(|line| line.rsplit_once(' ').unwrap().0).collect();
    assert_eq!(seen, ["0 4 node2", "1 4 node1", "2 4 node1", "3 4 node1"]);
    assert_eq!(column(&result_in(directory.path())["placement"], "host"), json!(["node2", "node1", "node1", "node1"]));
}

#[test]
fn hosts_unlike_the_launchers_are_planned_by_their_own_cpus() {
    let Some(testbed) = Testbed::new("--hosts 3 --cpus 1") else { return };
    // Each rank's host, its CPUs, and the CPUs that the testbed gave that host.
    let script =
        "echo $(hostname) $(grep Cpus_allowed_list /proc/self/status | cut -f2) $(cat /run/testbed/cpus/$(hostname))";
    let job = fatnode("run --hosts node[1-3] sh -c").arg(script);
    let stdout = testbed.host(job).run().succeeded().stdout;
    assert_eq!(stdout.lines().count(), 3, "{stdout}");
    for (index, line) in sorted_lines(&stdout).iter().enumerate() {
        let words: Vec<_> = line.split(' ').collect();
        assert_eq!(words[..2], [&format!("node{}", index + 1), words[2]]);
    }

    let too_many = testbed.host(fatnode("run --hosts node1,node2 -n 3 echo ran")).run();
    assert_one_message(&too_many, 2, "need 2 cores on node1, but 1 can be used");
    assert_eq!(too_many.stdout, "");
}

#[test]
fn the_launchers_own_host_may_take_part_under_its_address() {
    let Some(testbed) = Testbed::new("--hosts 2") else { return };
    let job = run("--hosts node2:2,10.77.0.254:1,node1:3 --listen 10.77.0.254:5000 hostname");
    let stdout = testbed.host(job).run().succeeded().stdout;
    assert_eq!(sorted_lines(&stdout), ["head", "node1", "node1", "node1", "node2", "node2"]);
}

#[test]
fn input_may_come_and_end_after_the_first_host_has_finished() {
    let Some(testbed) = Testbed::new("--hosts 2") else { return };
    let directory = tempfile::tempdir().unwrap();
    let typist = "until [ -e first ]; do sleep 0.1; done; sleep 1; echo late; exec >&-; sleep 1; touch typed";
    let ranks = "[ $(hostname) = node1 ] && touch first || until [ -e typed ]; do sleep 0.1; done; hostname";
    let job = Job::new("sh").args(["-c", &format!(r#"sh -c '{typist}' | "$@""#), "sh"]);
    let job = job.command_of(&run("--hosts node1:1,node2:1 sh -c").arg(ranks));
    let finished = testbed.host(job).with(|command| command.current_dir(&directory)).run().succeeded();
    // MPICH 5 only complains. Open MPI has warnings of its own now and then.
    assert!(!finished.stderr.contains("write error"), "{}", finished.stderr);
    assert_eq!(sorted_lines(&finished.stdout), ["node1", "node2"]);
}

#[test]
fn a_failure_on_one_host_stops_the_others_in_good_order() {
    let Some(testbed) = Testbed::new("--hosts 3") else { return };
    let script = "trap 'sleep 1; echo $(hostname) finished; exit' TERM; touch $(hostname)
                  if [ $(hostname) = node2 ]; then until [ -e node1 -a -e node3 ]; do sleep 0.1; done; exit 5; fi
                  sleep 600 & wait";
    let directory = tempfile::tempdir().unwrap();
    let job = testbed.host(run("--hosts node1,node2,node3 -n 3 sh -c").arg(script));
    let finished = job.with(|command| command.current_dir(&directory)).run();
    assert_eq!(sorted_lines(&finished.stdout), ["node1 finished", "node3 finished"]);
    assert_eq!(finished.failed_with("rank 1 of `sh` on node2 exited with status 5").code, 5);
}

#[test]
fn hosts_that_cannot_reach_the_launcher_say_so() {
    let Some(testbed) = Testbed::new("--hosts 1") else { return };
    let job = testbed.host(run("--hosts node1 -n 1 --listen 127.0.0.1 true"));
    job.run().failed_with("node1 cannot reach the launcher at 127.0.0.1");
}

#[test]
fn the_users_variables_reach_hosts_whose_remote_shell_drops_them() {
    let Some(testbed) = Testbed::new("--hosts 1") else { return };
    let directory = tempfile::tempdir().unwrap();
    let shell = directory.path().join("shell");
    fs::write(&shell, "#!/bin/sh\nunset GREETING\nexec /run/testbed/node-shell \"$@\"\n").unwrap();
    let script =
        "chmod +x $0 && OMPI_MCA_plm_rsh_agent=$0 HYDRA_LAUNCHER_EXEC=$0 $1 run --hosts node1 -n 1 printenv GREETING";
    let job = Job::new("sh").args(["-c", script]).arg(shell).arg(FATNODE).env("GREETING", "a 'b'");
    assert_eq!(testbed.host(job).run().succeeded().stdout, "a 'b'\n");
}
