//! Where the programs run.

use super::*;

/// 2 sockets, each with 2 NUMA domains of 2 caches of 2 cores. Core `c` has CPUs `2c` and `2c + 1`.
fn dry_run(words: &str) -> Job {
    fatnode("colocate --dry-run").words(words).env("HWLOC_SYNTHETIC", "pack:2 numa:2 l3:2 core:2 pu:2")
}

fn cpus(words: &str) -> Value {
    column(&json_of(dry_run("--json").words(words))["placement"], "cpus")
}

#[test]
fn layouts_divide_a_node_as_their_names_say() {
    let first_cpus = |layout: &str| {
        let all = cpus(&format!("--layout {layout} -n 2 true : -n 2 true : -n 2 true : -n 2 true"));
        all.as_array().unwrap().iter().map(|cpus| cpus[0].as_u64().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(first_cpus("interleaved"), [0, 16, 4, 20, 8, 24, 12, 28]);
    assert_eq!(first_cpus("NUMA"), [0, 4, 8, 12, 16, 20, 24, 28]);
    assert_eq!(cpus("--layout socket -n 2 true : --threads 2 true"), json!([[0, 1], [8, 9], [16, 17, 18, 19]]));
    assert_eq!(cpus("--layout siblings -n 2 true : -n 2 true"), json!([[0], [16], [1], [17]]));
    assert_eq!(cpus("--layout cache true : --threads 13 true")[1][0], 4);
    assert_eq!(cpus("-n 2 --cpus 0-2:2,4,6 true : true"), json!([[0, 2], [4, 6], [8, 9]]));
}

#[test]
fn a_dry_run_draws_unequal_shares_and_all_modes_have_one_placement() {
    let programs = "-n 12 --name big true : -n 2 --threads 2 --name small true";
    let text = dry_run(programs).run().succeeded().stdout;
    assert!(text.matches("    BB bb AA AA\n").count() == 2 && text.contains("B small, in "), "{text}");
    for mode in ["--isolate", "--shared-world"] {
        assert_eq!(cpus(&format!("{mode} {programs}")), cpus(programs));
    }
}

#[test]
fn what_does_not_fit_is_refused() {
    let cases = [
        ("-n 9 true : -n 8 true", "need 17 cores, which do not fit into the 16"),
        ("--layout socket -n 9 true : true", "--layout socket needs whole sockets for each of 2 programs"),
        ("--layout siblings true : true : true", "with 3 hardware threads, but it has 0"),
        ("--cpus 0-3 true : --cpus 3 true", "two programs have CPU 3"),
        ("--cpus 40 true", "names CPU 40, but the job has only 0-31"),
        ("-n 3 --cpus 0,1 true", "--cpus 0-1 has no room for 3 ranks"),
        ("--hosts a:1,b:1 -n 2 true : true", "3 ranks are more than the 2 slots"),
        ("--count 2 -n 17 true", "`true-0` needs 17 cores"),
    ];
    for (words, message) in cases {
        assert_one_message(&dry_run(words).run(), 2, message);
    }
}

#[test]
fn programs_really_run_on_cpus_of_their_own() {
    if json_of(fatnode("topology --json"))["cores"].as_array().unwrap().len() < 2 {
        return skip("it takes two cores");
    }
    for mode in ["", "--isolate"] {
        let desk = Desk::new();
        desk.colocate(mode).words("--name a ./plain : --name b ./plain").run().succeeded();
        let seen = ["a", "b"].map(|name| {
            let log = desk.read(&format!("out/{name}.out"));
            serde_json::from_str::<Value>(&format!(
                "[{}]",
                log.trim_end_matches([',', '\n']).rsplit(' ').next().unwrap()
            ))
            .unwrap()
        });
        assert_ne!(seen[0], seen[1]);
        assert_eq!(json!(seen), column(&result_in(&desk.path("out"))["placement"], "cpus"));
    }
}
