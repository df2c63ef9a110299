"""Checks the field.h5 of any of the solvers. The argument is the number of steps."""

import sys

import h5py
import numpy as np

steps = np.arange(1, int(sys.argv[1]) + 1)
with h5py.File("field.h5") as file:
    np.testing.assert_array_equal(file["time"], steps)
    expected = steps[:, None, None] * np.arange(60 * 40.0).reshape(60, 40)
    np.testing.assert_array_equal(file["u"], expected)
