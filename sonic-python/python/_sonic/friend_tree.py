"""Writes a job's results as a ROOT friend tree, with uproot."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable, Iterator, Mapping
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

# The job names, under this key of the metadata, the collection that each column lines up with.
COLLECTIONS = b"sonic.collections"

# This column marks the rejected events whose lists have been filled with nulls to stay in line.
IS_BLANK = "sonic.isBlank"

# The types that a branch can have, as they are or converted.
TEXT = {pa.string(), pa.large_string(), pa.string_view()}
NUMBERS = {pa.null(), pa.bool_(), pa.float16(), pa.float32(), pa.float64()}
NUMBERS |= {pa.type_for_alias(f"{sign}int{bits}") for sign in ["", "u"] for bits in [8, 16, 32, 64]}


def write_tree(file: Path, name: str, stream: Any, kept: int) -> None:
    """Writes a TTree with a row for each result, whose first `kept` columns are the input's."""
    results = pa.RecordBatchReader.from_stream(stream)
    with file.open("w+b") as opened, uproot.recreate(opened) as folder:
        folder["sonic"] = results.schema.metadata[b"sonic"].decode()
        tree = _make_tree(folder, name, results.schema, kept)
        for table in _baskets(results):
            tree.extend(_branches(table, kept))


def check_branches(stream: Any) -> None:
    """Fails as `write_tree` would on these columns, which it is given only at the job's end."""
    with uproot.recreate(io.BytesIO()) as folder:
        _make_tree(folder, "Events", pa.RecordBatchReader.from_stream(stream).schema, 0)


def _make_tree(folder: Any, name: str, schema: pa.Schema, kept: int) -> Any:
    no_rows = pa.Table.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)
    types = {key: array.type.content for key, array in _branches(no_rows, kept).items()}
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
    columns = {name: _stored(table[name].combine_chunks()) for name in table.column_names}
    blanks = columns.pop(IS_BLANK, None)
    has_result = np.zeros(len(table), bool)
    for column in list(columns.values())[kept:]:
        has_result |= ak.to_numpy(_filled(column.is_valid()))
    if blanks is not None:
        has_result &= ak.to_numpy(_filled(blanks.is_null()))

    owners = json.loads((table.schema.metadata or {}).get(COLLECTIONS, "{}"))
    branches: list[tuple[str, Any]] = []
    for collection in dict.fromkeys(owners.values()):
        names = [
            name
            for position, (name, column) in enumerate(columns.items())
            if owners.get(name) == collection
            or (position < kept and _is_list(column) and f"{name}_".startswith(f"{collection}_"))
        ]
        if names:
            lists = {name: columns[name] for name in names}
            branches += _counted_together(collection, lists, columns.get(f"n{collection}"))
            owners |= dict.fromkeys([*names, f"n{collection}"], collection)
    others = (_flatten(name, column) for name, column in columns.items() if name not in owners)
    branches = [branch for part in others for branch in part] + branches
    named = _by_name([*branches, (HAS_RESULT, ak.Array(has_result))])
    return {name + RECORDS * bool(array.fields): array for name, array in named.items()}


def _counted_together(
    collection: str, lists: Mapping[str, pa.Array], counter: pa.Array | None
) -> Iterator[tuple[str, Any]]:
    """Makes one list of records of a collection's lists, so that they share its counter."""
    lengths = {name: _lengths(column) for name, column in lists.items()}
    if counter is not None:
        if not (pa.types.is_integer(counter.type) or pa.types.is_null(counter.type)):
            raise ValueError(f"two branches would be named `n{collection}`")
        lengths[f"n{collection}"] = ak.to_numpy(_filled(counter.cast(pa.int64())))
    counts, members = np.max(list(lengths.values()), axis=0), []
    for name, column in lists.items():
        if (lengths[name] != counts).any():
            column = _padded(name, column, counts)
        ending = _branch_name(name).removeprefix(_branch_name(collection))
        for key, values in _flatten(name, column):
            if key != _branch_name(name):
                yield key, values
            elif values.fields:
                members += [(ending + field, values[field]) for field in values.fields]
            else:
                members.append((ending, values))
    yield _branch_name(collection), ak.zip(_by_name(members))


def _padded(name: str, lists: pa.Array, counts: np.ndarray) -> pa.Array:
    """Gives nulls to each event that has no items, as a rejected one may not."""
    lengths = _lengths(lists)
    if ((lengths != counts) & (lengths > 0)).any():
        raise ValueError(f"`{name}` differs in length from the other lists of its collection")
    is_given = np.repeat(lengths > 0, counts)
    items = lists.flatten().take(pa.array(is_given.cumsum() - 1, mask=~is_given))
    return pa.LargeListArray.from_arrays(np.append(0, counts.cumsum()), items)


def _stored(array: pa.Array) -> pa.Array:
    """ROOT has no extension types, such as those that awkward gives its lists."""
    return array.storage if isinstance(array, pa.ExtensionArray) else array


def _is_list(array: pa.Array) -> bool:
    return hasattr(array, "value_lengths") and not pa.types.is_map(array.type)


def _lengths(lists: pa.Array) -> np.ndarray:
    return np.asarray(ak.to_numpy(_filled(lists.value_lengths())), np.int64)


def _branch_name(name: str) -> str:
    """ROOT reads other characters as parts of a branch's type."""
    return "".join(letter if letter.isalnum() else "_" for letter in name)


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
    name, array = _branch_name(name), _stored(array)
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_struct(array.type):
        for field, member in zip(array.type, array.flatten()):
            yield from _flatten(f"{name}_{field.name}", member)
    elif array.type in TEXT or array.type in NUMBERS:
        yield name, _filled(array)
        if not (pa.types.is_floating(array.type) or pa.types.is_null(array.type)):
            yield name + IS_NULL, _filled(array.is_null())
    elif _is_list(array):
        yield from _collections(name, array)
    else:
        raise ValueError(f"`{name}` has the type {array.type}, which a branch cannot have")


def _collections(name: str, lists: pa.Array) -> Iterator[tuple[str, Any]]:
    """A list within a list becomes a member with its lengths, and a collection of its values."""
    counts = _lengths(lists)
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
