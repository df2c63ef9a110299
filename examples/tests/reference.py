"""Checks heat's files against NumPy's own solution: reference.py DIR SIZE STEPS EVERY."""

import sys
from pathlib import Path

import numpy as np

directory = Path(sys.argv[1])
size, steps, every = map(int, sys.argv[2:])
plate = np.full((size, size), 20.0)
middle = slice(size // 4, size - size // 4)
plate[middle, middle] = 100.0
names = []
for step in range(1, steps + 1):
    p = np.pad(plate, 1)
    neighbours = (p[:-2, 1:-1] + p[2:, 1:-1]) + (p[1:-1, :-2] + p[1:-1, 2:])
    plate = plate + 0.2 * (neighbours - 4.0 * plate)
    if step % every == 0:
        names.append(f"temperature-{step:06}.npy")
        np.testing.assert_array_equal(
            np.load(directory / names[-1]), plate, strict=True
        )
assert sorted(path.name for path in directory.iterdir()) == names
