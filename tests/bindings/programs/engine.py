"""Uses all of the engine from Python. The argument is the number of servers."""

import collections
import gc
import os
import signal
import sys
import threading
import time
import weakref
from typing import Any

import fatnode
import numpy as np
from expect import raises
from mpi4py import MPI

Point = collections.namedtuple("Point", "x y")
offload = fatnode.Offload(servers=int(sys.argv[1]), buffer="64 MiB")
kept: list[Any] = []
gate = threading.Event()


@offload.handler
def echo(*args: Any, **kwargs: Any) -> Any:
    return args, kwargs


@offload.handler
def look(array: np.ndarray) -> tuple[bool, bool]:
    return array.flags.writeable, array.flags.owndata


@offload.handler
def scale(
    source: np.ndarray, factor: float, *, into: np.ndarray, tally: np.ndarray
) -> None:
    into[...] = factor * source
    tally += 1


@offload.handler
def whoami() -> fatnode.Caller:
    return fatnode.caller()


@offload.handler
def divide(by: int) -> float:
    return 1 / by


@offload.handler
def keep(array: np.ndarray, in_a_cycle: bool) -> None:
    holder = [] if in_a_cycle else kept
    holder += [holder, array[1:]]


@offload.handler(deferred=True)
def gated(array: np.ndarray) -> float:
    gate.wait()
    return float(array.sum())


@offload.handler
def open_gate() -> None:
    gate.set()


@offload.collective
def total(calls: list[fatnode.Call], servers: MPI.Intracomm) -> list[tuple[int, int]]:
    found = servers.allreduce(sum(int(call.args[0].sum()) for call in calls))
    return [(call.client, found) for call in calls]


@offload.on_poll
def poll() -> bool:
    kept[:1] = ["polled"]
    return False


@offload.on_finish
def finish() -> None:
    assert kept[0] == "polled"
    sys.stdout.write("server finished\n")


def objects(client: fatnode.Client) -> None:
    plain = [
        None,
        True,
        -(2**63),
        2**64,
        -0.0,
        "é\0",
        "\ud800",
        b"\xff",
        (1, [2.0, {"a": ()}]),
    ]
    others = [
        Point(1, 2),
        np.float64(1),
        bytearray(b"x"),
        {1},
        list(range(999)),
        b"y" * 2**20,
    ]
    for sent in plain + others:
        (back,), named = client.start(echo, sent, handler=sent).result()
        assert repr(back) == repr(named["handler"]) == repr(sent) and type(
            back
        ) is type(sent)
    twice: list[Any] = [[]] * 2
    twice.append(twice)
    (back,), _ = client.start(echo, twice).result()
    assert back[0] is back[1] and back[2] is back
    raises(Exception, "lambda", lambda: client.start(echo, lambda: 0))


def arrays(client: fatnode.Client) -> None:
    cube = np.arange(60.0).reshape(3, 4, 5)
    records = np.array([(1, 2.5)], dtype=[("a", "i2"), ("b", "f8")])
    kinds = [
        cube.astype(kind)
        for kind in ("?", "u1", "i8", "f2", "c16", ">f4", "M8[s]", "U4", "O")
    ]
    shapes = [
        cube.T,
        cube[::-1, 1:3, ::2],
        cube[:0],
        np.array(7),
        np.broadcast_to(1, (2, 3)),
    ]
    for sent in [*kinds, *shapes, records, np.ma.masked_less(cube, 9)]:
        for way in (
            sent,
            *(
                [fatnode.borrow(sent)]
                if type(sent) is np.ndarray and sent.dtype != "O"
                else []
            ),
        ):
            (back,), _ = client.start(echo, way).result()
            assert (type(back), back.dtype, back.shape) == (
                type(sent),
                sent.dtype,
                sent.shape,
            )
            assert back.tolist() == sent.tolist()

    into, tally = np.empty((5, 4, 3), order="F"), np.array([41])
    client.start(
        scale, cube.T, 2, into=fatnode.fill(into), tally=fatnode.update(tally)
    ).result()
    assert (into == 2 * cube.T).all() and tally == 42
    raises(
        fatnode.UsageError,
        "contiguous",
        lambda: client.start(look, fatnode.fill(cube[:, 1])),
    )
    raises(TypeError, "NumPy array", lambda: client.start(look, fatnode.borrow([1])))


def buffers(client: fatnode.Client) -> None:
    assert client.reserve((100, 10), "f4", count=2) == 2
    buffer = client.buffer((100, 10), "f4", order="F")
    buffer[...] = 1
    assert client.start(look, buffer).result() == (False, False)
    fatnode.freeze(buffer)
    assert client.start(echo, buffer[:, 3:]).result()[0][0].shape == (100, 7)
    raises(fatnode.PoolFullError, "raise --buffer", lambda: client.buffer(2**40))
    raises(fatnode.UsageError, "Python objects", lambda: client.buffer(1, object))

    client.start(keep, buffer, True).result()
    raises(
        fatnode.HandlerError,
        "keep a `.copy()`",
        client.start(keep, buffer, False).result,
    )


def errors(client: fatnode.Client) -> None:
    request = client.start(divide, 0)
    error = raises(
        fatnode.HandlerError, "handler `divide` failed on server rank", request.result
    )
    assert error.handler == "divide" and "return 1 / by" in error.traceback
    assert "ZeroDivisionError" in str(request.exception())
    assert client.start(divide, 4).exception() is None
    for server in range(client.servers):
        assert client.start(whoami.to(server)).result() == (MPI.COMM_WORLD.rank, server)
    raises(fatnode.UsageError, "server", lambda: client.start(whoami.to(99)))
    raises(fatnode.UsageError, "no handler", fatnode.caller)
    raises(fatnode.UsageError, "before `split`", lambda: offload.handler(print))


def waiting(client: fatnode.Client) -> None:
    lent = np.ones(1000)
    is_alive = weakref.ref(lent)
    client.start(gated, fatnode.borrow(lent))
    del lent
    shared = client.buffer(5)
    behind_its_back = shared[:]
    shared[:] = 1
    slow, quick = client.start(gated, fatnode.freeze(shared)), client.start(divide, 2)
    assert (
        fatnode.wait_any([slow, quick]) == 1
        and not slow.done()
        and is_alive() is not None
    )
    raises(TimeoutError, "not completed", lambda: slow.result(timeout=0.01))

    # The other thread runs only if waiting lets go of the GIL, and its Ctrl-C must get through.
    sys.setswitchinterval(3600)
    waiting = threading.Event()
    threading.Thread(
        target=lambda: (waiting.wait(), signal.raise_signal(signal.SIGINT))
    ).start()
    raises(KeyboardInterrupt, "", lambda: (waiting.set(), slow.result()))
    sys.setswitchinterval(0.005)

    # A server on this node sees the very memory, not a copy.
    if os.environ["FATNODE_SHARED_MEMORY"] == "yes":
        behind_its_back[:] = 2
    client.start(open_gate)
    assert sorted(
        request.result() for request in fatnode.as_completed([slow, quick])
    ) == [0.5, shared.sum()]
    client.start(divide, 1).result()
    gc.collect()
    assert is_alive() is None


def progress() -> None:
    with fatnode.Progress() as engine, engine.moving():
        while engine.stats().polls == 0:
            time.sleep(0.001)
    raises(fatnode.UsageError, "closed", engine.stats)
    overlap = fatnode.measure_overlap(
        MPI.COMM_SELF, int, lambda: time.sleep(0.002), int, repeats=1
    )
    assert overlap.compute_s >= 0.002 and overlap.fatnode_percent is not None


signal.signal(signal.SIGINT, signal.default_int_handler)
raises(fatnode.UsageError, "MPI_COMM_NULL", lambda: offload.split(MPI.COMM_NULL))
if client := offload.split(MPI.COMM_WORLD):
    with client:
        for check in objects, arrays, buffers, errors:
            check(client)
        if client.comm.rank == 0:
            waiting(client)
        rank, size = client.comm.rank, client.comm.size
        assert client.start(total, np.full(3, rank)).result() == (
            rank,
            3 * sum(range(size)),
        )
        assert client.stats().bytes_received == 61 * 8
        progress()
    raises(fatnode.UsageError, "has finished", lambda: client.start(echo))
    sys.stdout.write("client finished\n")
