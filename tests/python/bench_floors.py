"""The parts of a job's floor. Each prints the seconds of CPU that its work alone has taken.

    READER RECIPE EVENTS                    reads and unpacks the recipe's columns
    socket ENTRIES TIMES                    writes as many bytes as the tensors have to a socket
    engine NETWORK BATCH ENTRIES TIMES      runs ONNX Runtime on the ready tensors
    engines NETWORK BATCH ENTRIES TIMES     the same on two threads, which each take half

ENTRIES is the Parquet file of `sonic run --entries`, whose tensors count so many TIMES.
"""

import os
import socket
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import uproot
from bench_job import COLUMNS
from bench_recipes import RECIPES, session

# More threads would only add their own cost.
os.environ["POLARS_MAX_THREADS"] = "1"
import polars


def columns_of(recipe: str) -> list[str]:
    return COLUMNS if recipe == "deepmet" else RECIPES[recipe].columns


def with_pyarrow(recipe: str, path: str) -> None:
    file = pq.ParquetFile(path)
    # A tenth of a row group stays in the cache.
    rows = file.metadata.row_group(0).num_rows // 10
    for _ in file.iter_batches(rows, columns=columns_of(recipe), use_threads=False):
        pass


def with_polars(recipe: str, path: str) -> None:
    for _ in polars.scan_parquet(path).select(columns_of(recipe)).collect_batches():
        pass


def with_polars_by_group(recipe: str, path: str) -> None:
    footer, scan = pq.read_metadata(path), polars.scan_parquet(path).select(columns_of(recipe))
    rows = footer.row_group(0).num_rows
    for first in range(0, footer.num_rows, rows):
        scan.slice(first, rows).collect()


def with_uproot(recipe: str, path: str) -> None:
    tree, columns = uproot.open(path)["Events"], columns_of(recipe)
    for _ in tree.iterate(columns, step_size=tree.common_entry_offsets(filter_name=columns)[1]):
        pass


def entries(path: str, per_event: bool) -> Iterator[dict[str, np.ndarray]]:
    """The inputs, stacked for all entries that have the same shapes."""
    table = pq.read_table(path).drop_columns(COLUMNS[:3] if per_event else [])
    shapes, flat = {}, {}
    for name in table.column_names:
        lists = table[name].combine_chunks()
        lists = (lists if per_event else lists.flatten()).drop_null()
        sizes, first = [], np.arange(len(lists))
        while pa.types.is_list(lists.type):
            sizes.append(lists.value_lengths().to_numpy()[first])
            first, lists = (
                lists.offsets.to_numpy()[first] - lists.offsets[0].as_py(),
                lists.flatten(),
            )
        shapes[name] = np.stack(sizes, axis=1).tolist()
        flat[name] = np.split(lists.to_numpy().astype("f4"), first[1:])
    alike = defaultdict(list)
    for entry, own in enumerate(zip(*shapes.values(), strict=True)):
        alike[repr(own)].append(entry)
    for rows in alike.values():
        yield {
            name: np.stack([flat[name][row] for row in rows]).reshape(-1, *shapes[name][rows[0]])
            for name in flat
        }


def tensors(path: str) -> list[dict[str, np.ndarray]]:
    return list(entries(path, per_event=COLUMNS[0] in pq.read_schema(path).names))


def to_socket(path: str, times: str) -> float:
    size = float(times) * sum(own.nbytes for alike in tensors(path) for own in alike.values())
    request, listener = bytes(256 << 10), socket.create_server(("127.0.0.1", 0))
    sender = socket.socket()
    sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
    sender.connect(listener.getsockname())
    receiver, _ = listener.accept()

    def sink() -> None:
        room = bytearray(len(request))
        while receiver.recv_into(room, len(room), socket.MSG_WAITALL):
            receiver.sendall(b"!")

    threading.Thread(target=sink, daemon=True).start()
    # Four requests are in flight, as in the benchmark of one request.
    started = time.thread_time()
    for sent in range(round(size / len(request))):
        if sent >= 4:
            sender.recv(1)
        sender.sendall(request)
    return time.thread_time() - started


def in_engine(threads: int, network: str, batch: str, path: str, times: str) -> float:
    engine = session(network)
    # A network that TensorFlow has exported adds this to each name.
    names = {own.name.removesuffix(":0"): own.name for own in engine.get_inputs()}
    batches = [
        {names[name]: own[first : first + int(batch)] for name, own in alike.items()}
        for alike in tensors(path)
        for first in range(0, len(next(iter(alike.values()))), int(batch))
    ]
    engine.run(None, batches[0])
    # Past some turns, more would only make the benchmark longer.
    turns, started = min(round(float(times)), 20), time.process_time()

    def work(first: int) -> None:
        for inputs in (turns * batches)[first::threads]:
            engine.run(None, inputs)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, range(threads)))
    return (time.process_time() - started) * float(times) / turns


def main(floor: str, *arguments: str) -> float:
    if floor == "socket":
        return to_socket(*arguments)
    if floor.startswith("engine"):
        return in_engine(1 if floor == "engine" else 2, *arguments)
    started = time.process_time()
    globals()[f"with_{floor}"](*arguments)
    return time.process_time() - started


print(main(*sys.argv[1:]))
