"""The ways to hand a NumPy array over. One that is passed as it is gets copied."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native

Array = TypeVar("Array", bound=NDArray[Any])
Order = Literal["C", "F"]


def freeze(buffer: Array) -> Array:
    """Makes an array from `Client.buffer` read-only, so that calls share it without a copy."""
    buffer.flags.writeable = False
    return buffer


# These three are typed as the array, which is what the handler gets.


def borrow(array: Array) -> Array:
    """The server fetches `array` from where it is. Leave it unchanged until the call completes."""
    return cast(Array, _native.Lent(array, to_server=True, to_client=False))


def fill(array: Array) -> Array:
    """The handler writes all of `array`. Leave it alone until the call completes."""
    return cast(Array, _native.Lent(array, to_server=False, to_client=True))


def update(array: Array) -> Array:
    """Like `fill`, but the handler sees the present values."""
    return cast(Array, _native.Lent(array, to_server=True, to_client=True))


def view(
    memory: _native.Memory, shape: Sequence[int], dtype: DTypeLike, order: Order
) -> NDArray[Any]:
    """An array that lies in `memory`, and keeps it."""
    return np.asarray(memory).view(dtype).reshape(shape, order=order)
