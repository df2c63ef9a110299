"""Reading stored arrays into any decomposition."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._arrays import Order, view
from ._errors import UsageError
from ._layout import Layout, element, is_fortran
from ._output import Format, Path, is_npy


class Source:
    """A NumPy file, or the variable `name` in an HDF5 file or in NumPy output.

    `step` is a step's number in fatnode's files, and `record` a position in time, from 0.
    """

    def __init__(
        self,
        client: _native.Client,
        path: Path,
        name: str | None = None,
        *,
        step: int | None = None,
        record: int | None = None,
        format: Format = "hdf5",
    ) -> None:
        self._client, self._place = client, (path, name, step, record, is_npy(format))

    def inspect(self, order: Order = "C") -> tuple[np.dtype[Any], tuple[int, ...]]:
        """Its dtype and shape, with the axes as a program that uses `order` sees them."""
        dtype, shape = _native.inspect(self._client, self._place, is_fortran(order))
        return np.dtype(dtype), tuple(shape)

    def prefetch(self, dtype: DTypeLike, layout: Layout) -> Prefetched:
        """Has a server fetch this rank's part while the rank computes."""
        native = _native.Prefetched(self._client, self._place, element(dtype), layout)
        return Prefetched(native, np.dtype(dtype).newbyteorder("="), layout)


class Prefetched:
    """A rank's part of a stored array, on its way."""

    def __init__(
        self, native: _native.Prefetched, dtype: np.dtype[Any], layout: Layout
    ) -> None:
        self._native, self._dtype, self._layout = native, dtype, layout

    def done(self) -> bool:
        """Whether it has arrived."""
        return self._native.done()

    def read(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Waits for it, and returns it without a copy and with ghosts of 0.

        With `out` it is copied there, and the ghosts stay as they are.
        """
        shape, order = self._layout.local_shape, self._layout.order
        if out is None:
            return view(self._native.read(), shape, self._dtype, order)
        if (out.dtype, out.shape) != (self._dtype, shape):
            raise UsageError(f"`out` must be {self._dtype} of shape {shape}")
        whole = np.require(out, requirements=[order, "A"])
        self._native.read_into(whole)
        if whole is not out:
            out[...] = whole
        return out
