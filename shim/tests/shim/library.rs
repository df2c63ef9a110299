//! The shim as a file, and in processes that have no use for it.

use std::collections::BTreeSet;

use fatnode_node::settings;
use fatnode_tests::Job;

use crate::build::{compile, program, shim};
use crate::fused::{App, alone, ending};

pub fn exports(library: &str) -> BTreeSet<String> {
    let listing = Job::new("nm").words("--dynamic --defined-only").arg(library).run().succeeded().stdout;
    listing.lines().filter_map(|line| line.split(' ').nth(2)).map(str::to_owned).collect()
}

#[test]
fn it_links_only_libc() {
    let dynamic = Job::new("readelf").arg("--dynamic").arg(shim()).run().succeeded().stdout;
    let needed = dynamic.lines().filter(|line| line.contains("NEEDED") && !line.contains("[ld-linux"));
    assert_eq!(needed.filter_map(|line| line.split(['[', ']']).nth(1)).collect::<Vec<_>>(), ["libc.so.6"]);
}

#[test]
fn it_exports_both_names_of_every_function_that_mpi_does() {
    let libraries = Job::new("ldd").arg(program("ending.c")).run().succeeded().stdout;
    let mpi = libraries.lines().find(|line| line.trim().starts_with("libmpi")).and_then(|line| line.split(' ').nth(2));
    let needs_no_wrapper = ["_T_", "c2f", "f2c", "f082", "2f08", "toint", "fromint", "Wtime", "Wtick", "Pcontrol"];
    let is_function = |name: &str| name.starts_with("PMPI_") || name.starts_with("PMPIX_");
    let (wrapped, mut functions) = (exports(shim()), exports(mpi.unwrap()));
    functions.retain(|name| is_function(name) && !needs_no_wrapper.iter().any(|part| name.contains(part)));
    assert!(functions.len() > 300);
    functions.retain(|name| !wrapped.contains(name) || !wrapped.contains(&name[1..]));
    assert_eq!(functions, BTreeSet::new());
}

#[test]
fn it_is_harmless_without_mpi() {
    let script = r#"(exit 3); echo $?; "$0" | cat; "$0"; echo $?"#;
    let app = App::new(1, &["bash", "-c", script, &compile("cc", "loader.c", "-ldl")]).env(settings::PROFILE.name, "1");
    let run = Job::new("env").args(app.command_line(Some(0))).run().succeeded();
    assert_eq!([app.read("out"), run.stderr], ["3\n0\n", ""]);
    assert_eq!(app.records(), []);
}

#[test]
fn it_does_nothing_unless_asked() {
    let app = ending(2, "plain");
    alone(&app).run().succeeded();
    app.assert_saw_own_world();
    assert_eq!(app.records(), []);
}
