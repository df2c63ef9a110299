//! `fatnode checkpoint`, and the options that keep and branch.

use fatnode_checkpoint_tests::site::{STEPS, Site};
use fatnode_checkpoint_tests::tree::Harm;
use fatnode_tests::{Job, program};
use serde_json::Value;

fn json(job: Job) -> Value {
    serde_json::from_str(&job.arg("--json").run().succeeded().stdout).unwrap()
}

#[test]
fn checkpoints_are_listed_exported_branched_from_and_verified() {
    let site = Site::default();
    site.check(site.run("-n 2 --keep-every 4").command_of(&site.heat(STEPS)).run());
    let listed = json(site.tool("list"))["checkpoints"].as_array().unwrap().clone();
    assert!(listed.iter().map(|it| it["step"].as_u64().unwrap()).eq([24, 48, 54, 60]));
    assert!(listed.iter().all(|it| it["complete"] == true));

    let origin = format!("{}:24", site.path("run/checkpoints").display());
    let export = |to| Job::new(program("fatnode")).args(["checkpoint", "export", &origin]).arg(site.path(to));
    export("npy").run().succeeded();
    export("npy").run().failed_with("exists");
    export("one.H5").run().succeeded();
    export("two.h5").words("--region pressure").run().failed_with("no region `pressure`");
    let check = "import h5py, numpy as n; a = n.load('run/temperature-000024.npy')
assert (n.load('npy/temperature.npy') == a).all() and (h5py.File('one.H5')['temperature'][...] == a).all()";
    Job::new("/usr/bin/python3").args(["-c", check]).with(|it| it.current_dir(site.path(""))).run().succeeded();

    let branch = Site::default();
    let run = branch.run(&format!("-n 1 --restore-from {origin}")).command_of(&branch.heat(STEPS)).run().succeeded();
    let last = |site: &Site| std::fs::read(site.path("run/temperature-000060.npy")).unwrap();
    assert!(run.stdout.contains("resumed at step 24") && last(&branch) == last(&site));

    site.tool("verify").run().succeeded();
    let part = format!("{}/part-00001", listed[1]["name"].as_str().unwrap());
    Harm::Flip.strike(&site.path("run/checkpoints").join(&part), &mut fastrand::Rng::with_seed(0));
    assert!(site.tool("verify").run().failed_with(&part).stdout.contains("DAMAGED"));
    Job::new(program("fatnode"))
        .words("checkpoint verify")
        .arg(site.path("run"))
        .run()
        .failed_with("not a checkpoint directory");
}

#[test]
fn the_interval_is_dalys() {
    let interval = |options| Job::new(program("fatnode")).words("checkpoint interval").words(options);
    let found = json(interval("--cost 60s --mtbf 1H --loss 25%"));
    let number = |key: &str| found[key].as_f64().unwrap();
    assert!((number("interval_s") - 617.88).abs() < 0.01 && (number("efficiency") - 0.828).abs() < 0.001);
    assert!(number("longest_interval_s") > number("interval_s"));
    assert!(
        interval("--cost 1:00 --mtbf 3600 --loss 0.01").run().succeeded().stdout.contains("every interval loses more")
    );
    assert_eq!(interval("--cost 0 --mtbf 1h").run().failed_with("above 0").code, 2);
}
