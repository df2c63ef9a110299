use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn shown(hosts: Result<Vec<Host>, String>) -> String {
    let show = |host: Host| host.slots.map_or(host.name.clone(), |slots| format!("{}:{slots}", host.name));
    hosts.and_then(merge).map_or_else(|reason| reason, |hosts| hosts.into_iter().map(show).join(" "))
}

#[test]
fn lists_expand_as_slurm_writes_them() {
    assert_eq!(shown(list::parse("a, b:4,")), "a b:4");
    assert_eq!(shown(list::parse("n[08-10,12],gpu7")), "n08 n09 n10 n12 gpu7");
    assert_eq!(shown(list::parse("r[1-2]n[9-10]:2")), "r1n9:2 r1n10:2 r2n9:2 r2n10:2");
}

#[test]
fn host_files_read_the_same_however_they_were_saved() {
    for text in [
        "a slots=2\nb slots=3\n",
        "\u{feff}# mine\r\n\r\n  a\tslots = 2  # fast\r\nb Slots=3 max_slots=8",
        "a:2\rb : 3\r",
        "a\nb\na\nb\nb\n",
    ] {
        assert_eq!(shown(file::parse(text)), "a:2 b:3", "{text:?}");
    }
}

#[test]
fn slurm_counts_belong_to_their_nodes() {
    assert_eq!(shown(slurm::allocation("n[1-3]", Some("72(x2),36"))), "n1:72 n2:72 n3:36");
    assert_eq!(shown(slurm::allocation("n[1-3]", Some("1"))), "n1 n2 n3");
}

#[test]
fn mistakes_are_named() {
    assert!(shown(file::parse("a\nb slots=many")).starts_with("line 2: \"many\" is not a count"));
    assert!(shown(file::parse("a 4")).starts_with("line 1: unexpected \"4\""));
    assert_eq!(shown(file::parse("# nothing\n")), "no host is named");
    assert!(shown(list::parse("a;b")).contains("not a host name"));
    assert!(shown(list::parse("n[3-1]")).contains("not a range"));
    assert!(shown(list::parse("n[1-99999999999]")).contains("more than the 1000000 hosts"));
    for endless in [format!("a{}", "[1]".repeat(100_000)), format!("n[{}1]", "0".repeat(70_000)), "a".repeat(254)] {
        assert!(shown(list::parse(&endless)).contains("at most 253 characters"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, cases: 3000, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_plain_names_or_a_reason(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..14)) {
        let text = pieces.concat();
        for host in [list::parse(&text), file::parse(&text), slurm::allocation("a,b", Some(&text))].into_iter().flatten().flatten() {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._@".contains(&byte);
            prop_assert!(host.name.bytes().all(is_plain) && !host.name.starts_with('-') && host.slots != Some(0), "{host:?}");
        }
    }
}

const PIECES: &[&str] = &[
    "a",
    "n",
    "[",
    "]",
    "[1-3]",
    "-",
    ",",
    ":",
    "0",
    "07",
    "18446744073709551615",
    " ",
    "\n",
    "\r",
    "#",
    "slots=",
    "=",
    "(x",
    ")",
    "é",
    "\u{feff}",
    "$",
    "+",
];

#[test]
fn a_host_is_known_with_or_without_its_domain() {
    assert_eq!(identity("Node1.example.org"), identity("node1"));
    assert_ne!(identity("10.0.0.1"), identity("10.0.0.2"));
}
