//! What each program gets for its own.

use fatnode_tests::{Testbed, mpiexec, program};

use super::*;

#[test]
fn each_program_has_its_own_world_directory_environment_input_and_logs() {
    for mode in ["", "--isolate"] {
        let desk = Desk::new();
        desk.write("typed", "first\n").write("b's $HOME/in", "second\n");
        desk.script("wrap", "echo \"$(basename \"$PWD\")|$WHO|$1\" >&2; exec ../tenant");
        let job = desk.colocate(mode).words("-n 1 --name a ./tenant : -n 2 --name b --stdin in --env WHO=b;* --dir");
        let job = job.arg("b's $HOME").args(["./wrap", "{ranks} ranks"]).words(": ./tenant").env("READ_INPUT", "1");
        let finished = job.with(|command| command.stdin(fs::File::open(desk.path("typed")).unwrap())).run().succeeded();

        assert_eq!(desk.worlds("a"), ["rank 0 of 1, app 0, input first"]);
        assert_eq!(desk.worlds("b"), ["rank 0 of 2, app 0, input second", "rank 1 of 2, app 0, input -"]);
        assert_eq!(desk.worlds("tenant"), ["rank 0 of 1, app 0, input nothing"]);
        assert_eq!(desk.read("out/b.err"), "b's $HOME|b;*|2 ranks\n".repeat(2));
        assert_eq!((desk.apps("ranks"), desk.apps("exit_code")), (json!([1, 2, 1]), json!([0, 0, 0])));
        assert_eq!(column(&result_in(&desk.path("out"))["placement"], "rank"), json!([0, 0, 1, 0]));
        let row = finished.stderr.lines().find(|line| line.starts_with(" b ")).unwrap();
        assert!(["b.out", "./b's $HOME", " in ", "WHO"].iter().all(|cell| row.contains(cell)), "{row}");
        assert_eq!(finished.stdout, "");
    }
}

#[test]
fn fortran_and_python_take_part() {
    let desk = Desk::new();
    desk.at(Job::new(mpi_tool("mpif90")).arg(shim_fixture("world.F90")).words("-DUSE_MPI_F08 -o f08"))
        .run()
        .succeeded();
    let job = desk.colocate("./tenant : -n 2 ./f08");
    // Debian builds mpi4py for Open MPI.
    let job = if is_mpich() { job } else { job.words(": -n 2 /usr/bin/python3").arg(shim_fixture("world.py")) };
    job.run().succeeded();
    for name in &desk.apps("name").as_array().unwrap()[1..] {
        let log = desk.read(&format!("out/{}.out", name.as_str().unwrap()));
        assert_eq!(sorted_lines(&log), ["rank 0 of 2", "rank 1 of 2"]);
    }
}

#[test]
fn worlds_span_hosts_and_a_shared_one_is_numbered_as_by_mpiexec() {
    let Some(testbed) = Testbed::new("--hosts 2") else { return };
    for (mode, size, first, app) in [("", 2, 0, 0), ("--isolate", 2, 0, 0), ("--shared-world", 4, 2, 1)] {
        let desk = Desk::new();
        let job = desk.colocate(mode).words("--hosts node1,node2 -n 2 --name a ./tenant : -n 2 --name b ./tenant");
        desk.at(testbed.host(job)).run().succeeded();
        let line = |rank, host| format!("rank {rank} of {size}, app {app}, input -, on {host}");
        assert_eq!(
            sorted_lines(&desk.read("out/b.out")),
            ["done", "done", &line(first, "node1"), &line(first + 1, "node2")]
        );
    }
}

#[test]
fn a_shared_world_holds_all_programs() {
    let desk = Desk::new();
    desk.colocate("--shared-world -n 2 --name a ./tenant : --name b ./tenant").run().succeeded();
    assert_eq!(desk.worlds("a"), ["rank 0 of 3, app 0, input -", "rank 1 of 3, app 0, input -"]);
    assert_eq!(desk.worlds("b"), ["rank 2 of 3, app 1, input -"]);
}

#[test]
fn heat_offloads_to_servers_inside_its_own_world() {
    let desk = Desk::new();
    let heat =
        |job: Job, more: &str| job.arg(program("heat")).words("--size 64 --steps 30 --output-every 10").words(more);
    let job =
        heat(desk.colocate("./tenant : -n 2 --servers-per-node 1 --name a"), "--output offload --dir a : --name b");
    heat(job, "--output offload --dir b").run().succeeded();
    heat(desk.at(run("-n 1")), "--output inline --dir alone").run().succeeded();

    let last = |directory: &str| fs::read(desk.path(directory).join("temperature-000030.npy")).unwrap();
    assert!(last("a") == last("alone") && last("b") == last("alone"));
    let servers = &result_in(&desk.path("out"))["servers"];
    assert_eq!((column(servers, "app"), column(servers, "rank")), (json!(["a", "b"]), json!([2, 0])));
}

#[test]
fn the_shim_needs_no_temporary_directory_and_keeps_the_users_preload() {
    let (desk, tools) = (Desk::new(), tempfile::tempdir().unwrap());
    let tool = tools.path().join("tool.so");
    Job::new(mpi_tool("mpicc")).arg(shim_fixture("tool.c")).words("-shared -fPIC -o").arg(&tool).run().succeeded();
    desk.script("wrap", "echo \"$LD_PRELOAD\" >&2; exec ./tenant");
    desk.colocate("./tenant : -n 2 ./wrap").env("LD_PRELOAD", &tool).run().succeeded();
    assert!(desk.read("out/wrap.out").contains("tool: 2 reductions on 2 ranks"), "{}", desk.read("out/wrap.out"));
    assert!(desk.read("out/wrap.err").starts_with("/proc/"));
}

#[test]
fn an_ordinary_user_can_colocate() {
    let home = tempfile::tempdir().unwrap();
    as_ordinary_user(home.path(), "755").words("colocate --oversubscribe ./plain : ./plain").run().succeeded();
    assert!(fs::read_to_string(home.path().join("fatnode-out/plain.2.out")).unwrap().starts_with("0 1 "));
}

#[test]
fn fatnode_may_itself_be_a_rank_of_another_job() {
    let desk = Desk::new();
    desk.script("inner", "exec \"$1\" colocate --oversubscribe --out out ./plain : -n 2 ./tenant");
    desk.at(mpiexec(1).args(["./inner", FATNODE])).run().succeeded();
    assert_eq!(desk.worlds("tenant"), ["rank 0 of 2, app 0, input -", "rank 1 of 2, app 0, input -"]);
}

#[test]
fn much_output_arrives_whole_and_in_lines() {
    let desk = Desk::new();
    desk.colocate("-n 2 --name s sh -c").arg("seq 200000; printf end >&2").run().succeeded();
    let mut numbers: Vec<usize> = desk.read("out/s.out").lines().map(|line| line.parse().unwrap()).collect();
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq((1..=200_000).flat_map(|number| [number; 2])));
    assert_eq!(desk.read("out/s.err"), "endend");
}
