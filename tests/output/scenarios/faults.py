"""Bad input, kills and full disks: a clear error, and nothing lost."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
from files import same, tool
from script import Part, Script, rows, source, value


def refusals(play, ranks):
    script, line = Script(ranks), np.arange(12.0)
    Path("theirs.h5").write_text("precious")
    Path("a-000007.npy").write_text("precious")
    script.open("absent/file.h5", refusal="absent/file.h5: No such file or directory")
    script.open("absent", refusal="absent: No such file or directory")
    script.open("theirs.h5", refusal="theirs.h5 exists")
    script.open("theirs.h5", {"Resume": 3}, refusal="fatnode did not write it")
    script.open(".", compression=1, refusal="cannot be compressed")
    script.open("x.h5", compression=10, refusal="levels go from 0 to 9")
    script.open(".")
    script.declare("a", "f8", rows([12], ranks), refusal="a-000007.npy exists")
    script.open("file.h5")
    script.open("file.h5", "Replace", refusal="is open already")

    def on_last_rank(part):
        return [*rows(part.shape, ranks - 1), part]

    def refuse(name, parts, refusal, *options):
        script.declare(name, "f8", parts, *options, refusal=refusal)

    big = [2000, 900]
    refuse("a", on_last_rank(Part(big, [([1999, 5], [1, 1])])), "at index [1999, 5]")
    refuse("a", on_last_rank(Part([12], indices=(0, [3]))), "overlap at index [3]")
    refuse("a", [Part([12], indices=(0, [3, 3]))] * ranks, "overlap at index [3]")
    refuse("a", on_last_rank(Part([12], [([12], [1])])), "lies outside the shape [12]")
    refuse("a", on_last_rank(Part([12], indices=(0, [12]))), "lies outside")
    refuse("a", on_last_rank(Part([12], [([2**64 - 1], [2])])), "lies outside")
    refuse("a", [Part([2**40, 2**40])] * ranks, "beyond the limit")
    refuse("a", [*rows([12], ranks)[1:], Part([13])], "the ranks disagree")
    even = rows([12], ranks)
    for name in ["../a", "/a", "a/b", "..", "", "a\0", "a\n", "a" * 201]:
        refuse(name, even, "cannot be a name")
    refuse("time", even, "needs the name `time`")
    refuse("a", even, "1 axes, but names for 2", {"Dimensions": ["x", "y"]})
    refuse("a", even, "must be one float64", {"Fill": value(np.int32(1))})
    refuse("a", even, "NetCDF's own", {"Attribute": ["CLASS", value("x")]})
    refuse("a", even, "longer than", {"Attribute": ["x", value("x" * 70_000)]})
    refuse("a", even, "its function gives float32", {"Thinned": 2})
    script.declare("a", "f8", even, {"Dimensions": ["x"]})
    refuse("a", even, "has it already")
    refuse("b", rows([13], ranks), "has length 12, not 13", {"Dimensions": ["x"]})
    refuse("x", even, "is a dimension")
    script.write("a", 5, [np.zeros(13)] * ranks, refusal="with its ghosts, not 13")
    script.write("a", 5, line)
    script.write("a", 5, line, refusal="this step has it already")
    script.write("a", 4, line, refusal="steps must increase")
    script.call({"Time": [5, 1.0]}, refusal="gone to the servers")
    script.write("a", 6, line + 1)
    play(script)
    with h5py.File("file.h5") as file:
        assert set(file) == {"time", "step", "a", "x"}
        same(file["a"][...], np.array([line, line + 1]))
    assert {Path(name).read_text() for name in ["theirs.h5", "a-000007.npy"]} == {
        "precious"
    }


def opened(script, path, existing="Refuse", shape=(12,), **more):
    script.open(path, existing, **more)
    for name in "ab":
        script.declare(name, "f8", rows(shape, script.ranks))
    return script


def write(script, steps, offset=0, shape=(12,)):
    for step in steps:
        for sign, name in zip((1, -1), "ab"):
            script.write(name, step, field(step + offset, shape) * sign)


def field(step, shape=(12,)):
    return np.arange(np.prod(shape), dtype="f8").reshape(shape) % 1013 + step


def stored(path):
    """The steps, and the values of `a` and `b`, of a file or a directory."""
    if path.endswith(".h5"):
        with h5py.File(path) as file:
            return [list(file.get(name, [])) for name in ["step", "a", "b"]]
    files = [sorted(Path(path).glob(f"{name}-*.npy")) for name in "ab"]
    steps = [int(file.stem[2:]) for file in files[0]]
    return [steps, *([np.load(file) for file in each] for each in files)]


def losses_fail_the_job(play, ranks):
    """Also if the program ignores the error."""
    script = opened(Script(ranks), "gone.h5")
    script.call(lambda rank: rank == 0 and {"Delete": "gone.h5"})
    write(script, [1])
    script.call("Flush", refusal="gone.h5: it has been deleted")
    script.write("a", 2, field(2), refusal="it has been deleted")
    play(script, failure="output is lost: cannot write")

    script = opened(Script(ranks), "panic.h5")
    script.declare("c", "f4", rows([12], ranks), {"Thinned": 0})
    script.write("c", 1, field(1))
    script.call("Flush", refusal="the function of `c` failed on the data of rank 0")
    play(script, failure="output is lost")

    script = opened(Script(ranks), "odd.h5")
    write(script, [1])
    script.write("a", 2, field(2))
    script.lines[-1][-1][0]["Write"]["step"] = 3
    script.call("Close", refusal="the ranks disagree")
    play(script, failure="output is lost: the ranks disagree")
    assert stored("odd.h5")[0] == [1]

    script = opened(Script(ranks), "twice.h5", "Replace")
    write(script, [1])
    script.call({"StartFile": "other.h5"})
    script.call({"StartFile": "twice.h5"})
    script.call("Flush", refusal="has written to it before")
    play(script, failure="output is lost")
    assert stored("twice.h5")[0] == [1]

    script = opened(Script(ranks), "open.h5")
    script.write("a", 1, field(1))
    script.call("Abandon")
    play(script, failure="a step was left open")


def full_disk(play, ranks):
    shape = (100_000,)
    os.mkdir("disk")
    tool("mount", "-t", "tmpfs", "-o", "size=4M", "small", "disk")
    for path, name in [("disk/full.h5", "full.h5"), ("disk", "-000003.npy")]:
        script = opened(Script(ranks), path, shape=shape)
        write(script, [1, 2, 3], shape=shape)
        script.call("Flush", refusal=f"{name}: No space left on device")
        play(script, failure="No space left on device")
        steps, a, b = stored(path)
        assert steps == [1, 2] and len(os.listdir("disk")) in (1, 4)
        same([a, b], np.multiply.outer([1, -1], [field(1, shape), field(2, shape)]))
        for file in Path("disk").iterdir():
            file.unlink()
    tool("mount", "-o", "remount,ro", "disk")
    script = Script(ranks)
    script.open("disk/file.h5", refusal="disk/file.h5: Read-only file system")
    script.open("disk", refusal="disk: Read-only file system")
    play(script)


def resuming(play, ranks):
    os.mkdir("npy")
    script = Script(ranks)
    for path in ["npy", "file.h5"]:
        # The second run resumes after step 70, and the third writes its step 80 again.
        for existing, steps, offset in [
            ({"Resume": 0}, range(1, 90), 0),
            ({"Resume": 70}, [75, 80, 85], 1000),
            ({"Resume": 80}, [80, 81], 2000),
        ]:
            opened(script, path, existing)
            if offset:
                script.write("a", 1, field(1), refusal="the output resumes at step")
            write(script, steps, offset)
            script.call("Close")
    script.open("file.h5", {"Resume": 99})
    script.declare("a", "f4", rows([12], ranks), refusal="already, as float64")
    play(script)
    for path in ["npy", "file.h5"]:
        steps, a, _ = stored(path)
        assert steps == [*range(1, 71), 75, 80, 81]
        same(a, np.array([field(s) for s in [*range(1, 71), 1075, 2080, 2081]]))

    with h5py.File("file.h5", "a") as file:
        file.attrs["note"] = "precious"
    script = opened(Script(ranks), "npy", "Replace")
    write(script, [3])
    script.open("file.h5", {"Resume": 5}, refusal="has been changed since")
    play(script)
    assert stored("npy")[0] == [3] and len(stored("file.h5")[0]) == 73


def format_1(play, ranks):
    """A file of the first release can be continued."""
    shutil.copy(Path(__file__).with_name("format-1.h5"), "old.h5")
    script = opened(Script(ranks), "old.h5", {"Resume": 2})
    script.read(source("old.h5", "a", {"Step": 2}), field(2), rows([12], ranks))
    write(script, [4])
    play(script)
    steps, a, _ = stored("old.h5")
    assert steps == [1, 2, 4]
    same(a, np.array([field(step) for step in steps]))


def kill_all(launcher):
    """The launcher's processes all have this directory as theirs."""
    any_alive = True
    while any_alive:
        any_alive = False
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "cwd").samefile(".") and int(process.name) != os.getpid():
                    os.kill(int(process.name), signal.SIGKILL)
                    any_alive = True
    launcher.wait()


def kills(play, ranks):
    rng, shape, last = np.random.default_rng(4), (300, 400), 40
    os.mkdir("npy")
    for path, compression in [("npy", 0), ("plain.h5", 0), ("packed.h5", 1)]:
        durable = 0
        for is_killed in [True] * 4 + [False]:
            resume = {"Resume": durable}
            script = opened(Script(ranks), path, resume, shape, compression=compression)
            for step in range(durable + 1, min(durable + 9, last + 1)):
                write(script, [step], shape=shape)
                if step > durable + 2:
                    script.call(lambda r, s=step: r == 0 and {"Announce": s - 2})
            if is_killed:
                script.save()
                run = subprocess.Popen(play.command, stdout=subprocess.PIPE, text=True)
                durable = int(run.stdout.readline().removeprefix("durable "))
                time.sleep(rng.random() * 0.04)
                kill_all(run)
                said = [line.split() for line in run.stdout]
                durable = max([durable, *(int(s[1]) for s in said if len(s) == 2)])
            else:
                play(script)
            steps, a, b = stored(path)
            assert steps == [*range(1, len(steps) + 1)] and len(b) >= durable
            assert path == "npy" or len(steps) == len(a) == len(b)
            for sign, values in [(1, a), (-1, b)]:
                for step, found in enumerate(values, 1):
                    same(found, sign * field(step, shape), (path, step))
            if path != "npy":
                tool("ncdump", "-hs", path)
