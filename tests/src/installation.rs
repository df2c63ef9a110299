//! fatnode as users have it installed, and programs that are built against that.

use std::path::{Path, PathBuf};

use crate::{Job, is_mpich, mpi_tool, program};

/// The interpreter that Debian's NumPy and mpi4py are for.
pub const PYTHON: &str = "/usr/bin/python3";

/// Everything that `make install` provides, from the build that the caller belongs to.
pub struct Installation {
    /// Where it is.
    pub prefix: PathBuf,
}

impl Installation {
    /// Installs into `prefix`, in place of whatever is there. It builds no crate.
    pub fn new(prefix: PathBuf) -> Self {
        let _ = std::fs::remove_dir_all(&prefix);
        let command = program("fatnode");
        Job::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../packaging/install"))
            .args([command.parent().expect("it is in a directory"), &prefix])
            .words("c fortran python hdf5")
            .env("MPICC", mpi_tool("mpicc"))
            .limit_s(300)
            .run()
            .succeeded();
        Self { prefix }
    }

    /// Runs `script` in a shell that finds the installed files, with `arguments` as `$1` and so on.
    pub fn shell(&self, script: &str, arguments: &[&Path]) -> Job {
        let job = Job::new("bash").args(["-euc", script, "bash"]).args(arguments).limit_s(300);
        job.env("PKG_CONFIG_PATH", self.prefix.join("lib/pkgconfig")).env("CMAKE_PREFIX_PATH", &self.prefix)
    }

    /// Builds a C, C++ or Fortran program through pkg-config, as `PREFIX/NAME`.
    pub fn compile(&self, source: &Path, name: &str, options: &str) -> PathBuf {
        let (wrapper, package) = match source.extension().and_then(|extension| extension.to_str()) {
            Some("c") => ("mpicc", "fatnode"),
            Some("cpp") => ("mpicxx", "fatnode"),
            _ => ("mpif90", "fatnode-fortran"),
        };
        let (executable, wrapper) = (self.prefix.join(name), mpi_tool(wrapper));
        // `eval` undoes pkg-config's quoting, as make would. Modules go to a directory of their own.
        let script = format!(
            r#"cd "$(mktemp -d "$2.XXX")"; eval {wrapper} '"$1" -o "$2"' {options} "$(pkg-config --cflags --libs {package})""#
        );
        self.shell(&script, &[source, &executable]).run().succeeded();
        executable
    }

    /// Lets the Python processes of `job` find the package, and an mpi4py for this build's MPI.
    pub fn with_python(&self, job: Job) -> Job {
        let mut path = self.prefix.join("lib/fatnode/python").into_os_string();
        if !is_mpich() {
            return job.env("PYTHONPATH", path);
        }
        let mpi4py = mpi4py_for_mpich();
        path.extend([":".as_ref(), mpi4py.as_os_str()]);
        // The library finds its own companions beside the name by which it is loaded.
        let library = mpi4py.join("libmpi.so.12").canonicalize().expect("the link leads to MPI");
        let mut libraries = std::env::join_paths([library.parent().expect("it is in a directory"), mpi4py]).unwrap();
        libraries.extend(std::env::var_os("LD_LIBRARY_PATH").into_iter().flat_map(|inherited| [":".into(), inherited]));
        job.env("PYTHONPATH", path).env("LD_LIBRARY_PATH", libraries).env("MPI4PY_MPIABI", "mpich")
    }
}

/// Debian's mpi4py is for Open MPI only. The wheel suits MPICH too, under the name that others give its library.
fn mpi4py_for_mpich() -> &'static Path {
    static DIRECTORY: std::sync::LazyLock<PathBuf> = std::sync::LazyLock::new(|| {
        let directory = program("fatnode").with_file_name("mpi4py");
        let script = r#"[ -e "$1/libmpi.so.12" ] || {
            "$2" -m pip install --quiet --upgrade --only-binary :all: --target "$1" mpi4py==4.1.2 &&
            ln -s "$(ldd "$3" | grep -Eo '/\S*/libmpi(ch)?\.so\.12')" "$1/libmpi.so.12"; }"#;
        Job::new("bash")
            .args(["-c", script, "bash"])
            .arg(&directory)
            .arg(PYTHON)
            .arg(program("fatnode"))
            .limit_s(300)
            .run()
            .succeeded();
        directory
    });
    &DIRECTORY
}
