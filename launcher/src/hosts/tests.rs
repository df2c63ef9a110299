use itertools::Itertools;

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
}

#[test]
fn a_host_is_known_with_or_without_its_domain() {
    assert_eq!(identity("Node1.example.org"), identity("node1"));
    assert_ne!(identity("10.0.0.1"), identity("10.0.0.2"));
}
