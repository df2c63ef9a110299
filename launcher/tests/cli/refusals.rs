//! What cannot work gets one clear message.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn impossible_requests_are_usage_errors() {
    for (options, message) in [
        ("-n 4000", "add --oversubscribe"),
        ("-n 1 --servers-per-node 4000", "add --oversubscribe"),
        ("--threads 4000", "add --oversubscribe"),
        ("-n 2000000000 --oversubscribe", "more than the 4096"),
        ("--hosts localhost:1 -n 2", "more than the 1 slot"),
        ("--server-nodes 1", "leaves no host for the application"),
        ("-n 3 --ranks-per-node 1", "takes 3 hosts"),
        ("--reserve-cores 4000", "reserve fewer"),
        ("--buffer 1000T", "lower --buffer"),
        ("--hostfile /no/such/file", "host file /no/such/file: cannot read it"),
        ("--launcher no-such-mpiexec", "`no-such-mpiexec` not found"),
        ("--launcher-args '", "close the quote"),
        ("--out /dev/null/results", "name a directory you can write to"),
    ] {
        let finished = fatnode("run").words(options).words("-- echo ran").run();
        assert_one_message(&finished, 2, message);
        assert_eq!(finished.stdout, "");
    }
}

#[test]
fn bad_values_are_named() {
    for (options, message) in
        [("-n 0", "from 1"), ("--buffer 8x", "512M"), ("--buffer 8", "add a unit"), ("--grace soon", "30s")]
    {
        assert_eq!(fatnode("run").words(options).arg("true").run().failed_with(message).code, 2);
    }
}

#[test]
fn a_program_that_cannot_be_run_gets_the_status_a_shell_would_give() {
    let directory = tempfile::tempdir().unwrap();
    let attempt = |program| run("-n 2").arg(program).with(|command| command.current_dir(&directory)).run();
    let script = directory.path().join("simulate");
    fs::write(&script, "#!/no/such/interpreter\n").unwrap();
    assert_one_message(&attempt("./missing"), 127, "program `./missing` not found");
    assert_one_message(&attempt("./simulate"), 126, "chmod +x");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    assert_one_message(&attempt("simulate"), 127, "write ./simulate");
    assert_one_message(&attempt("./simulate"), 127, "`./simulate` or its interpreter");
}

#[test]
fn a_program_built_for_another_mpi_is_refused() {
    let (compiler, name) =
        if fatnode_tests::is_mpich() { ("mpicc.openmpi", "Open MPI") } else { ("mpicc.mpich", "MPICH") };
    let foreign = build_plain(compiler, "foreign");
    assert_one_message(&run("-n 2").arg(&foreign).run(), 2, &format!("is built for {name}"));

    let with_its_own = run("-n 2 --launcher").arg(compiler.replace("mpicc", "mpiexec")).arg(foreign).run().succeeded();
    assert!(sorted_lines(&with_its_own.stdout)[1].starts_with("1 2 "));
}

#[test]
fn servers_for_a_program_that_never_starts_them_fail_the_job() {
    assert_one_message(&ended(run("-n 2 --servers-per-node 1").arg(plain()).spawn()), 1, "never started them");
}

#[test]
fn an_mpi_launcher_that_fails_is_named() {
    run("-n 1 --launcher-args --no-such-option true").run().failed_with("before all ranks had started");
}
