"""Prints a Parquet file as pyarrow reads it: its types, our metadata and its rows."""

import json
import sys

import pyarrow.parquet as pq

table = pq.read_table(sys.argv[1])
found = {
    "types": {field.name: str(field.type) for field in table.schema},
    "metadata": json.loads(table.schema.metadata[b"sonic"]),
    "rows": table.to_pylist(),
}
print(json.dumps(found, default=str).replace("Infinity", '"inf"'))
