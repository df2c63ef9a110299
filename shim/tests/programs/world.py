"""Checks what mpi4py, which loads MPI late and privately, sees of the world."""

import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
assert world.Get_name() == "MPI_COMM_WORLD"
assert world.Get_attr(MPI.TAG_UB) >= 32767
assert MPI.Comm.f2py(world.py2f()) == world
try:
    world.send(None, dest=world.size)
except MPI.Exception as error:
    assert error.Get_error_class() == MPI.ERR_RANK
else:
    raise AssertionError("a rank outside the world was reached")
# One write, so that the ranks' lines cannot mix.
sys.stdout.write(f"rank {world.rank} of {world.allreduce(1)}\n")
