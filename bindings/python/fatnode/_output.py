"""Files that all clients write together."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _native
from ._arrays import view
from ._errors import UsageError
from ._layout import Layout, element

Path = str | os.PathLike[str]
Format = Literal["hdf5", "npy"]
Attributes = Mapping[str, ArrayLike]


class Transform:
    """A function that the servers pass a variable through. See `Offload.transform`."""

    def __init__(
        self, builder: _native.Builder, function: Callable[..., ArrayLike]
    ) -> None:
        def run(given: Any, source: _native.Memory, result: _native.Memory) -> None:
            dtype, shape, stored, stored_shape, order, args = given
            made = function(view(source, shape, dtype, order), *args)
            np.copyto(view(result, stored_shape, stored, order), made)

        self._native = builder.transform(run)


class Variable:
    """A variable of one `Output`."""

    def __init__(
        self, output: _native.Output, native: _native.Variable, dtype: DTypeLike
    ) -> None:
        self._output, self._native, self._dtype = output, native, dtype

    def write(self, step: int, data: ArrayLike) -> None:
        """Hands over this rank's part, with its ghosts: copied, frozen or borrowed.

        The step goes to the servers once it has all variables.
        """
        array = data if type(data) is np.ndarray else self._array(data)
        self._output.write(self._native, step, array)

    def write_constant(self, data: ArrayLike) -> None:
        """Copies a constant variable, which then goes into this file and each later one."""
        self._output.write(self._native, None, self._array(data))

    def _array(self, data: ArrayLike) -> Any:
        if type(data) in (np.ndarray, _native.Lent):
            return data
        if np.ma.is_masked(data):
            raise UsageError(
                "a masked array would lose its mask: write `.filled(value)`"
            )
        return (
            np.asarray(data)
            if isinstance(data, np.ndarray)
            else _convert(data, self._dtype)
        )


class Output:
    """An HDF5 file that is also valid NetCDF-4, or a directory of NumPy files.

    All clients make the same calls in the same order, apart from `wait` and `durable`.
    Files that exist are refused, unless they are to be `replace`d, or to `resume` at a step.
    """

    def __init__(
        self,
        client: _native.Client,
        path: Path,
        *,
        format: Format = "hdf5",
        replace: bool = False,
        resume: int | None = None,
        compression: int = 0,
        time_units: str | None = None,
        calendar: str | None = None,
        attrs: Attributes | None = None,
    ) -> None:
        options = {
            "is_npy": is_npy(format),
            "replace": replace,
            "resume": resume,
            "compression": compression,
            "time_units": time_units,
            "calendar": calendar,
            "attrs": _attributes(attrs),
        }
        self._native = _native.Output(client, path, options)

    def declare(
        self,
        name: str,
        dtype: DTypeLike,
        layout: Layout | None = None,
        *,
        dimensions: Sequence[str] | None = None,
        attrs: Attributes | None = None,
        fill: complex | None = None,
        replicated: bool = False,
        constant: bool = False,
        items: bool = False,
        single_precision: bool = False,
        combine: Literal["sum", "min", "max"] | None = None,
        transform: Transform | None = None,
        source: NDArray[Any] | None = None,
        args: Sequence[object] = (),
    ) -> Variable:
        """Adds a variable. Without a `layout` it is one number for each step.

        `replicated`: every rank passes the whole array. `constant`: it has no time axis.
        `items`: each rank passes any number of items that have the layout's shape.
        `combine`: the ranks' parts may overlap.
        `transform`: the servers call it with each array and `args`, and write its result.
        The arrays then have the shape and dtype of `source`.
        """
        own, given, stage = layout or Layout(()), dtype, None
        if transform is not None:
            if source is None:
                raise UsageError(
                    "a transform needs `source`, an array like those to be written"
                )
            given = source.dtype
            form = given, source.shape, np.dtype(dtype), own.local_shape, own.order
            stage = transform._native, (*form, tuple(args))
        options = {
            "dimensions": dimensions,
            "attrs": _attributes(attrs),
            "fill": None if fill is None else _attribute(_convert(fill, dtype)),
            "replicated": replicated or layout is None,
            "constant": constant,
            "items": items,
            "single_precision": single_precision,
            "combine": combine,
            "transform": stage,
        }
        native = self._native.declare(
            name, element(dtype), element(given), own, options
        )
        return Variable(self._native, native, given)

    def set_time(self, step: int, time: float) -> None:
        """Gives `step` its value on the time axis, before its last variable."""
        self._native.set_time(step, time)

    def end_step(self) -> None:
        """Sends off a step that leaves variables out."""
        self._native.end_step()

    def start_file(self, path: Path) -> None:
        """Sends later steps to another file, with the same variables and settings."""
        self._native.start_file(path)

    def durable(self) -> int | None:
        """The last step that is known to be durable. It does not wait."""
        return self._native.durable()

    def wait(self, step: int) -> None:
        """Waits until the steps up to `step` are durable, and their arrays free."""
        self._native.wait(step)

    def flush(self) -> None:
        """Waits until everything that was written is durable."""
        self._native.flush()

    def close(self) -> None:
        """Flushes, and lets the servers close the file."""
        self._native.close()

    def __enter__(self) -> Output:  # noqa: PYI034
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        # After an exception on this rank alone, the others would not join in.
        if error is None:
            self.close()


def is_npy(format: Format) -> bool:
    if format.lower() not in ("hdf5", "npy"):
        raise UsageError(f"`format` is 'hdf5' or 'npy', not {format!r}")
    return format.lower() == "npy"


def _convert(values: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """Python's numbers have no size of their own, but must not change their value."""
    given = np.asarray(values)
    found = given.astype(
        dtype,
        casting="same_kind" if given.size and given.dtype.kind in "fc" else "unsafe",
    )
    if found.dtype.kind in "iu" and (found != given).any():
        raise UsageError(f"{values!r} does not fit into {found.dtype}")
    return found


def _attribute(value: ArrayLike) -> object:
    if isinstance(value, str):
        return value
    numbers = np.asarray(value)
    return element(numbers.dtype), numbers.astype(
        numbers.dtype.newbyteorder("=")
    ).tobytes()


def _attributes(attrs: Attributes | None) -> list[tuple[str, object]]:
    return [(name, _attribute(value)) for name, value in (attrs or {}).items()]
