//! Generates the header, which a test compares with `include/fatnode.h`, and names the shared library.

#[path = "../../packaging/rpath.rs"]
mod rpath;

use std::path::PathBuf;

fn main() {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed=cbindgen.toml");
    // Before 1.0, each minor release may change the binary interface.
    let (major, minor) = (env!("CARGO_PKG_VERSION_MAJOR"), env!("CARGO_PKG_VERSION_MINOR"));
    let abi = if major == "0" { format!("0.{minor}") } else { major.to_owned() };
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libfatnode.so.{abi}");
    rpath::add();

    let config = cbindgen::Config::from_file("cbindgen.toml").expect("the configuration is valid");
    let mut header = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src("src/lib.rs")
        .generate()
        .expect("a header")
        .write(&mut header);
    let header = String::from_utf8(header).expect("text").replace("char * ", "char *").replace("void * ", "void *");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it"));
    std::fs::write(out.join("fatnode.h"), header).expect("OUT_DIR is writable");
}
