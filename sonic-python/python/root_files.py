"""Reads and writes ROOT files with uproot."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import uproot

from .arrays import awkward_to_arrow

# About how much one step reads, or how many events until their size is known.
STEP_BYTES = 16 << 20
FIRST_STEP_ROWS = 64
# About how much of the results is written at once.
BASKET_BYTES = 4 << 20

# ROOT has no nulls, so this branch tells a result from the filler in its place.
HAS_RESULT = "hasResult"


class Tree:
    """A TTree or an RNTuple."""

    def __init__(self, file: str, name: str) -> None:
        # As a dict, so that a colon in the name is not taken for the start of an object's.
        folder = uproot.open({file: None}, array_cache=None)
        trees = folder.keys(cycle=False, filter_classname=["TTree", "TNtuple*", "ROOT::*RNTuple"])
        if name not in trees:
            raise ValueError(f"there is no tree `{name}`; --tree can name one of {trees}")
        self.tree = folder[name]
        self.rows = int(self.tree.num_entries)
        self.names = list(self.tree.keys(recursive=False))

    def read(self, columns: list[str], first_row: int) -> pa.RecordBatchReader:
        schema = self._step(columns, 0, 0).schema
        return pa.RecordBatchReader.from_batches(schema, self._steps(columns, first_row, schema))

    def _steps(self, columns: list[str], row: int, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        rows = self._first_step_rows(columns)
        ends = self._cluster_ends(columns)
        while row < self.rows:
            # A step that ended inside a basket would unpack that basket twice. But if the branches
            # have no end in common nearby, that is the price of bounded memory.
            near = ends[(ends > row) & (ends <= row + 8 * rows)]
            stop = int(near[np.abs(near - row - rows).argmin()]) if len(near) else row + rows
            step = self._step(columns, row, stop).cast(schema)
            rows = max(1, STEP_BYTES * len(step) // max(1, step.nbytes))
            row = stop
            yield from step.to_batches()

    def _first_step_rows(self, columns: list[str]) -> int:
        if not isinstance(self.tree, uproot.TTree):
            return FIRST_STEP_ROWS
        size = sum(int(self.tree[name].uncompressed_bytes) for name in columns)
        return max(1, STEP_BYTES * self.rows // size) if size else FIRST_STEP_ROWS

    def _cluster_ends(self, columns: list[str]) -> np.ndarray:
        if isinstance(self.tree, uproot.TTree):
            wanted = set(columns).__contains__
            return np.array([*self.tree.common_entry_offsets(filter_name=wanted), self.rows])
        clusters = self.tree.cluster_summaries
        return np.array([part.num_first_entry + part.num_entries for part in clusters])

    def _step(self, columns: list[str], start: int, stop: int) -> pa.Table:
        read = {name: self.tree[name].array(entry_start=start, entry_stop=stop) for name in columns}
        return awkward_to_arrow(read)


def write_tree(file: Path, name: str, stream: Any, kept: int) -> None:
    """Writes a TTree with a row for each result, whose first `kept` columns are the input's."""
    results = pa.RecordBatchReader.from_stream(stream)
    with file.open("w+b") as opened, uproot.recreate(opened) as folder:
        folder["sonic"] = results.schema.metadata[b"sonic"].decode()
        empty = _branches(results.schema.empty_table(), kept)
        tree = folder.mktree(name, {key: array.type.content for key, array in empty.items()})
        for table in _baskets(results):
            tree.extend(_branches(table, kept))


def _baskets(results: pa.RecordBatchReader) -> Iterator[pa.Table]:
    waiting, size = [], 0
    for batch in results:
        waiting.append(batch)
        size += batch.nbytes
        if size >= BASKET_BYTES:
            yield pa.Table.from_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)


def _branches(table: pa.Table, kept: int) -> dict[str, Any]:
    columns = [column.combine_chunks() for column in table.columns]
    has_result = np.zeros(len(table), bool)
    for column in columns[kept:]:
        has_result |= np.asarray(column.is_valid())
    branches: dict[str, Any] = {}
    flat = (_flatten(*named) for named in zip(table.column_names, columns, strict=True))
    for name, array in [*(branch for part in flat for branch in part), (HAS_RESULT, has_result)]:
        if name in branches:
            raise ValueError(f"two branches would be named `{name}`")
        branches[name] = ak.Array(array)
    return branches


def _flatten(name: str, array: pa.Array) -> Iterator[tuple[str, Any]]:
    """Gives flat arrays, and lists of flat records, which uproot names as NanoAOD does."""
    # ROOT reads these as parts of a branch's type.
    name = "".join(letter if letter.isalnum() else "_" for letter in name)
    if pa.types.is_struct(array.type):
        for field, member in zip(array.type, array.flatten(), strict=True):
            yield from _flatten(f"{name}_{field.name}", member)
    elif pa.types.is_nested(array.type):
        yield from _collections(name, array)
    else:
        yield name, _filled(array)


def _collections(name: str, lists: pa.Array) -> Iterator[tuple[str, Any]]:
    """A list within a list becomes a member with its lengths, and a collection of its values."""
    counts = np.asarray(lists.value_lengths().fill_null(0), np.int64)
    members = {}
    for key, values in _flatten(name, lists.flatten()):
        if values.ndim > 1:
            lengths = ak.values_astype(ak.num(values), np.int32)
            members[f"{key}_size"] = lengths
            yield f"{key}_values", ak.flatten(ak.unflatten(values, counts), axis=2)
        else:
            members[key] = values
    if list(members) == [name]:
        yield name, ak.unflatten(members[name], counts)
    else:
        records = ak.zip({key.removeprefix(f"{name}_"): values for key, values in members.items()})
        yield name, ak.unflatten(records, counts)


def _filled(array: pa.Array) -> Any:
    """A null becomes NaN where the type has that, and otherwise 0 or nothing."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_null(array.type) or pa.types.is_float16(array.type):
        array = array.cast(pa.float32())
    if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
        return ak.enforce_type(ak.from_arrow(array.fill_null("")), "string")
    filler = np.nan if pa.types.is_floating(array.type) else pa.scalar(0).cast(array.type)
    return ak.Array(array.fill_null(filler).to_numpy(zero_copy_only=False))
