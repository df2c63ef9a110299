"""Python's side of the `interfaces.*` rows. It does what src/bin/odd-ranks.rs does."""

import sys
from time import perf_counter

import fatnode
import numpy as np
from mpi4py import MPI

STEPS = 8
feature, count, length = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
offload = fatnode.Offload(checkpoints=True)


@offload.handler
def take(part: np.ndarray) -> None:
    pass


def measure(client: fatnode.Client) -> None:
    values = np.ones(1 + count * length, np.float32)[1:].reshape(count, length)
    parts = {f"v{number}": part for number, part in enumerate(values)}
    output = fatnode.Output(client, "odd.h5")
    saves = fatnode.Checkpoints(client, "checkpoints")
    variables = [
        (output.declare(name, np.float32, fatnode.Layout((length,))), part)
        for name, part in parts.items()
        if feature == "output"
    ]
    for step in range(STEPS):
        requests = []
        start = perf_counter()
        for variable, part in variables:
            variable.write(step, part)
        if feature == "call":
            requests = [client.start(take, part) for part in parts.values()]
        elif feature == "checkpoint":
            saves.save(step, parts)
        print(1e6 * (perf_counter() - start))
        for request in requests:
            request.result()
        output.flush()
        saves.wait()


if client := offload.split(MPI.COMM_WORLD):
    with client:
        measure(client)
