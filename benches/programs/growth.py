"""`growth.py VARIABLES STEPS VALUES`: writes, saves, reads and restores all of them.

For output and then for checkpoints, it prints the seconds and the MiB of all ranks together.
"""

import resource
import sys
from collections.abc import Callable
from time import perf_counter

import fatnode
import numpy as np
from mpi4py import MPI

variables, steps, values = map(int, sys.argv[1:])
names = [f"v{number}" for number in range(variables)]
field = np.ones(values)
offload = fatnode.Offload(checkpoints=True)


def peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


peak_of_server = offload.handler(peak)


def output(client: fatnode.Client, layout: fatnode.Layout) -> None:
    with fatnode.Output(client, "all.h5") as file:
        declared = [file.declare(name, float, layout) for name in names]
        for step in range(steps):
            for variable in declared:
                variable.write(step, field)
    for step in range(steps):
        source = fatnode.Source(client, "all.h5", names[-1], step=step)
        source.prefetch(float, layout).read()


def checkpoint(client: fatnode.Client, layout: fatnode.Layout) -> None:
    state = {name: fatnode.Region(field, layout) for name in names}
    with fatnode.Checkpoints(client, "checkpoints") as checkpoints:
        for step in range(steps):
            checkpoints.save(step, state)
        checkpoints.restore(state)


def measure(client: fatnode.Client, work: Callable[..., None]) -> None:
    comm = client.comm
    layout = fatnode.Layout((comm.size * values,), (comm.rank * values,), (values,))
    comm.barrier()
    start = perf_counter()
    work(client, layout)
    seconds = comm.allreduce(perf_counter() - start, MPI.MAX)
    memory = comm.allreduce(peak()) + client.start(peak_of_server).result()
    if comm.rank == 0:
        print(seconds, memory)


if client := offload.split(MPI.COMM_WORLD):
    with client:
        measure(client, output)
        measure(client, checkpoint)
