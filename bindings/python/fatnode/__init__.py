"""Puts the spare cores of many-core nodes to work for MPI programs."""

from ._arrays import borrow, fill, freeze, update
from ._checkpoints import Checkpoints, Region, Saved, SavedRegion
from ._client import RESUBMIT, Client, Stats, as_completed
from ._errors import FatnodeError, HandlerError, PoolFullError, UsageError
from ._layout import Layout
from ._native import VERSION as __version__
from ._native import Handler, Request, wait_any
from ._offload import Call, Caller, Offload, caller
from ._output import Output, Transform, Variable
from ._progress import Overlap, Progress, ProgressStats, measure_overlap
from ._reading import Prefetched, Source

__all__ = [
    "RESUBMIT",
    "Call",
    "Caller",
    "Checkpoints",
    "Client",
    "FatnodeError",
    "Handler",
    "HandlerError",
    "Layout",
    "Offload",
    "Output",
    "Overlap",
    "PoolFullError",
    "Prefetched",
    "Progress",
    "ProgressStats",
    "Region",
    "Request",
    "Saved",
    "SavedRegion",
    "Source",
    "Stats",
    "Transform",
    "UsageError",
    "Variable",
    "__version__",
    "as_completed",
    "borrow",
    "caller",
    "fill",
    "freeze",
    "measure_overlap",
    "update",
    "wait_any",
]
