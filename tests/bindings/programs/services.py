"""Uses all of the output and checkpoint services from Python, with two clients."""

import pathlib

import fatnode
import numpy as np
from expect import raises
from fatnode import Layout, UsageError
from mpi4py import MPI

offload = fatnode.Offload(checkpoints=True)


@offload.transform
def sum_and_scale(raw: np.ndarray, factor: float) -> float:
    return factor * raw.sum()


def write_hdf5(client: fatnode.Client, rank: int) -> None:
    attrs = {"title": "two clients", "range": [0.5, 2.5]}
    time = {"time_units": "days since 2000-01-01", "calendar": "noleap"}
    raw = np.array([1, 2, 3], "i4")
    with fatnode.Output(
        client, pathlib.Path("a.h5"), compression=1, attrs=attrs, **time
    ) as output:
        raises(
            fatnode.HandlerError,
            "overlap",
            lambda: output.declare("twice", int, Layout([3])),
        )
        raises(UsageError, "dtype b1", lambda: output.declare("odd", bool))
        x = output.declare(
            "x", "i4", Layout([3]), dimensions=["x"], replicated=True, constant=True
        )
        rows = Layout((4, 3), (2 * rank, 0), (2, 3), ghosts=[(0, 1), (1, 0)])
        grid = output.declare(
            "grid",
            float,
            rows,
            dimensions=("y", "x"),
            attrs={"units": "K"},
            single_precision=True,
        )
        mesh = output.declare(
            "mesh", "i4", Layout([5], indices=np.array([3 + rank, -1, rank])), fill=-7
        )
        blocks = output.declare(
            "blocks", "i2", Layout([4], blocks=[([rank], [1]), ([rank + 2], [1])])
        )
        energy = output.declare("energy", float, combine="sum")
        one_each = Layout([2], [rank], [1])
        scaled = output.declare(
            "scaled",
            float,
            one_each,
            transform=sum_and_scale,
            source=raw,
            args=[rank + 1],
        )

        values = client.buffer(rows.local_shape)
        values[...] = 6 * rank + 3 * np.arange(3)[:, None] + np.arange(-1, 3)
        raises(
            UsageError,
            "shape [3, 4] with its ghosts, not [4, 3]",
            lambda: grid.write(1, values.T),
        )
        raises(
            UsageError,
            "takes float64, not int64",
            lambda: grid.write(1, values.astype("i8")),
        )
        raises(UsageError, "does not fit", lambda: blocks.write(1, [70000, 0]))
        x.write_constant([10, 20, 30])
        output.set_time(1, 0.25)
        grid.write(1, fatnode.freeze(values))
        mesh.write(1, fatnode.borrow(np.array([10 * rank, 99, 10 * rank + 1], "i4")))
        blocks.write(1, [10 * rank, 10 * rank + 1])
        energy.write(1, rank + 1)
        scaled.write(1, raw)
        output.wait(1)
        assert output.durable() == 1
        output.start_file("b.h5")
        grid.write(2, np.asfortranarray(values))
        output.end_step()
        output.flush()
    raises(UsageError, "closed", lambda: energy.write(3, 0))
    raises(fatnode.HandlerError, "a.h5", lambda: fatnode.Output(client, "a.h5"))


def write_and_read(client: fatnode.Client, rank: int) -> None:
    with fatnode.Output(client, "npy", format="npy") as output:
        particles = output.declare("particles", int, Layout([2]), items=True)
        raises(
            UsageError,
            "an item has the shape [2], not [3]",
            lambda: particles.write(7, np.ones((2, 3), int)),
        )
        particles.write(7, np.array([[1, 2], [3, 4]])[: rank + 1])
    assert fatnode.Source(
        client, "npy", "particles", step=7, format="npy"
    ).inspect() == (int, (3, 2))

    source, column = (
        fatnode.Source(client, "b.h5", "grid", step=2),
        Layout((4, 3), (0, rank), (4, 1)),
    )
    expected = 3 * np.arange(4)[:, None] + rank
    assert (source.prefetch("f4", column).read() == expected).all()
    table, prefetched = np.zeros((4, 3), "f4"), source.prefetch("f4", column)
    while not prefetched.done():
        pass
    prefetched.read(out=table[:, 1:2])
    assert (table[:, 1:2] == expected).all() and not table[:, ::2].any()


def checkpoints(client: fatnode.Client, rank: int) -> None:
    raises(
        UsageError,
        "soon",
        lambda: fatnode.Checkpoints(client, "saves", interval="soon"),
    )
    own, alike, file = (
        np.arange(6).reshape(2, 3) + rank,
        np.array(True),
        pathlib.Path(f"f{rank}"),
    )
    regions = {
        "own": own.T,
        "alike": fatnode.Region(alike, replicated=True),
        "file": file,
    }
    with fatnode.Checkpoints(
        client, "saves", differential=2, compress=True, interval="1h", mtbf=1e6
    ) as saves:
        assert saves.restore(regions) is None and saves.saved() is None
        assert not (saves.due() or saves.should_stop() or saves.was_used())
        file.write_text(file.name)
        saves.add(
            3, {"alike": regions["alike"], "lent": fatnode.borrow(np.full(9, 0.5))}
        )
        saves.save(3, {"own": own.T, "file": file})
        saves.reclaim()
        own[...], alike[...] = 0, False
        file.unlink()
        saves.wait()
        saves.flush()
        saved = saves.saved()
        assert saved.step == 3 and saved.regions["lent"] == (float, 9, None)
        lent = np.empty(saved.regions["lent"].size)
        assert saves.restore({**regions, "lent": lent}) == 3
        assert (own.ravel() == np.arange(6) + rank).all() and (lent == 0.5).all()
        assert alike and file.read_text() == file.name


if client := offload.split(MPI.COMM_WORLD):
    with client:
        for check in write_hdf5, write_and_read, checkpoints:
            check(client, client.comm.rank)
