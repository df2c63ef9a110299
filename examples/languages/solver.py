"""A solver that offloads a function, writes a field and restarts from its checkpoints.

fatnode run --servers-per-node 1 -- python3 solver.py STEPS
"""

import sys

import fatnode
import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

ROWS, COLUMNS = 60, 40
offload = fatnode.Offload(checkpoints=True)


@offload.handler
def report(step: int, part: NDArray[np.float64]) -> None:
    """Runs on a server, while the rank that called it computes."""
    print(f"step {step}: one rank's sum is {part.sum():.0f}")


def solve(client: fatnode.Client, steps: int) -> None:
    rank, ranks = client.comm.rank, client.comm.size
    first, end = ROWS * rank // ranks, ROWS * (rank + 1) // ranks
    u = np.zeros((end - first, COLUMNS))
    layout = fatnode.Layout((ROWS, COLUMNS), start=(first, 0), count=u.shape)

    checkpoints = fatnode.Checkpoints(client, "checkpoints")
    state = {"u": fatnode.Region(u, layout)}
    saved = checkpoints.restore(state) or 0
    if saved and rank == 0:
        print(f"resumed at step {saved}")

    resume = saved if checkpoints.was_used() else None
    variable = fatnode.Output(client, "field.h5", resume=resume).declare(
        "u", float, layout
    )

    for step in range(saved + 1, steps + 1):
        u += np.arange(first * COLUMNS, end * COLUMNS).reshape(u.shape)
        client.start(report, step, u)
        variable.write(step, u)
        if step % 2 == 0:
            checkpoints.save(step, state)


if client := offload.split(MPI.COMM_WORLD):
    with client:
        solve(client, int(sys.argv[1]) if len(sys.argv) > 1 else 10)
