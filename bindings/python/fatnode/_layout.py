"""Which part of a global array one rank holds."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _native
from ._arrays import Order
from ._errors import UsageError

Axes = Sequence[int]


class Layout(_native.Layout):
    """A global array of `shape`, and this rank's part of it. Indices count from 0.

    The part is one of these, and by default all of the array:

    - `start` and `count`: a block.
    - `blocks`: any number of `(start, count)`, one after the other in memory.
    - `indices`: the global index of each local one along `axis`, or -1 for a ghost.

    `ghosts` are the layers around each block that do not belong to it: one number,
    or for each axis a number or `(before, after)`.
    """

    def __new__(  # noqa: PYI034
        cls,
        shape: Axes,
        start: Axes | None = None,
        count: Axes | None = None,
        *,
        blocks: Sequence[tuple[Axes, Axes]] | None = None,
        indices: ArrayLike | None = None,
        axis: int = 0,
        ghosts: int | Sequence[int | tuple[int, int]] = 0,
        order: Order = "C",
    ) -> Layout:
        is_block = start is not None or count is not None
        if is_block + (blocks is not None) + (indices is not None) > 1:
            raise UsageError("a layout has `start` and `count`, `blocks` or `indices`")
        if blocks is None:
            start = [0] * len(shape) if start is None else start
            blocks = [(start, shape if count is None else count)]
        listed = None if indices is None else (axis, np.asarray(indices).tolist())
        sides = ghosts if np.iterable(ghosts) else [ghosts] * len(shape)
        pairs = [np.broadcast_to(layers, 2).tolist() for layers in sides]
        return super().__new__(cls, shape, blocks, listed, pairs, is_fortran(order))


def is_fortran(order: Order) -> bool:
    if order.upper() not in ("C", "F"):
        raise UsageError(f"`order` is 'C' or 'F', not {order!r}")
    return order.upper() == "F"


def element(dtype: DTypeLike) -> tuple[str, int]:
    """The type as the compiled part takes it."""
    return np.dtype(dtype).kind, np.dtype(dtype).itemsize
