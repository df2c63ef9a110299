//! Job files.

use super::*;

const JOB: &str = r#"# Two programs.
layout = "socket"
isolate = true
hosts = ["a", "b"]

[[program]]
name = "one"
command = "echo 'a b' c"
ranks = 4
threads = 2
servers_per_node = 1

[[program]]
command = ["true", ":"]
cpus = [14, 15]
env = { A = 1 }
"#;

fn plan(desk: &Desk, words: &str) -> Value {
    let job = desk.at(fatnode("colocate --dry-run --json").words(words));
    json_of(job.env("HWLOC_SYNTHETIC", "pack:2 core:8 pu:1"))["placement"].take()
}

#[test]
fn a_job_file_says_what_the_flags_say_however_it_was_saved() {
    let desk = Desk::new();
    let programs = "-n 4 --name one --threads 2 --servers-per-node 1 echo : --cpus 14,15 true";
    let by_flags = plan(&desk, &format!("--layout socket --isolate --hosts a,b {programs}"));
    let shouted = JOB.replace("layout = \"socket\"", "Layout = \"SOCKET\"").replace("servers_per", "servers-per");
    for text in [JOB.to_owned(), format!("\u{feff}{}", JOB.replace('\n', "\r\n\r\n")), shouted] {
        assert_eq!(plan(desk.write("job.TOML", text), "job.TOML"), by_flags);
    }
    let overridden = plan(&desk, "--shared-world job.TOML --hosts c,d,e");
    assert_eq!(overridden, plan(&desk, &format!("--layout socket --shared-world --hosts c,d,e {programs}")));
}

#[test]
fn paths_in_a_job_file_start_from_its_directory() {
    let desk = Desk::new();
    let job =
        "oversubscribe = true\n[[program]]\ncommand = '../tenant'\ndir = 'run'\nstdin = 'in'\nenv.READ_INPUT = true";
    desk.write("jobs/a b.toml", job)
        .write("jobs/run/in", "word")
        .at(fatnode("colocate").arg("jobs/a b.toml"))
        .run()
        .succeeded();
    assert!(desk.read("jobs/a b-out/tenant.out").contains("input word"));
}

#[test]
fn mistakes_are_reported_with_their_line() {
    let desk = Desk::new();
    let cases = [
        ("ranks = 4", "rank = 4", "line 9: unknown key `rank`; the keys here are "),
        ("ranks = 4", "ranks = -4", "line 9: ranks: expected a whole number from 1"),
        ("ranks = 4", "ranks = [4]", "line 9: ranks: expected a single value"),
        ("\"one\"", "“one”", "line 7: this is not TOML: type its typographic"),
        ("ranks = 4", "ranks = 4 4", "line 9: this is not TOML"),
        ("ranks = 4", "count = 2\ncpus = '1-0'", "line 10: cpus: expected CPUs below"),
        ("\"socket\"", "\"rack\"", "line 2: layout: expected one of interleaved, siblings, socket, numa, cache"),
        ("true\nhosts", "\"yes\"\nhosts", "line 3: isolate: expected true or false"),
        ("hosts =", "shared_world = true\nhosts =", "line 4: shared_world: `isolate` is set already"),
        ("'a b' c", "> log", "line 8: command: no shell is there to read `>`"),
        ("command = [\"true\", \":\"]", "", "line 13: this program needs a `command`"),
        (
            "ranks = 4",
            "parameters = [\n{ a = 1 },\n{ b = 2 },\n]",
            "line 11: parameters: each row needs the names of the first: a",
        ),
        ("ranks = 4", "dir = 'nowhere'", "line 6: there is no directory"),
    ];
    for (right, wrong, message) in cases {
        desk.write("job.toml", JOB.replace(right, wrong));
        assert_one_message(&desk.colocate("job.toml").run(), 2, &format!("job.toml, {message}"));
    }
    assert_one_message(&desk.colocate("-n 2 job.toml").run(), 2, "--ranks concerns one program");
    assert_one_message(&desk.colocate("absent.toml").run(), 2, "cannot read absent.toml");
}

#[test]
fn parameters_come_as_rows_as_combinations_or_from_a_spreadsheet() {
    let desk = Desk::new();
    desk.write("p.csv", "\u{feff}sep=;\r\n\r\nT ; note;\r\n1,5;\"a; b\";\r\n;;\r\n\r\n 2 ;c;\r\n")
        .write("bad.csv", "T,note\n1,a\n\n2,b,c\n");
    let job = |parameters: &str| {
        desk.write(
            "job.toml",
            format!("[[ensemble]]\ncommand = 'true'\nname = '{{t}} {{note}}'\nparameters = {parameters}"),
        )
    };
    let names = |parameters| {
        let job = job(parameters).colocate("--dry-run --json job.toml").env("HWLOC_SYNTHETIC", "core:8 pu:1");
        column(&json_of(job)["placement"], "app")
    };
    assert_eq!(names("'p.csv'"), json!(["1,5 a; b", "2 c"]));
    assert_eq!(names("[{ T = 1.50, note = 'a' }, { note = 'b', T = 2 }]"), json!(["1.50 a", "2 b"]));
    assert_eq!(names("{ T = [1, 2], note = ['a', 'b'] }"), json!(["1 a", "1 b", "2 a", "2 b"]));
    assert_one_message(
        &job("'bad.csv'").colocate("job.toml").run(),
        2,
        "bad.csv, line 4: expected a value for each name",
    );
    assert_one_message(&job("{ T = [1] }").colocate("job.toml").run(), 2, "line 1: there is no parameter {note}");
    desk.write("gap.csv", "unused,T,note\n,1,a\n,,b\n");
    assert_one_message(&job("'gap.csv'").colocate("job.toml").run(), 2, "gap.csv, line 3: `T` is empty");
}
