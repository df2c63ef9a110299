"""Checkpoints that outlive processes and nodes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._layout import Layout
from ._output import Path

Time = float | str
"""Seconds, or text such as "30min"."""


class Region(NamedTuple):
    """An array or a file that is more than this rank's own.

    With a `layout` it is part of a global array, and if `replicated` all ranks have the
    same. Either restores onto any number of ranks.
    """

    data: NDArray[Any] | Path
    layout: Layout | None = None
    replicated: bool = False


Regions = Mapping[str, NDArray[Any] | Path | Region]


class SavedRegion(NamedTuple):
    """One region of a checkpoint. For a global array, the size is that of the whole."""

    dtype: np.dtype[Any]
    size: int
    shape: tuple[int, ...] | None


class Saved(NamedTuple):
    """What a restore would bring to this rank."""

    step: int
    ranks: int
    regions: dict[str, SavedRegion]


class Checkpoints:
    """A directory that all nodes share. The launch overrides the other choices.

    All clients make the same calls in the same order, apart from `add`, `reclaim` and `wait`.
    """

    def __init__(
        self,
        client: _native.Client,
        directory: Path,
        *,
        local_dir: Path | None = None,
        failure_domain: str | None = None,
        redundancy: str | None = None,
        restore_from: Path | None = None,
        global_every: int | None = None,
        keep_every: int | None = None,
        differential: int = 0,
        compress: bool = False,
        interval: Time | None = None,
        mtbf: Time | None = None,
        time_limit: Time | None = None,
    ) -> None:
        times = {"interval": interval, "mtbf": mtbf, "time_limit": time_limit}
        choices = {
            "local_dir": local_dir,
            "failure_domain": failure_domain,
            "redundancy": redundancy,
            "restore_from": restore_from and os.fspath(restore_from),
            "global_every": global_every,
            "keep_every": keep_every,
            "differential": differential,
            "compress": compress,
            **{
                name: None if time is None else str(time)
                for name, time in times.items()
            },
        }
        self._native = _native.Checkpoints(client, directory, choices)

    def saved(self) -> Saved | None:
        """What `restore` would bring, so that the program can size its arrays first."""
        if (found := self._native.saved()) is None:
            return None
        regions = {
            name: SavedRegion(
                np.dtype(dtype),
                size // np.dtype(dtype).itemsize,
                None if shape is None else tuple(shape),
            )
            for name, dtype, size, shape in found[2]
        }
        return Saved(found[0], found[1], regions)

    def restore(self, regions: Regions) -> int | None:
        """Fills the regions from the newest checkpoint that is whole, and returns its step.

        None means that there has never been one, and that the regions are as they were.
        """
        wanted, stand_ins = [], []
        for name, array, file, layout, replicated in _named(regions):
            order = layout.order if layout else "C"
            if isinstance(array, np.ndarray) and not (
                array.flags.aligned and array.flags[order]
            ):
                whole = array.copy(order)
                stand_ins.append((array, whole))
                array = whole
            wanted.append((name, array, file, layout, replicated))
        step = self._native.restore(wanted)
        for array, whole in stand_ins:
            array[...] = whole
        return step

    def save(self, step: int, regions: Regions) -> None:
        """Saves these regions, and those that have been added, as the state after `step`.

        Arrays are copied, frozen or borrowed. It returns once they are handed over.
        """
        self._native.save(step, _named(regions), True)

    def add(self, step: int, regions: Regions) -> None:
        """Hands over some regions of the checkpoint that `save` will complete."""
        self._native.save(step, _named(regions), False)

    def reclaim(self, name: str | None = None) -> None:
        """Waits until the program may change the borrowed region `name`, or all of them."""
        self._native.reclaim(name)

    def due(self) -> bool:
        """Whether it is time for a checkpoint. All ranks get the same answer."""
        return self._native.due()

    def should_stop(self) -> bool:
        """Whether to save and end now, after SIGUSR1 or because time is running out."""
        return self._native.should_stop()

    def was_used(self) -> bool:
        """Whether an earlier job has opened the directory, even if it saved nothing."""
        return self._native.was_used()

    def wait(self) -> None:
        """Waits until all saves count."""
        self._native.wait()

    def flush(self) -> None:
        """Like `wait`, and until the newest is in the shared directory."""
        self._native.flush()

    def close(self) -> None:
        """Flushes, and leaves the directory to others."""
        self._native.close()

    def __enter__(self) -> Checkpoints:  # noqa: PYI034
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        # After an exception on this rank alone, the others would not join in.
        if error is None:
            self.close()


def _named(regions: Regions) -> list[_native._Named]:
    found: list[_native._Named] = []
    for name, given in regions.items():
        data, layout, replicated = (
            given if isinstance(given, Region) else (given, None, False)
        )
        # Asking `PathLike` takes longer than copying a small array.
        if isinstance(data, np.ndarray) or not isinstance(data, (str, os.PathLike)):
            found.append((name, data, None, layout, replicated))
        else:
            found.append((name, None, data, layout, replicated))
    return found
