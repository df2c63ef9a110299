//! Puts the manual's Rust into a program.

#[path = "../src/manual.rs"]
#[allow(dead_code)]
mod manual;

fn main() -> std::io::Result<()> {
    for source in ["frames/manual.rs.in", "../../README.md", "../../docs"] {
        println!("cargo::rerun-if-changed={source}");
    }
    let program = manual::fill("../..".as_ref(), &std::fs::read_to_string("frames/manual.rs.in")?);
    std::fs::write(format!("{}/manual.rs", std::env::var("OUT_DIR").expect("cargo sets it")), program)
}
