"""What the service writes, as other people's programs read it."""

import os
import subprocess

import h5py
import numpy as np
from numpy.testing import assert_array_equal
from script import (
    TYPES,
    Part,
    Script,
    as_stored,
    random_array,
    random_parts,
    rows,
    source,
    value,
)

TARGETS = [("npy", 0), ("plain.h5", 0), ("packed.h5", 3)]


def same(found, expected, what=""):
    assert_array_equal(found, expected, err_msg=str(what), strict=True)


def tool(*command):
    run = subprocess.run(
        command, check=False, capture_output=True, text=True, timeout=120
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


def decompositions(play, ranks):
    rng, script = np.random.default_rng(ranks), Script(ranks)
    shapes = [rng.integers(1, 9, 1 + n % 4).tolist() for n in range(36)]
    # These have several tiles, and reach several servers.
    shapes += [[400_009], [3, 140_009], [601, 499], [37, 41, 5, 43]]
    cases = []
    for number, shape in enumerate(shapes):
        dtype, gaps = TYPES[number % 12] if number < 36 else "f8", number % 5 == 2
        parts = random_parts(rng, shape, ranks, gaps)
        steps = [random_array(rng, dtype, shape) for _ in range(2)]
        cases.append((f"v{number}", parts, steps, np.array(0, dtype) + number % 2))
    os.mkdir("npy")
    for path, compression in TARGETS:
        script.open(path, compression=compression)
        for name, parts, steps, fill in cases:
            fill = {"Fill": value(fill.astype(steps[0].dtype))}
            script.declare(name, steps[0].dtype, parts, fill)
        for step in range(2):
            for name, _, steps, _ in cases:
                modes = ["Scoped"] if name == "v39" else ["Copy", "Share", "Borrow"]
                script.write(name, 10 * step, steps[step], rng.choice(modes))
        script.call("Close")
    play(script)
    for name, parts, steps, fill in cases:
        expected = [as_stored(step, parts, fill) for step in steps]
        for step in range(2):
            same(np.load(f"npy/{name}-{10 * step:06}.npy"), expected[step], name)
        expected = np.array([x.T if parts[0].order == "F" else x for x in expected])
        for path, compression in TARGETS[1:]:
            with h5py.File(path) as file:
                same(file[name][...], expected, (path, name))
                assert (file[name].compression == "gzip") == bool(compression)
    assert len(os.listdir("npy")) == 2 * len(cases)
    assert os.path.getsize("packed.h5") < os.path.getsize("plain.h5") / 2
    for path, _ in TARGETS[1:]:
        assert tool("ncdump", "-h", path).count("_FillValue") == len(cases)


def netcdf(play, ranks):
    import xarray

    rng, script = np.random.default_rng(1), Script(ranks)
    axes = {"lat": np.linspace(-80, 80, 9), "lon": np.arange(0, 360, 30.0)}
    units = {"lat": "degrees_north", "lon": "degrees_east"}
    fields, height = rng.random((4, 9, 12)), rng.random((9, 12))
    grid, parts = {"Dimensions": ["lat", "lon"]}, rows((9, 12), ranks, axis=1)
    attributes = {"title": "Zürich", "empty": "", "levels": np.array([1, 2], "i4")}
    time = ["days since 2001-01-01", "noleap"]
    script.open("first.nc", compression=1, attributes=attributes, time=time)
    for name, values in axes.items():
        unit = {"Attribute": ["units", value(units[name])]}
        options = "Replicated", "Constant", {"Dimensions": [name]}, unit
        script.declare(name, "f8", script.everywhere(values.shape), *options)
        script.constant(name, values)
    script.declare("height", "f8", parts, grid, "Constant")
    script.constant("height", height)
    kelvin, fill = {"Attribute": ["units", value("K")]}, value(np.float32(-999))
    with_gap = [Part((9, 12)), *parts[1:]]
    options = grid, kelvin, "SinglePrecision", {"Fill": fill}
    script.declare("tas", "f8", with_gap, *options)
    for step, field in enumerate(fields):
        if step == 3:
            script.call({"StartFile": "second.nc"})
        script.call({"Time": [step, 59.5 * step]})
        script.write("tas", step, field)
    play(script)

    tas = np.array([as_stored(field, with_gap, np.nan) for field in fields], "f4")
    for path, steps in [("first.nc", slice(0, 3)), ("second.nc", slice(3, 4))]:
        with xarray.open_dataset(path) as data:
            assert data.tas.dims == ("time", "lat", "lon") and data.tas.units == "K"
            same(data.tas.values, tas[steps])
            same(data.height.values, height)
            same(data.lon.values, axes["lon"])
            same(data.step.values, np.arange(4)[steps])
            assert (data.title, data.attrs["empty"]) == ("Zürich", "")
            assert list(data.levels) == [1, 2]
            assert data.encoding["unlimited_dims"] == {"time"}
    with h5py.File("first.nc") as file:
        assert [axis[0].name for axis in file["tas"].dims] == ["/time", "/lat", "/lon"]
    assert tool("ncdump", "-k", "first.nc") == "netCDF-4\n"
    dump = tool("ncdump", "-t", "first.nc")
    assert "time = UNLIMITED ; // (3 currently)" in dump
    assert 'time = "2001-01-01", "2001-03-01 12", "2001-04-30" ;' in dump
    assert tool("cdo", "-s", "showdate", "first.nc").split()[1] == "2001-03-01"
    assert "lonlat" in tool("cdo", "-s", "griddes", "first.nc")
    largest = tool("cdo", "-s", "outputf,%.9f", "-fldmax", "-selname,tas", "first.nc")
    assert np.allclose(np.array(largest.split(), "f4"), np.nanmax(tas[:3], (1, 2)))

    # Other programs can go on writing to it.
    import netCDF4

    with netCDF4.Dataset("first.nc", "a") as data:
        data["tas"][3:200] = np.ones((197, 9, 12))
        data.createVariable("added", "i4", ("lat",))[:] = 7
    with xarray.open_dataset("first.nc", decode_times=False) as data:
        same(data.tas.values[:3], tas[:3])
        assert (data.tas[3:] == 1).all() and (data.added == 7).all()


def series_lists_and_functions(play, ranks):
    import xarray

    rng, script = np.random.default_rng(2), Script(ranks)
    counts = rng.integers(0, 5, (6, ranks)) * [[0], [1], [40_000], [1], [0], [9]]
    points = [[rng.random((n, 3)) for n in step] for step in counts]
    labels = [[rng.integers(0, 99, n, "i4") for n in step] for step in counts]
    own = rng.integers(-9, 9, (6, ranks, 4))
    fine = rng.random((6, 30 * ranks))
    os.mkdir("npy")
    for path, compression in TARGETS:
        script.open(path, compression=compression)
        along = {"Dimensions": ["xyz", "particle"]}
        script.declare("point", "f8", script.everywhere([3], "F"), "Listed", along)
        along = {"Dimensions": ["particle"]}
        script.declare("label", "i4", script.everywhere([]), "Listed", along)
        script.declare("first", "i8", script.everywhere([]), "Replicated")
        script.declare("once", "i8", script.everywhere([]), "Replicated", "Constant")
        script.constant("once", np.array(42))
        for how in ["Sum", "Min", "Max"]:
            script.declare(how, "i8", script.everywhere([4]), {"Combined": how})
        seamed = [Part([300_000], [([r * 90_000], [100_000])]) for r in range(ranks)]
        script.declare("seams", "i8", seamed, {"Combined": "Sum"})
        script.declare("thin", "f4", rows([10 * ranks], ranks), {"Thinned": 3})
        script.declare("none", "f8", script.everywhere([0, 2]))
        for step in range(6):
            if step == 2:
                script.declare("late", "f8", script.everywhere([]), "Replicated")
            script.write("point", step, [p.T for p in points[step]])
            script.write("label", step, labels[step])
            script.write("first", step, list(own[step, :, 0]))
            for how in ["Sum", "Min", "Max"]:
                script.write(how, step, list(own[step]))
            script.write("seams", step, np.full(300_000, step + 1))
            script.write("thin", step, np.split(fine[step], ranks))
            script.write("none", step, np.zeros((0, 2)))
            if step in (2, 4):
                script.write("late", step, np.array(0.5))
        script.call("Close")
    for step in range(6):
        stored = source("packed.h5", "point", {"Step": step})
        whole = np.concatenate(points[step])
        found = {"source": stored, "order": "C", "element": "F64", "shape": whole.shape}
        script.call({"Inspect": found})
        script.read(stored, whole, rows(whole.shape, ranks))
    play(script)

    expected = {"first": own[:, 0, 0], "thin": fine[:, ::3].astype("f4")}
    expected.update(Sum=own.sum(1), Min=own.min(1), Max=own.max(1))
    cover = sum(as_stored(np.ones(300_000, "i8"), [part], 0) for part in seamed)
    expected.update(none=np.zeros((6, 0, 2)), seams=np.outer(range(1, 7), cover))
    for name, values in expected.items():
        same([np.load(f"npy/{name}-{step:06}.npy") for step in range(6)], values, name)
    same(np.load("npy/once.npy"), np.array(42))
    for step in range(6):
        same(np.load(f"npy/point-{step:06}.npy").T, np.concatenate(points[step]))
    for path, _ in TARGETS[1:]:
        with xarray.open_dataset(path) as data:
            for name, values in expected.items():
                same(data[name].values, values, name)
            same(data.late.values, [np.nan, np.nan, 0.5, np.nan, 0.5, np.nan])
            same(data.particle_count.values, counts.sum(1))
            assert data.once == 42
            for step, count in enumerate(counts.sum(1)):
                same(data.point[step, :count].values, np.concatenate(points[step]))
                same(data.label[step, :count].values, np.concatenate(labels[step]))
                assert np.isnan(data.point[step, count:]).all()


def combined_by_many(play, ranks):
    own = np.random.default_rng(3).integers(-9, 9, (ranks, 300_000))
    script = Script(ranks)
    os.mkdir("npy")
    script.open("npy")
    for how in ["Sum", "Min"]:
        script.declare(how, "i8", script.everywhere([300_000]), {"Combined": how})
    for how in ["Sum", "Min"]:
        script.write(how, 1, list(own))
    script.call("Close")
    play(script)
    same(np.load("npy/Sum-000001.npy"), own.sum(0))
    same(np.load("npy/Min-000001.npy"), own.min(0))


def many_variables(play, ranks):
    script, names = Script(ranks), [f"v{number}" for number in range(4100)]
    script.open("many.h5")
    for name in names:
        script.declare(name, "i4", rows([5], ranks))
    for number, name in enumerate(names):
        script.write(name, 1, np.arange(5, dtype="i4") + number)
    play(script)
    with h5py.File("many.h5") as file:
        assert set(file) == {"time", "step", *names, "dim0_5"}
        same(file["v4099"][0], np.arange(4099, 4104, dtype="i4"))
    assert "int v4099(time, dim0_5)" in tool("ncdump", "-h", "many.h5")


def above_4_gib(play, ranks):
    """One value in every row of a MiB. The servers write the rest, as fill values."""
    shape = (4200, 2**20)
    column = (np.arange(4200) % 250 + 1).astype("u1")
    parts = rows(shape, ranks)
    for part in parts:
        start, count = part.blocks[0]
        start[1], count[1] = 2**20 - 1, 1
    for path in ["big.h5", "."]:
        script = Script(ranks)
        script.open(path)
        script.declare("big", "u1", parts)
        script.write("big", 1, np.array_split(column, ranks))
        play(script)
        path = path if path != "." else "big-000001.npy"
        assert os.path.getsize(path) > 2**32
        if path == "big.h5":
            with h5py.File(path) as file:
                found = file["big"][0, -200:]
        else:
            found = np.array(np.load(path, mmap_mode="r")[-200:])
        os.remove(path)
        same(found[:, -1], column[-200:])
        assert not found[:, :-1].any()
