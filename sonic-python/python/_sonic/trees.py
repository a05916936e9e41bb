"""Reads the columns of a ROOT file's tree with uproot, as small Arrow batches.

uproot unpacks whole baskets, or whole clusters of an RNTuple, and their size is the file's choice.
So each column is held one *block* of them at a time, and a batch copies a slice of every block.
"""

from __future__ import annotations

import weakref
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import uproot
from uproot.models.TBasket import Model_TBasket

# Smaller baskets are joined into a block of at least this size.
BLOCK_BYTES = 512 << 10
# A batch is used while it is still in the processor's cache.
BATCH_BYTES = 4 << 20
# A ROOT file has its UUID within this much of its start.
HEADER_BYTES = 80
# ROOT compresses this much at most in one frame, and puts a header of 9 bytes before each frame.
FRAME_BYTES = 0xFFFFFF


def find(url: str) -> tuple[int, bytes]:
    """The size and the header of the ROOT file at `url`."""
    try:
        file = uproot.ReadOnlyFile(url)
    except FileNotFoundError as error:
        # This error's text is only the URL, even where the server has refused a token.
        raise OSError(error.__cause__ or "there is no such file") from None
    with file:
        return int(file.fEND), file.chunk(0, HEADER_BYTES).raw_data[:HEADER_BYTES].tobytes()


class Tree:
    """A TTree or an RNTuple."""

    def __init__(self, file: str, name: str) -> None:
        # uproot would find a chain of URLs in a path with `::`, and an object's name after a colon.
        self.is_local = is_local = Path(file).exists()
        source = Path(file).open("rb") if is_local else {file: None}  # noqa: SIM115
        # Another thread would gain nothing for a local file, since each read is waited for.
        folder = uproot.open(source, array_cache=None, use_threads=not is_local)
        # uproot's objects refer to each other, so the file would stay open until a full collection.
        weakref.finalize(self, folder.close).atexit = False
        if is_local and (size := Path(file).stat().st_size) < folder.file.fEND:
            raise ValueError(f"the file is cut short: it has {size} of {folder.file.fEND} bytes")
        trees = folder.keys(cycle=False, filter_classname=["TTree", "TNtuple*", "ROOT::*RNTuple"])
        if name not in trees:
            raise ValueError(f"there is no tree `{name}`; --tree can name one of {trees}")
        self.tree = folder[name]
        self.rows = int(self.tree.num_entries)
        self.paths = _paths(self.tree)
        self.names = list(self.paths)
        # Why a stream ended early. An exception would reach the job with a traceback in its text.
        # A stream of no columns ends at once, since its batches have no rows.
        self.problem = "none of its columns is needed, so its events cannot be read"

    def read(self, names: list[str], first_row: int) -> pa.RecordBatchReader:
        columns = [self._column(name) for name in names]
        schema = pa.schema([column.field for column in columns])
        return pa.RecordBatchReader.from_batches(schema, self._batches(columns, schema, first_row))

    def _column(self, name: str) -> _Column:
        try:
            return _Column(self.tree, name, self.paths[name], self.is_local)
        except Exception as error:
            raise ValueError(f"cannot read `{name}`: {_told(error)}") from None

    def _batches(
        self, columns: list[_Column], schema: pa.Schema, row: int
    ) -> Iterator[pa.RecordBatch]:
        # The job's threads take turns to read, and malloc keeps what is freed for the thread that
        # allocated it. If each unpacked blocks, each would come to keep a set of them.
        with ThreadPoolExecutor(1) as unpacker:
            while row < self.rows:
                due = [column for column in columns if row >= column.stop]
                if due and (problem := unpacker.submit(_load, due, row).result()):
                    self.problem = problem
                    return
                rows = max(1, int(BATCH_BYTES / (1 + sum(column.row_bytes for column in columns))))
                # A resumed job gives the same bits only if batches end where they would have.
                rows -= (row - max((column.start for column in columns), default=0)) % rows
                stop = min(row + rows, self.rows, *(column.stop for column in columns))
                arrays = [column.slice(row, stop) for column in columns]
                yield pa.RecordBatch.from_arrays(arrays, schema=schema)
                row = stop


def _load(columns: list[_Column], row: int) -> str | None:
    """Gives each column its block with this row, or tells why one has none."""
    for column in columns:
        try:
            column.load(row)
        except Exception as error:
            return f"cannot read `{column.field.name}` from row {row + 1}: {_told(error)}"
    return None


def _paths(tree: Any) -> dict[str, str]:
    """uproot's key for each name of a branch or a field.

    A part of a split object is `Jet/Jet.PT` among uproot's keys, and `Jet.PT` in its arrays. It has
    the second name too, unless another branch has that.
    """
    keys = tree.keys(recursive=isinstance(tree, uproot.TTree))
    # uproot takes many seconds to list an RNTuple's keys recursively.
    keys += [field.path for field in getattr(tree, "all_fields", ()) if field.path]
    paths = {path: path for path in keys}
    parts = [(path.rpartition("/")[2], path) for path in paths if "/" in path]
    counts = Counter(name for name, _ in parts)
    return paths | {name: path for name, path in parts if counts[name] == 1 and name not in paths}


def _told(error: BaseException) -> str:
    """uproot's messages go on with the file's name, and dumps of its bytes."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


class _Column:
    """A branch or a field, and its block with the rows from `start` to `stop`."""

    block: pa.Array | _Basket

    def __init__(self, tree: Any, name: str, path: str, is_local: bool) -> None:
        self.source, self.rows = tree[path], int(tree.num_entries)
        self.start = self.stop = 0
        self.row_bytes = 0.0
        self.has_objects = False
        # uproot 5.7 fails on a range of objects of a fixed size that ends where a basket starts.
        self.bad_stops: set[int] = set()
        if isinstance(tree, uproot.TTree):
            kind = self.source.interpretation
            self.has_objects = type(getattr(kind, "content", kind)) is not uproot.AsDtype
            # A split object's parts have the baskets, and it may have none itself.
            parts = [self.source, *self.source.itervalues(recursive=True)]
            for part in parts:
                if isinstance(part.interpretation, uproot.AsStridedObjects):
                    self.bad_stops.update(part.entry_offsets[:-1])
            largest = max(parts, key=lambda part: (part.entry_offsets[-1], part.uncompressed_bytes))
            self.edges = largest.entry_offsets
            self.least_rows = max(1, BLOCK_BYTES * self.rows // max(1, largest.uncompressed_bytes))
            # Joining saves requests to a server. But on a disk, it pays only for the smallest.
            is_sizable = largest.uncompressed_bytes >= len(self.edges) * BLOCK_BYTES // 16
            if is_local and is_sizable and _Basket.can_hold(self.source):
                self.least_rows = 1
        else:
            self.edges = [*(part.num_first_entry for part in tree.cluster_summaries), self.rows]
            self.least_rows = 1
        # The range at the end unpacks nothing, but its objects have members that others lack.
        row = 0 if self.has_objects else self.rows
        self.field = pa.field(name, self._array(row, row).type)

    def load(self, row: int) -> None:
        if row >= self.edges[-1]:
            raise ValueError(f"it has {self.edges[-1]} events, but the tree has {self.rows}")
        # The new block can then take the old one's memory.
        self.block = pa.nulls(0)
        # The blocks are the same from whichever row the reading starts.
        while self.stop <= row:
            first = bisect_right(self.edges, self.stop) - 1
            end = min(bisect_left(self.edges, self.stop + self.least_rows), len(self.edges) - 1)
            self.start, self.stop = self.edges[first], self.edges[end]
        if end == first + 1 and _Basket.can_hold(self.source):
            self.block = _Basket(self.source, first, self.field.type)
        else:
            array = self._array(self.start, self.stop)
            array.validate(full=True)
            self.block = array
        if len(self.block) != self.stop - self.start:
            raise ValueError("the file is damaged: a basket has the wrong number of events")
        self.row_bytes = self.block.nbytes / len(self.block)

    def slice(self, start: int, stop: int) -> pa.Array:
        part = self.block.slice(start - self.start, stop - start)
        # A view would keep its block in memory beside the next, until its events had been decoded.
        return part if isinstance(self.block, _Basket) else pa.concat_arrays([part])

    def _array(self, start: int, stop: int) -> pa.Array:
        # An empty range does not show the members of objects.
        end = max(stop, start + self.has_objects)
        while end in self.bad_stops:
            end += 1
        array = self.source.array(entry_start=start, entry_stop=end)
        return ak.to_arrow(array, extensionarray=False)[: stop - start]


class _Basket:
    """Lists of plain values, left in their basket. Only a slice gets the machine's byte order."""

    @staticmethod
    def can_hold(branch: Any) -> bool:
        kind = getattr(branch, "interpretation", None)
        if not (isinstance(kind, uproot.AsJagged) and type(kind.content) is uproot.AsDtype):
            return False
        return kind.content.from_dtype.kind in "biuf"

    def __init__(self, branch: Any, number: int, kind: pa.DataType) -> None:
        lists = branch.interpretation.basket_array(
            *_unpack(branch, number), branch, branch.context, 0, None, {}
        )
        self.offsets, self.values, self.type = lists.offsets.astype(np.int64), lists.content, kind
        if (np.diff(self.offsets, prepend=0, append=len(self.values)) < 0).any():
            raise ValueError("the file is damaged: a basket's events are not in order within it")
        self.nbytes = self.offsets.nbytes + self.values.nbytes

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def slice(self, offset: int, length: int) -> pa.Array:
        offsets = self.offsets[offset : offset + length + 1]
        values = self.values[offsets[0] : offsets[-1]].astype(self.values.dtype.newbyteorder("="))
        data = np.packbits(values, bitorder="little") if values.dtype == bool else values
        items = pa.Array.from_buffers(self.type.value_type, len(values), [None, pa.py_buffer(data)])
        buffers = [None, pa.py_buffer(offsets - offsets[0])]
        return pa.Array.from_buffers(self.type, length, buffers, children=[items])


def _unpack(branch: Any, number: int) -> tuple[np.ndarray, np.ndarray | None, Any]:
    """A basket's data, the offsets of its events in bytes, and the basket.

    uproot copies zstd through two buffers into new memory, which makes a large basket cost half as
    much again. So the usual kind of basket goes to Arrow, which unpacks into memory that it reuses.
    """
    if number >= branch.num_baskets - len(branch.embedded_baskets):
        basket = branch.basket(number)
        return basket.data, basket.byte_offsets, basket

    chunk, cursor = branch.basket_chunk_cursor(number)

    def read(with_data: bool) -> Any:
        context, file = {"basket_num": number, "read_basket": with_data}, branch.file
        return Model_TBasket.read(chunk, cursor.copy(), context, file, file, branch)

    basket = read(with_data=False)
    key_bytes, size = basket.member("fKeylen"), basket.member("fObjlen")
    frame = chunk.raw_data[key_bytes:]
    if len(frame) < size <= FRAME_BYTES and frame[:2].tobytes() == b"ZS" and basket.border < size:
        data = np.frombuffer(pa.decompress(frame[9:], size, "zstd"), np.uint8)
        # After the values come a count, and where each event starts, counted from the key.
        starts = data[basket.border :].view(">i4")[1:-1] - key_bytes
        return data[: basket.border], np.append(starts, basket.border), basket
    basket = read(with_data=True)
    return basket.data, basket.byte_offsets, basket
