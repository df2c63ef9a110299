"""Sharing one MPI with mpi4py, and ending while the interpreter can still run handlers."""

from __future__ import annotations

import atexit
from collections.abc import Callable

from mpi4py import MPI

from . import _native
from ._errors import UsageError

_REMEDY = "install fatnode and mpi4py with the same MPICC"

if ("Open MPI" in MPI.Get_library_version()) != (_native.MPI_FAMILY == "Open MPI"):
    raise ImportError(
        f"fatnode is built for {_native.MPI_FAMILY}, but mpi4py uses {MPI.get_vendor()[0]}: {_REMEDY}"
    )


def handle_of(comm: MPI.Comm) -> int:
    """The communicator as the compiled part takes it."""
    if not isinstance(comm, MPI.Comm):
        raise TypeError(f"expected a communicator of mpi4py, not {comm!r}")
    if not MPI.Is_initialized() or MPI.Is_finalized():
        raise UsageError("MPI is not running: initialise it first")
    if not _native.mpi_is_running():
        raise UsageError(f"fatnode and mpi4py have each loaded an MPI: {_REMEDY}")
    return comm.py2f()


def communicator(handle: int) -> MPI.Intracomm:
    """Undoes `handle_of`."""
    return MPI.Intracomm(MPI.Comm.f2py(handle))


def before_finalize(task: Callable[[], None]) -> None:
    """Runs `task` at exit, or in an earlier `MPI.Finalize`, ahead of the tasks added so far."""

    def exiting() -> None:
        # mpi4py finalises MPI only when the interpreter is gone.
        if not MPI.Is_finalized():
            MPI.COMM_SELF.Delete_attr(key)

    key = MPI.Comm.Create_keyval(delete_fn=lambda *_: task())
    MPI.COMM_SELF.Set_attr(key, True)
    atexit.register(exiting)
