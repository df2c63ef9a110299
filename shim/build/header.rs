//! What the shim needs to know of `mpi.h`. The C preprocessor is enough, and far quicker to get than bindgen.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

const SOURCE: &str = r#"
#define OMPI_OMIT_MPI1_COMPAT_DECLS 0
#include <mpi.h>
#if defined OPEN_MPI
#include <mpi-ext.h>
shim_is_open_mpi shim_release OMPI_MAJOR_VERSION OMPI_MINOR_VERSION
#elif defined I_MPI_VERSION
shim_release I_MPI_VERSION
#elif defined MPICH_VERSION
shim_release MPICH_VERSION
#else
#error "fatnode supports Open MPI, MPICH and Intel MPI"
#endif
"#;

/// Each function's parameters, by its name.
pub type Functions = BTreeMap<String, Vec<Parameter>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Parameter {
    /// A communicator passed by value.
    Comm,
    /// A number of elements.
    Count,
    /// A pointer to one request.
    Request,
    Other,
}

impl Parameter {
    fn of(declaration: &str) -> Self {
        match words(declaration).last() {
            _ if is_plain("MPI_Comm", declaration) => Self::Comm,
            _ if words(declaration).any(|word| word == "MPI_Request") && declaration.contains('*') => Self::Request,
            Some(name) if name.ends_with("count") && is_plain(name, declaration) => Self::Count,
            _ => Self::Other,
        }
    }
}

pub struct Header {
    /// The functions that take and return only integers and pointers.
    pub functions: Functions,
    pub is_open_mpi: bool,
    /// The library's major and minor version, such as `4.1`.
    pub release: String,
    /// The header, and those it includes.
    pub files: BTreeSet<String>,
}

impl Header {
    pub fn read(compiler: &str, scratch: &Path) -> Self {
        let text = preprocess(compiler, scratch);
        let (markers, code): (Vec<_>, Vec<_>) = text.lines().partition(|line| line.starts_with('#'));
        let files = markers.iter().filter_map(|marker| marker.split('"').nth(1));
        let code = code.join(" ");
        let (declarations, release) = code.split_once("shim_release").expect("the source ends with it");
        let numbers = release.split(|c: char| !c.is_ascii_digit()).filter(|number| !number.is_empty());
        Self {
            functions: declarations.split(';').filter_map(function).collect(),
            is_open_mpi: declarations.contains("shim_is_open_mpi"),
            release: numbers.take(2).collect::<Vec<_>>().join("."),
            files: files.filter(|file| file.ends_with(".h")).map(str::to_owned).collect(),
        }
    }

    pub fn declares(&self, function: &str) -> bool {
        self.functions.contains_key(function)
    }
}

fn preprocess(compiler: &str, scratch: &Path) -> String {
    let source = scratch.join("header.c");
    fs::write(&source, SOURCE).expect("OUT_DIR is writable");
    let run = Command::new(compiler).arg("-E").arg(source).output().unwrap_or_else(|error| {
        panic!("cannot run `{compiler}`: {error}. Install MPI's development files, or name its compiler in MPICC")
    });
    assert!(run.status.success(), "`{compiler}` cannot read mpi.h:\n{}", String::from_utf8_lossy(&run.stderr));
    String::from_utf8_lossy(&run.stdout).into_owned()
}

fn function(declaration: &str) -> Option<(String, Vec<Parameter>)> {
    let declaration = without_attributes(declaration);
    let (head, tail) = declaration.split_once('(')?;
    let name = words(head).last().filter(|name| name.starts_with("MPI_") || name.starts_with("MPIX_"))?;
    let (list, _) = tail.rsplit_once(')')?;
    let parameters: Vec<_> = list.split(',').filter(|parameter| !matches!(parameter.trim(), "" | "void")).collect();
    if tail.starts_with('*') || words(head).any(|word| word == "typedef") {
        return None;
    }
    let kinds: Vec<_> = parameters.iter().copied().map(Parameter::of).collect();
    let is_word = |part: &str| !(is_plain("double", part) || is_plain("float", part) || part.contains("..."));
    if is_word(head) && parameters.iter().copied().all(is_word) {
        return Some((name.to_owned(), kinds));
    }
    assert!(!kinds.contains(&Parameter::Comm), "the shim cannot wrap {name}, which takes a communicator");
    None
}

/// Whether `parameter` is of type `name` itself, not a pointer to it.
fn is_plain(name: &str, parameter: &str) -> bool {
    words(parameter).any(|word| word == name) && !parameter.contains(['*', '['])
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn without_attributes(declaration: &str) -> String {
    let mut pieces = declaration.split("__attribute__");
    let first = pieces.next().unwrap_or_default();
    let after_parentheses = |piece: &str| {
        let mut depth = 0;
        let end = piece.find(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ')' && depth == 0
        });
        end.map_or(String::new(), |end| piece[end + 1..].to_owned())
    };
    first.to_owned() + &pieces.map(after_parentheses).collect::<String>()
}
