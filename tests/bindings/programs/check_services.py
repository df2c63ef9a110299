"""Checks what each of the `services` programs writes, with two clients."""

import h5py
import numpy as np
from numpy.testing import assert_array_equal


def text(value: bytes | str) -> str:
    return value.decode() if isinstance(value, bytes) else value


grid = np.arange(12.0).reshape(4, 3)
with h5py.File("a.h5") as file:
    assert text(file.attrs["title"]) == "two clients"
    assert_array_equal(file.attrs["range"], [0.5, 2.5])
    assert_array_equal(file["time"], [0.25])
    assert text(file["time"].attrs["units"]) == "days since 2000-01-01"
    assert text(file["time"].attrs["calendar"]) == "noleap"
    assert_array_equal(file["grid"], [grid])
    assert (
        text(file["grid"].attrs["units"]) == "K" and file["grid"].compression == "gzip"
    )
    assert file["grid"].dtype == "f4" and file["grid"].dims[2][0].name == "/x"
    assert_array_equal(file["x"], [10, 20, 30])
    assert_array_equal(file["mesh"], [[1, 11, -7, 0, 10]])
    assert_array_equal(file["blocks"], [[0, 10, 1, 11]])
    assert_array_equal(file["energy"], [3])
    assert_array_equal(file["scaled"], [[6, 12]])
with h5py.File("b.h5") as file:
    assert_array_equal(file["grid"], [grid])
    assert_array_equal(file["x"], [10, 20, 30])
assert_array_equal(np.load("npy/particles-000007.npy").ravel("K"), [1, 2, 1, 2, 3, 4])
