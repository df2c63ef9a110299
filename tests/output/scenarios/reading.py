"""Reading into any decomposition, from our files and from those of h5py and NumPy."""

import os

import h5py
import numpy as np
from script import TYPES, Part, Script, random_array, random_parts, rows, source


def any_file_into_any_parts(play, ranks):
    rng, script = np.random.default_rng(3), Script(ranks)
    shapes = [rng.integers(1, 9, 1 + n % 4).tolist() for n in range(24)]
    arrays = [random_array(rng, TYPES[n % 12], s) for n, s in enumerate(shapes)]
    arrays += [rng.random((40, 3001)), rng.random(90_000)]

    def read(stored, whole, is_hdf5):
        for order in "CF":
            seen = whole.T if is_hdf5 and order == "F" else whole
            parts = random_parts(rng, seen.shape, ranks, gaps=False)
            for part in parts:
                part.order = order
            script.read(stored, seen, parts, ghosts=int(rng.choice([0, 7])))

    with h5py.File("theirs.h5", "w", libver="latest") as file:
        for n, whole in enumerate(arrays):
            stored = whole.astype(whole.dtype.newbyteorder(rng.choice(["<", ">"])))
            np.save(f"{n}.npy", np.asarray(stored, order=rng.choice(["C", "F"])))
            read(source(f"{n}.npy"), whole, False)
            storage = [{}, {"chunks": True}, {"compression": "gzip", "shuffle": True}]
            file.create_dataset(f"a/{n}", data=stored, **storage[n % 3])
            read(source("theirs.h5", f"a/{n}"), whole, True)
            if whole.ndim > 1:
                last = {"Record": len(whole) - 1}
                read(source("theirs.h5", f"a/{n}", last), whole[-1], True)
        file["text"], file["number"] = "words", 2.5
    with h5py.File("shuffled.h5", "w") as file:
        file["step"], file["field"] = [30, 10, 20, 5], arrays[-2][:4]
    for record, step in enumerate([30, 10, 20, 5]):
        read(source("shuffled.h5", "field", {"Step": step}), arrays[-2][record], True)
    script.read(source("theirs.h5", "number"), np.array(2.5), script.everywhere([]))

    # A step can be asked for as soon as it has been written.
    os.mkdir("npy")
    for path, compression in [("npy", 0), ("ours.h5", 1)]:
        script.open(path, compression=compression)
        script.declare("field", "f8", rows((40, 3001), ranks))
        for step in (5, 6):
            script.write("field", step, arrays[-2] + step)
            stored = source(f"npy/field-{step:06}.npy")
            stored = source(path, "field", {"Step": step}) if compression else stored
            read(stored, arrays[-2] + step, bool(compression))
    line, twice = arrays[-1], [Part([90_000], indices=(0, [7, 3, 7, 7]))] * ranks
    script.read(source("25.npy"), line, twice)

    np.save("objects.npy", np.array(["text"]))
    with open("25.npy", "rb") as whole, open("short.npy", "wb") as short:
        short.write(whole.read()[:-1])
    for stored, refusal in [
        (source("absent.npy"), "absent.npy: No such file"),
        (source("absent.h5", "x"), "absent.h5: No such file"),
        (source("25.npy", "x"), "signature not found"),
        (source("theirs.h5"), "cannot read"),
        (source("objects.npy"), "not plain numbers"),
        (source("short.npy"), "cut short"),
        (source("24.npy"), "it is float64 of shape [40, 3001], not"),
        (source("theirs.h5", "absent"), "`absent` of"),
        (source("theirs.h5", "text"), "not plain numbers"),
        (source("theirs.h5", "a/24", {"Step": 1}), "no step numbers"),
        (source("theirs.h5", "a/24", {"Record": 40}), "it has 40 records"),
        (source("ours.h5", "field", {"Step": 4}), "no step 4"),
    ]:
        script.read(stored, line, twice, refusal=refusal)
    assert "HDF5-DIAG" not in play(script).stderr
