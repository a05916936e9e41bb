"""Draws PFNano events into a large file: RECIPE SOURCE.root TARGET COUNT COPIES.

It is Parquet, or ROOT if its name says so, and has the columns that the recipe reads, in zstd.
Floats are jittered, so that nothing compresses away. Each row of JetPFCands has COPIES more.
"""

import sys

import awkward as ak
import numpy as np
import pyarrow as pa
import uproot
from bench_files import write
from bench_recipes import RECIPES

ROW_GROUPS = {"muon": 50_000, "particlenet": 500}
# These hold markers, counts or a few known values.
EXACT = {"PFCands_d0Err", "PFCands_dzErr", "PFCands_mass", "PFCands_trkChi2", "JetSVs_ntracks"}

recipe, source, target, count, copies = *sys.argv[1:4], int(sys.argv[4]), int(sys.argv[5])
events = uproot.open(source)["Events"].arrays(RECIPES[recipe].columns)
random = np.random.default_rng(1)


def jitter(values: np.ndarray) -> np.ndarray:
    """NanoAOD keeps 10 bits of a float's fraction."""
    moved = values * (0.98 + 0.04 * random.random(len(values), "f4"))
    return (moved.view("u4") & ~np.uint32(0x1FFF)).view("f4")


def column(name: str, drawn: np.ndarray) -> pa.ListArray:
    lists, times = events[name][drawn], 1 + copies if name.startswith("JetPFCands_") else 1
    values = ak.to_numpy(ak.flatten(lists)).repeat(times)
    offsets = np.append(0, ak.to_numpy(ak.num(lists)).cumsum() * times).astype("i4")
    is_jittered = values.dtype == "f4" and name not in EXACT
    return pa.ListArray.from_arrays(offsets, jitter(values) if is_jittered else values)


def row_group(rows: int) -> pa.Table:
    drawn = random.integers(len(events), size=rows)
    return pa.table({name: column(name, drawn) for name in events.fields})


size = ROW_GROUPS[recipe]
write(target, (row_group(min(size, count - first)) for first in range(0, count, size)))
