"""Scenes in which the file server is held still, so that what is pending does not depend on timing."""

import ctypes
import errno
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

DATA = bytes(range(256)) * 1024
SYSTEM = ctypes.CDLL("libc.so.6")


def file_server() -> int:
    """The child of the relay, which the shim's path names."""
    relay = os.environ["LD_PRELOAD"].split("/")[2]
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            if status.read_text().rsplit(")", 1)[1].split()[1] == relay:
                return int(status.parent.name)
        except OSError:
            continue
    raise LookupError("there is no file server")


SERVER = file_server()


def on_disk(name: str) -> int:
    """The size behind the shim's back."""
    fd = SYSTEM.open(name.encode(), os.O_RDONLY)
    size = SYSTEM.lseek(fd, 0, os.SEEK_END)
    SYSTEM.close(fd)
    return size


def await_pool() -> None:
    """Returns once the pool has memory, which only a running server gives it."""
    with open(f"warm-{os.getpid()}.out", "wb") as file:
        file.write(DATA)
    os.unlink(file.name)


def hold_server() -> None:
    await_pool()
    os.kill(SERVER, signal.SIGSTOP)
    for thread in Path(f"/proc/{SERVER}/task").iterdir():
        try:
            while "\tT" not in (thread / "status").read_text():
                time.sleep(0.001)
        except OSError:
            continue


def release_soon() -> None:
    threading.Timer(0.1, os.kill, [SERVER, signal.SIGCONT]).start()


def pending(name: str) -> int:
    fd = os.open(name, os.O_RDWR | os.O_CREAT)
    assert os.write(fd, DATA) == len(DATA)
    assert on_disk(name) == 0
    return fd


def no_waiting() -> None:
    hold_server()
    fd = pending("a.out")
    assert os.fstat(fd).st_size == os.lseek(fd, 0, os.SEEK_END) == len(DATA)
    os.pwrite(fd, b"head", 0)
    os.ftruncate(fd, len(DATA) + 4)
    assert os.pread(fd, 6, 0) == b"head\4\5"
    assert os.pread(fd, 9, len(DATA) - 1) == b"\xff\0\0\0\0"
    os.close(fd)
    assert on_disk("a.out") == 0
    print(SERVER, flush=True)


def waiting() -> None:
    actions: list[Callable[[int], object]] = [
        os.fsync,
        os.fdatasync,
        lambda _: os.stat("a.out"),
        lambda _: (os.rename("a.out", "b"), os.rename("b", "a.out")),
        lambda _: os.system("true"),
    ]
    for action in actions:
        hold_server()
        fd = pending("a.out")
        release_soon()
        action(fd)
        assert on_disk("a.out") == len(DATA), action
        os.close(fd)
        os.unlink("a.out")
    hold_server()
    os.write(os.open("a.out", os.O_WRONLY | os.O_CREAT | os.O_SYNC), DATA)
    assert on_disk("a.out") == len(DATA)
    os.kill(SERVER, signal.SIGCONT)


def full_pool() -> None:
    hold_server()
    release_soon()
    with open("a.out", "wb") as file:
        file.writelines(DATA for _ in range(40))


def killed_program() -> None:
    hold_server()
    pending("a.out")
    print(SERVER, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


def fails_with(code: int, action: Callable[[], object]) -> None:
    try:
        action()
    except OSError as error:
        if error.errno == code:
            return
    raise AssertionError(f"expected {errno.errorcode[code]}")


def killed_server() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    hold_server()
    fd = pending("a.out")
    os.kill(SERVER, signal.SIGKILL)
    fails_with(errno.EIO, lambda: os.fsync(fd))
    print("seen", flush=True)


def full_disk() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    fails_with(errno.ENOENT, lambda: os.open("missing/a.out", os.O_WRONLY | os.O_CREAT))
    hold_server()
    fd = pending("small/a.out")
    os.kill(SERVER, signal.SIGCONT)
    fails_with(errno.ENOSPC, lambda: os.fsync(fd))
    fails_with(errno.ENOSPC, lambda: os.write(fd, b"more"))
    fails_with(errno.ENOSPC, lambda: os.close(fd))
    fails_with(errno.ENOSPC, lambda: os.rename("small/a.out", "small/final"))
    os.unlink("small/a.out")
    print("seen", flush=True)


def full_disk_unseen() -> None:
    hold_server()
    os.close(pending("small/a.out"))
    os.kill(SERVER, signal.SIGCONT)


def behind_the_back() -> None:
    fd = os.open("a.out", os.O_WRONLY | os.O_CREAT)
    os.write(fd, DATA)
    SYSTEM.write(fd, b"raw", 3)


def small_files() -> None:
    for number in range(200):
        Path(f"{number}.out").write_bytes(DATA[:100])
    hold_server()
    os.close(pending("a.out"))
    os.kill(SERVER, signal.SIGCONT)


def become() -> None:
    """Runs the remaining arguments, with the server's process id after them."""
    await_pool()
    os.execv(sys.argv[2], [*sys.argv[2:], str(SERVER)])


globals()[sys.argv[1]]()
