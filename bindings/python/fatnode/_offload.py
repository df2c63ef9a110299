"""Registering handlers, and splitting a communicator into clients and servers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeVar, overload

from mpi4py import MPI
from numpy.typing import ArrayLike

from . import _mpi, _native
from ._client import Client
from ._errors import UsageError
from ._native import Handler
from ._output import Transform

P = ParamSpec("P")
R = TypeVar("R")
Hook = TypeVar("Hook", bound=Callable[[], object])


class Caller(NamedTuple):
    """Whose call a handler is running."""

    client: int
    """The caller's rank in the communicator that was split."""
    server: int
    """The number of this server."""


class Call(NamedTuple):
    """One client's part of a collective call."""

    client: int
    server: int
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def caller() -> Caller:
    """Whose call the handler on this thread is running."""
    found = _native.running_call()
    if found is None:
        raise UsageError("no handler is running on this thread")
    return Caller(*found)


class Offload:
    """Collects handlers and services. All ranks register the same, in the same order.

    At most one of the four ways to choose servers may be given. With none, each client
    gets a server thread. The launch overrides that choice, and `buffer`.
    `checkpoints` adds that service, after which SIGUSR1 asks the program to stop.
    """

    def __init__(
        self,
        *,
        servers_per_node: int | None = None,
        servers: int | None = None,
        server_nodes: int | None = None,
        is_server: bool | None = None,
        buffer: int | str | None = None,
        checkpoints: bool = False,
    ) -> None:
        self._builder = _native.Builder(
            servers_per_node, servers, server_nodes, is_server, buffer, checkpoints
        )

    @overload
    def handler(self, function: Callable[P, R], /) -> Handler[P, R]: ...
    @overload
    def handler(
        self, /, *, deferred: bool = False
    ) -> Callable[[Callable[P, R]], Handler[P, R]]: ...
    def handler(self, function: Any = None, /, *, deferred: bool = False) -> Any:
        """Registers a function. If `deferred`, it runs on the server's worker thread."""
        if function is None:
            return lambda function: self.handler(function, deferred=deferred)  # type: ignore[call-overload]
        builder = self._builder
        register = builder.register_deferred if deferred else builder.register
        return register(_name_of(function), function)

    def collective(
        self, function: Callable[[list[Call], MPI.Intracomm], Sequence[R] | None]
    ) -> Handler[..., R]:
        """Registers a function that every client calls, and that runs once on each server.

        It gets the calls of that server's clients and a communicator of all servers,
        and returns a reply for each call, or None.
        """

        def run(parts: list[Any], servers: int) -> Sequence[R | None]:
            calls = [Call(c, s, args, kwargs or {}) for c, s, (args, kwargs) in parts]
            replies = function(calls, _mpi.communicator(servers))
            if replies is not None and len(replies) != len(parts):
                raise UsageError(f"{len(replies)} replies to {len(parts)} calls")
            return [None] * len(parts) if replies is None else replies

        return self._builder.register_collective(_name_of(function), run)

    def transform(self, function: Callable[..., ArrayLike]) -> Transform:
        """Registers a function for `Output.declare`, from the array written to that stored."""
        return Transform(self._builder, function)

    def on_poll(self, hook: Hook) -> Hook:
        """Has servers call `hook` between calls: often while it returns true."""
        self._builder.on_poll(hook)
        return hook

    def on_finish(self, hook: Hook) -> Hook:
        """Has each server call `hook` once, when all clients have finished."""
        self._builder.on_finish(hook)
        return hook

    def split(self, comm: MPI.Comm) -> Client | None:
        """Splits `comm`; all its ranks must call this.

        Servers serve in here, and return None when every client has finished.
        """
        found = self._builder.split(_mpi.handle_of(comm))
        return found and Client(found[0], _mpi.communicator(found[1]))


def _name_of(function: object) -> str:
    if not callable(function):
        raise TypeError(f"a handler must be callable, and {function!r} is not")
    return getattr(function, "__name__", type(function).__name__)
