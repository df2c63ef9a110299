"""Ends in the way that the argument names, with a slow call in flight."""

import sys
import time

import fatnode
from mpi4py import MPI

how = sys.argv[1]
offload = fatnode.Offload()


@offload.handler
def slow() -> None:
    time.sleep(0.1)
    sys.stdout.write("handled\n")
    sys.stdout.flush()
    if how == "overlooked":
        raise OSError("the disk is full")


if client := offload.split(MPI.COMM_WORLD):
    client.start(slow)
    if how == "finalize":
        MPI.Finalize()
    elif how == "overlooked":
        client.finish()
    elif how in ("raise", "raise_inside") and client.comm.rank > 0:
        client.comm.Barrier()
    elif how == "raise":
        raise KeyError("lost")
    elif how == "raise_inside":
        with client:
            raise KeyError("lost")
