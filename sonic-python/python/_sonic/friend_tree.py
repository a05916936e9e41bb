"""Writes a job's results as a ROOT friend tree, with uproot."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import uproot

# About how much of the results is written at once.
BASKET_BYTES = 4 << 20

# ROOT has no nulls, so this branch tells a result from the filler in its place.
HAS_RESULT = "hasResult"

# Where a type has no NaN, the branch with this ending tells a null from a real 0. It is there even
# if nothing is null, so that all the parts of a job have the same branches.
IS_NULL = "_isNull"

# Ends uproot's key for a list of records, which must not be the name of one of their branches.
RECORDS = "[]"

# The types that a branch can have, as they are or converted.
TEXT = {pa.string(), pa.large_string(), pa.string_view()}
NUMBERS = {pa.null(), pa.bool_(), pa.float16(), pa.float32(), pa.float64()}
NUMBERS |= {pa.type_for_alias(f"{sign}int{bits}") for sign in ["", "u"] for bits in [8, 16, 32, 64]}


def write_tree(file: Path, name: str, stream: Any, kept: int) -> None:
    """Writes a TTree with a row for each result, whose first `kept` columns are the input's."""
    results = pa.RecordBatchReader.from_stream(stream)
    with file.open("w+b") as opened, uproot.recreate(opened) as folder:
        folder["sonic"] = results.schema.metadata[b"sonic"].decode()
        tree = _make_tree(folder, name, results.schema)
        for table in _baskets(results):
            tree.extend(_branches(table, kept))


def check_branches(stream: Any) -> None:
    """Fails as `write_tree` would on these columns, which it is given only at the job's end."""
    with uproot.recreate(io.BytesIO()) as folder:
        _make_tree(folder, "Events", pa.RecordBatchReader.from_stream(stream).schema)


def _make_tree(folder: Any, name: str, schema: pa.Schema) -> Any:
    no_rows = pa.Table.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)
    types = {key: array.type.content for key, array in _branches(no_rows, 0).items()}
    return folder.mktree(
        name,
        types,
        counter_name=lambda key: "n" + key.removesuffix(RECORDS),
        field_name=lambda key, ending: key.removesuffix(RECORDS) + ending,
    )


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
        has_result |= ak.to_numpy(_filled(column.is_valid()))
    flat = (_flatten(*named) for named in zip(table.column_names, columns))
    branches = [branch for part in flat for branch in part]
    named = _by_name([*branches, (HAS_RESULT, ak.Array(has_result))])
    return {name + RECORDS * bool(array.fields): array for name, array in named.items()}


def _by_name(branches: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Names such as `pi+` and `pi-` differ only in what ROOT does not allow."""
    named = {}
    for name, array in branches:
        if name in named:
            raise ValueError(f"two branches would be named `{name}`")
        named[name] = array
    return named


def _flatten(name: str, array: pa.Array) -> Iterator[tuple[str, Any]]:
    """Gives flat arrays, and lists of flat records, whose fields are their branches' endings."""
    # ROOT reads other characters as parts of a branch's type.
    name = "".join(letter if letter.isalnum() else "_" for letter in name)
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_struct(array.type):
        for field, member in zip(array.type, array.flatten()):
            yield from _flatten(f"{name}_{field.name}", member)
    elif array.type in TEXT or array.type in NUMBERS:
        yield name, _filled(array)
        if not (pa.types.is_floating(array.type) or pa.types.is_null(array.type)):
            yield name + IS_NULL, _filled(array.is_null())
    elif hasattr(array, "value_lengths") and not pa.types.is_map(array.type):
        yield from _collections(name, array)
    else:
        raise ValueError(f"`{name}` has the type {array.type}, which a branch cannot have")


def _collections(name: str, lists: pa.Array) -> Iterator[tuple[str, Any]]:
    """A list within a list becomes a member with its lengths, and a collection of its values."""
    counts = ak.values_astype(_filled(lists.value_lengths()), np.int64)
    flat = []
    for key, values in _flatten(name, lists.flatten()):
        if values.ndim > 1:
            flat.append((f"{key}_size", ak.values_astype(ak.num(values), np.int32)))
            yield f"{key}_values", ak.flatten(ak.unflatten(values, counts), axis=2)
        elif values.layout.parameter("__array__") == "string":
            raise ValueError(f"`{key}` is text within a list, which a branch cannot have")
        else:
            flat.append((key, values))
    members = _by_name(flat)
    if list(members) == [name]:
        yield name, ak.unflatten(members[name], counts)
    else:
        records = ak.zip({key.removeprefix(name): values for key, values in members.items()})
        yield name, ak.unflatten(records, counts)


def _filled(array: pa.Array) -> Any:
    """A null becomes NaN where the type has that, and otherwise 0 or nothing."""
    if pa.types.is_null(array.type) or pa.types.is_float16(array.type):
        array = array.cast(pa.float32())
    # pyarrow's own ways to fill nulls and to reach numpy import pandas, which takes 0.2 s.
    if array.type in TEXT:
        text = ak.from_arrow(array.cast(pa.large_string()))
        return ak.enforce_type(ak.fill_none(text, "", axis=0), "string")
    filler = np.nan if pa.types.is_floating(array.type) else 0
    return ak.Array(np.ma.filled(ak.to_numpy(ak.from_arrow(array)), filler))
