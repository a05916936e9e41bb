"""Draws PFNano events into a large Parquet file: RECIPE SOURCE.root TARGET COUNT REPEATS.

It has the columns that the recipe reads, in zstd. Floats are jittered, so that nothing compresses
away. Each row of the table JetPFCands stands REPEATS times.
"""

import sys

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import uproot
from bench_recipes import RECIPES

ROW_GROUPS = {"muon": 50_000, "particlenet": 500}
# These hold markers, counts or a few known values.
EXACT = {"PFCands_d0Err", "PFCands_dzErr", "PFCands_mass", "PFCands_trkChi2", "JetSVs_ntracks"}

recipe, source, target, count, repeats = *sys.argv[1:4], int(sys.argv[4]), int(sys.argv[5])
events = uproot.open(source)["Events"].arrays(RECIPES[recipe].columns)
random = np.random.default_rng(1)


def jitter(values: np.ndarray) -> np.ndarray:
    """NanoAOD keeps 10 bits of a float's fraction."""
    moved = values * (0.98 + 0.04 * random.random(len(values), "f4"))
    return (moved.view("u4") & ~np.uint32(0x1FFF)).view("f4")


def column(name: str, drawn: np.ndarray) -> pa.ListArray:
    lists, times = events[name][drawn], repeats if name.startswith("JetPFCands_") else 1
    values = ak.to_numpy(ak.flatten(lists)).repeat(times)
    offsets = np.append(0, ak.to_numpy(ak.num(lists)).cumsum() * times).astype("i4")
    is_jittered = values.dtype == "f4" and name not in EXACT
    return pa.ListArray.from_arrays(offsets, jitter(values) if is_jittered else values)


def row_group(rows: int) -> pa.Table:
    drawn = random.integers(len(events), size=rows)
    return pa.table({name: column(name, drawn) for name in events.fields})


size = ROW_GROUPS[recipe]
with pq.ParquetWriter(target, row_group(1).schema, compression="zstd") as writer:
    for first in range(0, count, size):
        writer.write_table(row_group(min(size, count - first)))
