//! Where the shim cannot take effect, the job ends and says why.

use fatnode_node::settings;
use fatnode_tests::{Job, is_mpich};

use crate::build::{compile, program_with};
use crate::fused::{App, ending, fused};

/// One rank without `mpiexec`.
fn singleton(app: &App, index: Option<usize>) -> Job {
    Job::new("env").args(app.command_line(index))
}

#[test]
fn another_mpi_is_refused_unless_nothing_is_asked() {
    let other = compile(if is_mpich() { "mpicc.openmpi" } else { "mpicc.mpich" }, "ending.c", "");
    let app = App::new(1, &[&other, "plain"]);
    singleton(&app, None).run().succeeded();
    assert_eq!(app.records(), []);
    assert_ne!(singleton(&app, Some(0)).run().code, 0);
    app.assert_failed_with("MPICC set to the program's mpicc");
    app.assert_saw_own_world();
}

#[test]
fn a_sibling_without_the_shim_ends_the_job() {
    let app = ending(1, "plain").env(settings::JOIN_TIMEOUT.name, "1");
    let stranger = ending(1, "plain").without_shim();
    assert_ne!(fused(&[&app, &stranger]).run().code, 0);
    app.assert_failed_with("without fatnode's shim");
    assert_eq!(stranger.records(), []);
}

#[test]
fn a_program_that_starts_mpi_behind_the_shims_back_is_stopped() {
    let plugin = program_with("plugin.c", "-shared -fPIC");
    let app = App::new(1, &[&compile("cc", "loader.c", "-ldl"), &plugin, "bypass"]);
    assert_ne!(fused(&[&ending(1, "plain"), &app]).run().code, 0);
    app.assert_failed_with("without passing through");
    assert!(app.output().is_empty());
}

#[test]
fn a_bad_setting_is_named_even_without_an_agent() {
    for (name, value) in
        [(settings::APP.name, "first"), (settings::APP.name, "2147483648"), (settings::INIT_ENV.name, "x")]
    {
        let app = ending(1, "plain").env(name, value).env(settings::AGENT.name, "");
        singleton(&app, None).run().failed_with(&format!("fatnode: {name}"));
    }
}
