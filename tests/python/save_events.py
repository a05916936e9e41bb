"""Saves JSON Lines again with each tool that people use, into the folder `saved`."""

import json
import sys
from pathlib import Path

import awkward as ak
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

source = Path(sys.argv[1])
events = [json.loads(line) for line in source.read_text().splitlines()]
saved = Path("saved")
saved.mkdir(exist_ok=True)

table = pa.Table.from_pylist(events)
pq.write_table(table, saved / "pyarrow")
for codec in ["none", "gzip", "brotli", "lz4", "zstd"]:
    pq.write_table(table, saved / f"pyarrow-{codec}", compression=codec, row_group_size=2)
pq.write_table(
    table,
    saved / "pyarrow-other-forms",
    data_page_version="2.0",
    use_compliant_nested_type=False,
    write_page_checksum=True,
    write_page_index=True,
    store_schema=False,
)
for codec in [None, "lz4", "zstd"]:
    options = pa.ipc.IpcWriteOptions(compression=codec)
    for name, new in [("file", pa.ipc.new_file), ("stream", pa.ipc.new_stream)]:
        with new(str(saved / f"pyarrow-{name}-{codec}"), table.schema, options=options) as writer:
            writer.write_table(table, max_chunksize=2)

pd.DataFrame(events).to_parquet(saved / "pandas")
pd.DataFrame(events).to_feather(saved / "pandas-feather")

frame = pl.read_ndjson(source)
frame.write_parquet(saved / "polars")
frame.write_ipc(saved / "polars-file")
frame.write_ipc_stream(saved / "polars-stream")

duckdb.read_json(str(source)).write_parquet(str(saved / "duckdb"))

ak.to_parquet(ak.from_iter(events), saved / "awkward")
ak.to_feather(ak.from_iter(events), saved / "awkward-feather")
