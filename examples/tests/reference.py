"""Checks heat's files against NumPy's own solution: reference.py DIR SIZE STEPS EVERY."""

import sys
from pathlib import Path

import h5py
import numpy as np

directory = Path(sys.argv[1])
size, steps, every = map(int, sys.argv[2:])
plate = np.full((size, size), 20.0)
middle = slice(size // 4, size - size // 4)
plate[middle, middle] = 100.0
expected = {}
for step in range(1, steps + 1):
    p = np.pad(plate, 1)
    neighbours = (p[:-2, 1:-1] + p[2:, 1:-1]) + (p[1:-1, :-2] + p[1:-1, 2:])
    plate = plate + 0.2 * (neighbours - 4.0 * plate)
    if step % every == 0:
        expected[step] = plate

files = sorted(path.name for path in directory.iterdir() if path.is_file())
if files == ["heat.h5"]:
    with h5py.File(directory / "heat.h5") as file:
        assert list(file["step"]) == list(expected)
        found = file["temperature"][...]
else:
    assert files == [f"temperature-{step:06}.npy" for step in expected]
    found = np.array([np.load(directory / name) for name in files])
np.testing.assert_array_equal(found, np.array([*expected.values()]), strict=True)
