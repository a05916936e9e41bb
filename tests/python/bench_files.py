"""Writes the benchmark's events in zstd, as Parquet or as a tree like NanoAOD's."""

from collections import defaultdict

import awkward as ak
import pyarrow as pa
import pyarrow.parquet as pq
import uproot


def branches(table):
    plain, collections = {}, defaultdict(dict)
    for name in table.column_names:
        column = table[name].chunk(0)
        if pa.types.is_list(column.type):
            prefix, field = name.split("_", 1)
            values = column.flatten().to_numpy(zero_copy_only=False)
            collections[prefix][field] = ak.unflatten(values, column.value_lengths().to_numpy())
        else:
            plain[name] = column.to_numpy()
    return plain | {prefix: ak.zip(fields) for prefix, fields in collections.items()}


def write(target, tables):
    """Each table is a row group, or a basket of every branch."""
    first = next(tables)
    if target.endswith(".root"):
        with uproot.recreate(target, compression=uproot.ZSTD(3)) as file:
            tree = file.mktree("Events", branches(first))
            for table in tables:
                tree.extend(branches(table))
    else:
        with pq.ParquetWriter(target, first.schema, compression="zstd") as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)
