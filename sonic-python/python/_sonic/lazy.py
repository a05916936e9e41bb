"""Calls on dask-awkward's arrays.

dask-awkward first runs each partition's function on a typetracer, which has types and no values.
It learns from that the result's type, and which columns to read: those that were touched.
"""

from __future__ import annotations

import sys
from typing import Any


def is_dask(events: Any) -> bool:
    return "dask_awkward" in sys.modules and isinstance(events, sys.modules["dask_awkward"].Array)


def on_partitions(handle: Any, events: Any) -> Any:
    """`handle` is a producer or a model. Workers get pickled copies of it."""
    return events.map_partitions(_OnPartition(handle), label=type(handle).__name__.lower())


class _OnPartition:
    def __init__(self, handle: Any) -> None:
        self.handle = handle

    def __call__(self, events: Any) -> Any:
        return self.handle._producer()._run(events, is_partition=True)

    def __dask_tokenize__(self) -> str:
        return str(self.handle._key)
