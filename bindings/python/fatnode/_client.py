"""A compute rank."""

from __future__ import annotations

import contextlib
import math
import sys
import traceback
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np
from mpi4py import MPI
from numpy.typing import DTypeLike, NDArray

from . import _mpi, _native
from ._arrays import Order, freeze, view
from ._errors import UsageError
from ._native import Request

R = TypeVar("R")
Shape = int | Sequence[int]

RESUBMIT = 75
"""The exit status of a program that has stopped at a checkpoint."""


class Stats(NamedTuple):
    """What a client has handed over, and the seconds that it stood still, by cause."""

    calls: int
    bytes_sent: int
    bytes_received: int
    server_busy_s: float
    hand_off_s: float
    fresh_memory_s: float
    pool_full_s: float
    queue_full_s: float
    wait_s: float
    drain_s: float


class Client(_native.Client):
    """A compute rank. It and its requests stay on the thread that called `split`.

    As a context manager it finishes at the end of the block. An exception that leaves
    the block ends the job, because the other ranks would wait for this one for ever.
    """

    def __init__(self, _: _native.Client, comm: MPI.Intracomm) -> None:
        self.comm = comm
        """The compute ranks. Use it in place of the communicator that was split."""
        self._is_finished = False
        this = weakref.ref(self)
        _mpi.before_finalize(lambda: _wind_down(this()))

    def buffer(
        self, shape: Shape, dtype: DTypeLike = float, order: Order = "C"
    ) -> NDArray[Any]:
        """An array of arbitrary values that the servers can see. See `freeze`."""
        lengths, size = _measure(shape, dtype)
        return view(self._memory(size), lengths, dtype, order)

    def reserve(self, shape: Shape, dtype: DTypeLike = float, count: int = 1) -> int:
        """Faults in memory for `count` such buffers or copies. Returns how many had room."""
        return self._reserve(_measure(shape, dtype)[1], count)

    def stats(self) -> Stats:
        """The statistics so far."""
        return Stats(*self._stats())

    def finish(self) -> Stats:
        """Waits for all calls and lets the servers go.

        If a call has failed and nobody asked for its result, this fails, and so does the job.
        """
        self._is_finished = True
        return Stats(*self._finish())

    def abort(self, message: str) -> NoReturn:
        """Gives the calls in flight up to five seconds, prints `message`, and ends the job."""
        for stream in sys.stdout, sys.stderr:
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()
        self._abort(message.encode(errors="backslashreplace").decode())

    def __enter__(self) -> Client:  # noqa: PYI034
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        in_order = isinstance(error, SystemExit) and error.code in (None, 0, RESUBMIT)
        if error is not None and not in_order:
            self.abort("".join(traceback.format_exception(error)).rstrip())
        if not self._is_finished:
            self.finish()

    def _packed(self, array: NDArray[Any], order: Order = "C") -> NDArray[Any]:
        buffer = self.buffer(array.shape, array.dtype, order)
        buffer[...] = array
        return freeze(buffer)


def as_completed(requests: Iterable[Request[R]]) -> Iterator[Request[R]]:
    """Yields each of the requests as it completes."""
    waiting = list(requests)
    while (position := _native.wait_any(waiting)) is not None:
        yield waiting.pop(position)


def _measure(shape: Shape, dtype: DTypeLike) -> tuple[list[int], int]:
    lengths = [int(length) for length in np.broadcast_shapes(shape)]
    if np.dtype(dtype).hasobject:
        raise UsageError("a buffer cannot hold Python objects")
    return lengths, math.prod(lengths) * np.dtype(dtype).itemsize


def _wind_down(client: Client | None) -> None:
    if client and not client._is_finished and hasattr(sys, "last_value"):
        client.abort("the program has ended with an exception")
    _native.wind_down()
