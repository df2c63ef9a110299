"""Spack's recipe for fatnode. docs/install.md says how to use it."""

import os

from spack.package import (
    Prefix,
    Spec,
    depends_on,
    license,
    variant,
    version,
)
from spack.util.environment import EnvironmentModifications
from spack_repo.builtin.build_systems.makefile import MakefilePackage


class Fatnode(MakefilePackage):
    """Puts the spare cores of many-core nodes to work for MPI programs."""

    # The archive from `make dist`, in the current directory or in a mirror.
    url = f"file://{os.getcwd()}/fatnode-0.1.0.tar.gz"
    manual_download = True

    license("MIT OR Apache-2.0")

    version("0.1.0")

    variant("fortran", default=True, description="Install the Fortran modules")
    variant("python", default=False, description="Install the Python package")
    variant(
        "hdf5", default=True, description="Read HDF5 files; writing needs no library"
    )

    depends_on("c", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("rust@1.89:", type="build")
    depends_on("llvm+clang", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("mpi")
    depends_on("hwloc@2.8:")
    depends_on("hdf5", when="+hdf5")
    depends_on("python@3.10:", type=("build", "run"), when="+python")
    depends_on("py-mpi4py@3.1:", type="run", when="+python")
    depends_on("py-numpy@1.22:", type="run", when="+python")

    def setup_build_environment(self, env: EnvironmentModifications) -> None:
        env.set("LIBCLANG_PATH", self.spec["llvm"].prefix.lib)
        env.set("CARGO_HOME", os.path.join(self.stage.path, "cargo"))
        if self.spec.satisfies("+hdf5"):
            env.set("HDF5_DIR", self.spec["hdf5"].prefix)

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        if self.spec.satisfies("+python"):
            env.prepend_path("PYTHONPATH", self.prefix.lib.fatnode.python)

    def build(self, spec: Spec, prefix: Prefix) -> None:
        """`make install` builds exactly the parts that it installs."""

    @property
    def install_targets(self) -> list[str]:
        options = ("fortran", "python", "hdf5")
        parts = ["c", *(part for part in options if self.spec.satisfies(f"+{part}"))]
        return [
            "install",
            # Spack has provided the packages, so none may be taken from the system.
            "NEED=true",
            f"PREFIX={self.prefix}",
            f"MPICC={self.spec['mpi'].mpicc}",
            f"WITH={' '.join(parts)}",
        ]
