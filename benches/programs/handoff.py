"""Python's side of the `bindings.*` rows. It does what src/bin/bindings-ranks.rs does,
with a small object, and then prints the round trip of mpi4py's `send` and `recv` too."""

from statistics import median
from time import perf_counter, sleep

import mpi4py
import numpy as np

mpi4py.rc.thread_level = "single"

import fatnode
from mpi4py import MPI

ROUNDS = 2000
SMALL = {"step": 1000, "time": 0.5, "name": "temperature"}
offload = fatnode.Offload()


@offload.handler
def echo(value: object) -> object:
    return value


@offload.handler
def mpi_echo() -> None:
    send, recv = MPI.COMM_WORLD.send, MPI.COMM_WORLD.recv
    for _ in range(ROUNDS + 1):
        send(recv(None, 0), 0)


@offload.handler
def take(field: np.ndarray) -> None:
    pass


def round_trips(client: fatnode.Client) -> tuple[float, float]:
    send, recv = MPI.COMM_WORLD.send, MPI.COMM_WORLD.recv
    client.start(echo, SMALL).result()
    start = perf_counter()
    for _ in range(ROUNDS):
        client.start(echo, SMALL).result()
    ours = perf_counter() - start
    client.start(mpi_echo)
    MPI.COMM_WORLD.sendrecv(SMALL, 1)
    start = perf_counter()
    for _ in range(ROUNDS):
        send(SMALL, 1)
        recv(None, 1)
    return ours / ROUNDS, (perf_counter() - start) / ROUNDS


def stall(client: fatnode.Client, field: np.ndarray) -> float:
    sleep(0.005)
    start = perf_counter()
    request = client.start(take, field)
    seconds = perf_counter() - start
    request.result()
    return seconds


if client := offload.split(MPI.COMM_WORLD):
    with client:
        ours, theirs = np.median([round_trips(client) for _ in range(21)], axis=0)
        field = client.buffer((4096, 8192))
        field[...] = 1
        copy = median(stall(client, field) for _ in range(9))
        share = median(stall(client, fatnode.freeze(field)) for _ in range(31))
        print(*(1e6 * seconds for seconds in (ours, copy, share, theirs)))
