"""Rank 0 stays out of MPI until rank 1's synchronous send to it has ended."""

import time
from pathlib import Path

from mpi4py import MPI


def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.001)


if MPI.COMM_WORLD.rank == 0:
    request = MPI.COMM_WORLD.irecv(source=1)
    Path("started").touch()
    wait_for("done")
    print("received", request.wait())
else:
    wait_for("started")
    MPI.COMM_WORLD.ssend(42, dest=0)
    Path("done").touch()
