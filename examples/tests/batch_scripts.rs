//! The scripts of `docs/slurm.md`, with `heat` for the solver and a stand-in for `sbatch`.

use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;

use fatnode_tests::{Job, program};
use tempfile::TempDir;

/// A directory with the page's script `number`, and the commands that it calls.
fn desk(number: usize, heat_options: &str) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    let script = include_str!("../../docs/slurm.md").split("```sh\n").nth(number).unwrap();
    let commands = [
        ("job", script.split("```").next().unwrap().to_owned()),
        (
            "fatnode",
            format!("#!/bin/bash\nexec '{}' \"$1\" --oversubscribe \"${{@:2}}\"", program("fatnode").display()),
        ),
        ("solver", format!("#!/bin/sh\nexec '{}' {heat_options} \"$@\"", env!("CARGO_BIN_EXE_heat"))),
        ("sbatch", "#!/bin/sh\necho \"submitted $1\"".to_owned()),
    ];
    for (name, text) in commands {
        // Written by another process, so that no child of ours has it open for writing when it is run.
        Job::new("sh")
            .args(["-c", r#"printf '%s\n' "$1" >"$0""#])
            .arg(dir.path().join(name))
            .arg(text)
            .run()
            .succeeded();
        std::fs::set_permissions(dir.path().join(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    dir
}

fn job(desk: &TempDir) -> Job {
    let job = Job::new("bash")
        .arg("job")
        .env("PATH", format!("{}:{}", desk.path().display(), std::env::var("PATH").unwrap()));
    job.with(|command| command.current_dir(desk.path())).limit_s(120)
}

#[test]
fn the_hybrid_job_runs_with_its_servers() {
    let desk = desk(1, "--size 64 --steps 10");
    let run = job(&desk).env("SLURM_NTASKS_PER_NODE", "2").env("SLURM_CPUS_PER_TASK", "1").run().succeeded();
    assert!(run.stderr.contains("2 application ranks and 2 servers"), "{}", run.stderr);
    assert!(desk.path().join("report-/result.json").exists());
}

#[test]
fn the_chain_submits_itself_and_resumes() {
    let desk = desk(2, "--size 64 --steps 1000000000000 --output none --checkpoint-every 1000000000");
    for link in 0..2 {
        let end = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 2;
        let run = job(&desk).env("SLURM_JOB_END_TIME", end.to_string()).env("TMPDIR", desk.path()).run().succeeded();
        assert!(run.stdout.ends_with("submitted job\n"), "{}", run.stdout);
        assert_eq!(run.stdout.contains("resumed at step"), link > 0, "{}", run.stdout);
    }
}

#[test]
fn the_ensemble_runs_each_member_in_its_directory() {
    let desk = desk(3, "--steps 10");
    assert_eq!(job(&desk).run().succeeded().stdout, "");
    for size in [100, 200, 400] {
        let file = desk.path().join(format!("runs/{size}/heat-output/temperature-000010.npy"));
        assert_eq!(file.metadata().unwrap().len(), 128 + 8 * size * size);
    }
}
