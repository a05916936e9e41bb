"""Repeats PFNano events into a large file: SOURCE TARGET COUNT [UNUSED_COLUMNS].

It is Parquet, or ROOT if its name says so, and compressed with zstd.

Each copy is cut to a size of its own and jittered, so that nothing compresses away.
"""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from bench_files import write

ROW_GROUP = 1000
JITTERED = ["pt", "eta", "phi", "d0", "dz"]

source, target, count = pq.read_table(sys.argv[1]), sys.argv[2], int(sys.argv[3])
unused = int(sys.argv[4]) if len(sys.argv) > 4 else 0
random, other_random = np.random.default_rng(1), np.random.default_rng(2)


def jitter(values):
    """NanoAOD keeps 10 bits of a float's fraction."""
    moved = values * random.normal(1, 0.01, len(values)).astype("f4")
    return (moved.view("u4") & ~np.uint32(0x1FFF)).view("f4")


def row_group(first, rows):
    table = source.take(np.arange(first, first + rows) % len(source)).combine_chunks()
    lists = {name: table[name].chunk(0) for name in table.column_names if "PFCands_" in name}
    lengths = lists["PFCands_pt"].value_lengths().to_numpy()
    sizes = (lengths * random.uniform(0.2, 1.8, rows)).astype("i4")
    offsets = np.append(0, sizes.cumsum()).astype("i4")
    place = np.arange(offsets[-1]) - offsets[:-1].repeat(sizes)
    picked = (lengths.cumsum() - lengths).repeat(sizes) + place % lengths.repeat(sizes)

    columns = {name: table[name] for name in ["run", "luminosityBlock"]}
    columns["event"] = np.arange(first, first + rows, dtype="u8")
    for name, column in lists.items():
        values = column.flatten().to_numpy()[picked]
        if name.removeprefix("PFCands_") in JITTERED:
            values = jitter(values)
        columns[name] = pa.ListArray.from_arrays(offsets, values)
    for number in range(unused):
        columns[f"Other_{number}"] = other_random.random(rows, "f4")
    return pa.table(columns)


write(target, (row_group(row, min(ROW_GROUP, count - row)) for row in range(0, count, ROW_GROUP)))
