use std::path::Path;

use fatnode_tests::{Job, program};

use crate::INSTALLED;

#[test]
fn the_shared_libraries_have_sonames() {
    for name in ["libfatnode.so", "libfatnode_fortran.so"] {
        let shown = Job::new("readelf").arg("-d").arg(INSTALLED.prefix.join("lib").join(name)).run().succeeded().stdout;
        let soname = format!("{name}.0.1");
        assert!(
            shown.contains(&format!("[{soname}]")) && INSTALLED.prefix.join("lib").join(soname).exists(),
            "{shown}"
        );
    }
}

#[test]
fn the_modulefile_provides_the_command_its_manuals_and_its_completions() {
    let script = r#"unset PKG_CONFIG_PATH
        eval "$(MODULEPATH=$1/share/modulefiles modulecmd bash load fatnode)"
        command -v fatnode
        pkg-config --modversion fatnode-fortran
        MANWIDTH=200 man fatnode-run | grep -o -m 1 -e --servers-per-node
        . "$1/share/bash-completion/completions/fatnode"
        COMP_WORDS=(fatnode run --ranks-p) COMP_CWORD=2
        _fatnode fatnode --ranks-p run
        echo "${COMPREPLY[@]}""#;
    let output = INSTALLED.shell(script, &[&INSTALLED.prefix]).run().succeeded().stdout;
    let command = INSTALLED.prefix.join("bin/fatnode");
    let expected = [command.to_str().unwrap(), env!("CARGO_PKG_VERSION"), "--servers-per-node", "--ranks-per-node"];
    assert_eq!(output.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn the_launcher_alone_can_be_staged_without_a_fortran_compiler() {
    let stage = tempfile::tempdir().unwrap();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../packaging/install");
    let install =
        || Job::new(&script).arg(program("fatnode").parent().unwrap()).env("DESTDIR", stage.path()).env("FC", "false");
    install().arg("/opt/fatnode").run().succeeded();
    let staged = stage.path().join("opt/fatnode");
    Job::new(staged.join("bin/fatnode")).arg("topology").run().succeeded();
    assert!(!staged.join("lib").exists());
    install().words("/opt/fatnode fortarn").run().failed_with("may only have c, fortran, python and hdf5");
    install().arg("/opt/a:b").run().failed_with("cannot hold");
}
