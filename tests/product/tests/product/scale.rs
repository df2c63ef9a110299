//! Jobs that are too large or too slow for every test run. `make scale` runs them.

use std::fs;

use fatnode_checkpoint_tests::site::{STEPS, Site};
use fatnode_tests::{Finished, Job, program};

use crate::confinement::confined;

const HOSTS: &str = "--hosts node[1-16]";

#[test]
#[ignore = "make scale"]
fn sixteen_hosts_with_64_ranks_lose_two_disks_and_go_on() {
    let mut site = Site::default();
    site.format = "hdf5";
    let Some(testbed) = site.testbed(16) else { return };
    let options = format!("{HOSTS} -n 64 --servers-per-node 1 --progress --local-dir /mnt/local --redundancy parity:2");
    let launch = |steps| testbed.host(site.run(&options).command_of(&site.heat(steps))).limit_s(900).run();
    launch(30).succeeded();
    for node in ["disks/node3", "disks/node4"] {
        fs::remove_dir_all(site.path(node)).unwrap();
    }
    for entry in fs::read_dir(site.path("run/checkpoints")).unwrap().flatten().filter(|entry| entry.path().is_dir()) {
        fs::remove_dir_all(entry.path()).unwrap();
    }
    let run = site.check(launch(STEPS));
    assert!(run.stdout.contains("resumed at step 30") && run.stderr.contains("2 of 16 parts rebuilt"), "{run:?}");
}

#[test]
#[ignore = "make scale"]
fn one_server_takes_64_clients_in_confinement() {
    let site = Site::default();
    confined(&site, 64, 30).run().succeeded();
    assert!(site.check(confined(&site, 64, STEPS).run()).stdout.contains("resumed at step 30"));
}

#[test]
#[ignore = "make scale"]
fn two_programs_of_64_ranks_share_sixteen_hosts() {
    let sites = [Site::default(), Site::default()];
    let Some(testbed) = sites[0].testbed(16) else { return };
    let mut job = sites[0].tidy(Job::new(program("fatnode"))).words("colocate --oversubscribe").words(HOSTS);
    job = job.arg("--out").arg(sites[0].path("out"));
    for (site, start) in sites.iter().zip(["--name 0", ": --name 1"]) {
        job = job.words(start).words("-n 64 --servers-per-node 1 --progress --env FATNODE_LOCAL_DIR=/mnt/local");
        job = job.command_of(&site.heat(STEPS));
    }
    let Finished { code, stderr, .. } = testbed.host(job).limit_s(900).run().succeeded();
    for (name, site) in sites.iter().enumerate() {
        let stdout = fs::read_to_string(sites[0].path(&format!("out/{name}.out"))).unwrap();
        site.check(Finished { code, stdout, stderr: stderr.clone() });
    }
}

#[test]
#[ignore = "make scale"]
fn a_host_whose_daemon_never_calls_back_ends_the_launch() {
    let site = Site::default();
    let Some(testbed) = site.testbed(2) else { return };
    let silent = "OMPI_MCA_plm_rsh_agent=true PRTE_MCA_plm_ssh_agent=true HYDRA_LAUNCHER_EXEC=/bin/true";
    let job = Job::new("env").words(silent).command_of(&site.run("--hosts node1,node2 -n 2 true"));
    testbed.host(site.tidy(job)).limit_s(200).run().failed_with("has started no rank");
}
