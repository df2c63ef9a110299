"""Background progress, and the measurement of what it gains."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from typing import NamedTuple

from mpi4py import MPI

from . import _mpi, _native
from ._errors import UsageError


class ProgressStats(NamedTuple):
    """The engine's calls into MPI, and its processor time."""

    polls: int
    cpu_s: float


class Overlap(NamedTuple):
    """How far a computation hides a communication. Times are medians, on the slowest rank."""

    compute_s: float
    network_s: float
    off_percent: float
    fatnode_percent: float | None
    """None below MPI.THREAD_MULTIPLE."""


class Progress:
    """A thread that keeps non-blocking MPI moving inside `with progress.moving():`.

    It needs MPI.THREAD_MULTIPLE, which is mpi4py's default, or `fatnode run --progress`.
    """

    def __init__(self) -> None:
        self._engine: _native.Progress | None = _native.Progress()
        _mpi.before_finalize(self.close)

    def moving(self) -> AbstractContextManager[object]:
        """Enter it after starting a transfer, and leave it before waiting."""
        return closing(self._running().moving())

    def stats(self) -> ProgressStats:
        """The statistics so far."""
        return ProgressStats(*self._running().stats())

    def close(self) -> None:
        """Ends the thread."""
        self._engine = None

    def __enter__(self) -> Progress:  # noqa: PYI034
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _running(self) -> _native.Progress:
        if self._engine is None:
            raise UsageError("the progress engine is closed")
        return self._engine


def measure_overlap(
    comm: MPI.Comm,
    start: Callable[[], object],
    compute: Callable[[], object],
    wait: Callable[[], object],
    repeats: int = 9,
) -> Overlap:
    """Measures how far `compute` hides the transfers between `start` and `wait`. Collective."""
    handle = _mpi.handle_of(comm)
    return Overlap(*_native.measure_overlap(handle, repeats, start, compute, wait))
