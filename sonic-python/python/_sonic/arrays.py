"""Turns each kind of array into Arrow, and the results back into that kind."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from . import errors

# Chooses from all names those of the columns that may be needed.
Choose = Callable[[list[str]], list[str]]
# Tells from all names, and a table that shows some types, the way to each value that is needed.
Reads = Callable[[list[str], pa.Table], list[list[str]]]
# Gives, for some columns of records, the only members that may be needed.
Members = Callable[[], Mapping[str, list[str]]]


@dataclass
class Events:
    names: list[str]
    table: pa.Table
    # Makes the caller's kind of array from the results and, for each event, its row among them.
    convert: Callable[[pa.Table, np.ma.MaskedArray], Any]
    # Which of the caller's events the table has, if some are None.
    is_present: np.ndarray | None = None
    # Shows the types of the columns that may be needed, if `table` has only those that are.
    types: pa.Table | None = None

    def index(self, row: int) -> int:
        return row if self.is_present is None else int(np.flatnonzero(self.is_present)[row])

    def same_kind(self, results: Any, has_result: bytes) -> Any:
        found = np.frombuffer(has_result, bool)
        if self.is_present is not None:
            found, of_present = self.is_present.copy(), found
            found[self.is_present] = of_present
        rows = np.ma.masked_array(found.cumsum() - 1, ~found)
        return self.convert(pa.table(results), rows)


def wrap(
    events: Any, choose: Choose, needed: list[str], members: Members = dict, gathers: bool = True
) -> Events:
    """If it `gathers`, a column of records is left out once some of its members are columns."""
    if _is_from("awkward", "Array", events):
        return _from_awkward(events, choose, needed, members(), gathers)
    if isinstance(events, Mapping):
        names = [name for name in events if isinstance(name, str)]
        columns = {name: events[name] for name in choose(names)}
        return Events(names, _table(columns, _to_arrow), _to_numpy)
    if _is_from("pandas", "DataFrame", events):
        names = [name for name in events.columns if isinstance(name, str)]
        table = _table({name: events[name] for name in choose(names)}, _series_to_arrow)
        return Events(names, table, partial(_to_pandas, events.index))
    if _is_from("polars", "DataFrame", events):
        table = pa.table(events.select(choose(events.columns)))
        return Events(events.columns, table, lambda *found: type(events)(_spread(*found)))
    if isinstance(events, pa.RecordBatch):
        names = events.schema.names
        return Events(names, pa.table(events.select(choose(names))), _to_batch)
    if hasattr(events, "__arrow_c_stream__"):
        table = pa.table(events)
        return Events(table.column_names, table.select(choose(table.column_names)), _spread)
    raise TypeError(
        f"events must be an awkward array, an Arrow table, a data frame or a dict of numpy arrays, "
        f"not {type(events).__name__}"
    )


def wrap_by_types(events: Any, choose: Choose, needed: list[str], reads: Reads) -> Events:
    """Finds the types of the columns that may be needed, and then takes only what `reads` says."""
    sample = events
    if _is_from("awkward", "Array", events):
        sample = type(events)(events.layout.form.length_zero_array())
    elif hasattr(events, "__arrow_c_stream__") and not hasattr(events, "__len__"):
        # A stream can be read only once.
        sample = events = pa.table(events)

    def only(names: list[str]) -> Choose:
        return lambda given: [name for name in given if name in names]

    names = wrap(sample, only([]), needed, gathers=False).names
    try:
        types = wrap(sample, choose, needed, gathers=False).table
    except errors.SettingsError:
        # A column that cannot be converted gets no type, and matters only if it is read.
        usable = {}
        for name in choose(names):
            with suppress(errors.SettingsError):
                usable[name] = wrap(sample, only([name]), needed, gathers=False).table[name][:0]
        types = pa.table(usable)
    paths = reads(names, types)
    members: dict[str, list[str]] = {}
    for name, *inner in paths:
        if [name] not in paths and inner[0] not in members.setdefault(name, []):
            members[name].append(inner[0])
    given = wrap(events, only([path[0] for path in paths]), needed, lambda: members, gathers=False)
    return replace(given, types=types.slice(0, 0))


def _spread(results: pa.Table, rows: np.ma.MaskedArray) -> pa.Table:
    return results.take(pa.array(rows)) if rows.mask.any() else results


def _to_pandas(index: Any, results: pa.Table, rows: np.ma.MaskedArray) -> Any:
    return _spread(results, rows).to_pandas(integer_object_nulls=True).set_index(index)


def _to_batch(results: pa.Table, rows: np.ma.MaskedArray) -> pa.RecordBatch:
    table = _spread(results, rows)
    return pa.record_batch([column.combine_chunks() for column in table.columns], table.schema)


def _table(columns: Mapping[str, Any], convert: Callable[[Any], pa.Array]) -> pa.Table:
    arrays = {}
    for name, values in columns.items():
        try:
            arrays[name] = convert(values)
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            raise errors.SettingsError(f"column `{name}` cannot be used: {error}") from error
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"`{name}` has {len(array)}" for name, array in arrays.items())
        raise errors.SettingsError(f"the columns differ in their number of events: {lengths}")
    return pa.table(arrays)


def _is_from(library: str, kind: str, value: Any) -> bool:
    """A library that was never imported made no array, so none is imported to find out."""
    return library in sys.modules and isinstance(value, getattr(sys.modules[library], kind))


def _from_awkward(
    events: Any, choose: Choose, needed: list[str], members: Mapping[str, list[str]], gathers: bool
) -> Events:
    """Touches only the columns that it takes, since the others may be yet to be read."""
    import awkward as ak

    if ak.backend(events) not in ("cpu", "typetracer"):
        raise TypeError(
            f"the array's values must be in memory, but its backend is {ak.backend(events)}"
        )
    has_values, is_present = not is_typetracer(events), None
    if has_values and isinstance(events.type.content, ak.types.OptionType):
        is_present = ~ak.to_numpy(ak.is_none(events))

    def present(values: Any) -> Any:
        return values if is_present is None else values[is_present]

    if events.ndim > 1 or not events.fields:
        # The event is a list or a single value, or the array is empty and has no type.
        events = present(events)
        nothing = {name: pa.nulls(0) for name in needed if has_values and len(events) == 0}
        table = pa.table(nothing) if nothing else _table({"events": events}, _to_arrow)
        return Events(table.column_names, table, _to_awkward, is_present)

    paths: dict[str, tuple[str, ...]] = {name: (name,) for name in events.fields}
    # NanoEvents has `PFCands_pt` as `PFCands.pt`.
    for collection in {name.partition("_")[0] for name in needed} & paths.keys():
        flat = {f"{collection}_{name}": (collection, name) for name in events[collection].fields}
        paths = {**flat, **paths}
    names = list(paths)
    chosen = choose(names)
    if gathers:
        gathered = {paths[name][0] for name in chosen if len(paths[name]) > 1}
        chosen = [name for name in chosen if name not in gathered]
        names = [name for name in names if name in chosen or name not in choose([name])]

    def column(name: str) -> Any:
        values = events[paths[name]]
        fields = [field for field in values.fields if field in members.get(name, ())]
        return present(values[fields] if fields else values)

    table = _table({name: column(name) for name in chosen}, _to_arrow)
    return Events(names, table, _to_awkward, is_present)


def _to_awkward(results: pa.Table, rows: np.ma.MaskedArray) -> Any:
    import awkward as ak

    def without_needless_option(layout: Any, continuation: Any, **_: object) -> Any:
        layout = continuation()
        is_needless = (
            layout.is_option
            and not layout.content.is_unknown
            and layout.mask_as_bool(valid_when=True).all()
        )
        return layout.project() if is_needless else layout

    array = ak.transform(without_needless_option, ak.from_arrow(results))
    if not rows.mask.any():
        return array
    index = ak.index.Index64(rows.filled(-1))
    return ak.Array(ak.contents.IndexedOptionArray.simplified(index, array.layout))


def to_optional(results: pa.Table, rows: np.ma.MaskedArray) -> Any:
    """An awkward array in which anything may be None, so that its type hangs on no value."""
    import awkward as ak

    index = ak.index.Index64(rows.filled(-1))
    return ak.Array(ak.contents.IndexedOptionArray.simplified(index, ak.from_arrow(results).layout))


def is_typetracer(values: Any) -> bool:
    """Whether this is an awkward array with a type but no values."""
    is_awkward = _is_from("awkward", "Array", values)
    return is_awkward and sys.modules["awkward"].backend(values) == "typetracer"


def typetracer(results: Any) -> Any:
    """An array of unknown length, with the type that `to_optional` gives such results."""
    no_rows = to_optional(pa.table(results), np.ma.masked_array([], dtype=np.int64))
    return type(no_rows)(no_rows.layout.to_typetracer(forget_length=True))


def _series_to_arrow(series: Any) -> pa.Array:
    if series.dtype == object:
        # Only a whole cell can be missing to pandas. A NaN within a list is a number.
        cells = zip(series, series.isna())
        return pa.array([None if is_missing else _plain(cell) for cell, is_missing in cells])
    return pa.array(series)


def _plain(item: Any) -> Any:
    """Within a list, Arrow ignores an array's mask, and takes one dimension in one byte order."""
    if isinstance(item, dict):
        return {key: _plain(part) for key, part in item.items()}
    if isinstance(item, (list, tuple)) and item and not np.isscalar(item[0]):
        return [_plain(part) for part in item]
    if not isinstance(item, np.ndarray):
        return item
    if item.dtype == object:
        return [_plain(part) for part in item.tolist()]
    return item.tolist() if item.ndim != 1 or np.ma.is_masked(item) else _native(item)


def _native(values: np.ndarray) -> np.ndarray:
    """Arrow refuses the byte order in which ROOT stores numbers."""
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _to_arrow(values: Any) -> pa.Array:
    if is_typetracer(values):
        # This tells dask-awkward that the values will be needed.
        sys.modules["awkward"].typetracer.touch_data(values)
        values = type(values)(values.layout.form.length_zero_array())
    if _is_from("awkward", "Array", values):
        return sys.modules["awkward"].to_arrow(values, extensionarray=False)
    if isinstance(values, (list, tuple)):
        return pa.array([_plain(item) for item in values])
    if not isinstance(values, np.ndarray):
        return pa.array(values)
    if values.dtype == object and values.ndim == 1:
        return _to_arrow(values.tolist())
    array = pa.array(_native(values).ravel())
    for depth in reversed(range(1, values.ndim)):
        offsets = np.arange(np.prod(values.shape[:depth]) + 1) * values.shape[depth]
        array = pa.LargeListArray.from_arrays(offsets, array)
    return array


def _to_numpy(results: pa.Table, rows: np.ma.MaskedArray) -> dict[str, np.ndarray]:
    def spread(values: np.ndarray) -> np.ndarray:
        if not rows.mask.any():
            return values
        masked = np.ma.masked_array(np.zeros((len(rows), *values.shape[1:]), values.dtype), True)
        masked[~rows.mask] = values
        return masked

    return {
        name: spread(_arrow_to_numpy(results[name].combine_chunks()))
        for name in results.column_names
    }


def _arrow_to_numpy(array: pa.Array) -> np.ndarray:
    """Lists of one length become a dimension, and others an array of objects."""
    if pa.types.is_list(array.type) and array.null_count == 0:
        lengths = np.unique(array.value_lengths())
        if len(lengths) == 1:
            items = _arrow_to_numpy(array.flatten())
            return items.reshape(len(array), lengths[0], *items.shape[1:])
    if pa.types.is_integer(array.type) and array.null_count:
        return np.ma.masked_array(array.fill_null(0).to_numpy(), array.is_null())
    return np.asarray(array.to_numpy(zero_copy_only=False, writable=True))
