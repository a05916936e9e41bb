"""The reader of ROOT files, on baskets and clusters of every size."""

import subprocess
import sys
import tracemalloc
from collections import deque
from unittest.mock import Mock

import awkward as ak
import numpy as np
import pytest
import uproot
from sonic_producers._sonic import trees


def lists(counts, dtype):
    return ak.unflatten(np.arange(sum(counts)).astype(dtype), counts)


@pytest.mark.parametrize("make", ["mktree", "mkrntuple"])
@pytest.mark.parametrize("block_bytes", [1, 1000, 1 << 20])
@pytest.mark.parametrize("compression", [uproot.ZLIB(1), uproot.ZSTD(1)])
def test_every_row_is_read_once_from_any_first_row(monkeypatch, make, block_bytes, compression):
    monkeypatch.setattr(trees, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(trees, "BATCH_BYTES", 2000)
    random = np.random.default_rng(1)
    few, many = random.integers(0, 3, 200), random.integers(0, 40, 200)
    columns = {kind: lists(many, kind) for kind in ["f4", "f8", "i1", "u2", "i8", "bool"]}
    columns |= {"few": lists(few, "i4"), "event": ak.Array(np.arange(200, dtype="u8"))}
    columns |= {"fixed": ak.Array(random.random((200, 3))), "text": ak.Array(map(str, range(200)))}
    with uproot.recreate("a.root", compression=compression) as file:
        tree = getattr(file, make)("Events", {name: part[:1] for name, part in columns.items()})
        for rows in [slice(1, 90), slice(90, 93), slice(93, 150), slice(150, 200)]:
            tree.extend({name: part[rows] for name, part in columns.items()})

    for first in [0, 1, 89, 90, 199, 200]:
        found = trees.Tree("a.root", "Events").read(list(columns), first).read_all()
        assert found.to_pydict() == {name: part[first:].to_list() for name, part in columns.items()}


@pytest.mark.parametrize("block_bytes", [1, 1 << 20])
def test_a_branch_of_objects_is_read_past_its_first_basket(monkeypatch, block_bytes):
    monkeypatch.setattr(trees, "BLOCK_BYTES", block_bytes)
    points = np.arange(60.0).reshape(30, 2)
    with uproot.recreate("a.root") as file:
        written = file.mktree("Events", {"met": "2 * float64"})
        for part in np.split(points, [10, 11, 12, 29]):
            written.extend({"met": part})

    # uproot cannot write objects, so the file has their members and the branch is told their class.
    class Model_TVector2_v3(uproot.Model):
        pass

    members = [("fX", np.dtype(">f8")), ("fY", np.dtype(">f8"))]
    for first in [0, 9, 10, 11, 29]:
        tree = trees.Tree("a.root", "Events")
        tree.tree["met"]._interpretation = uproot.AsStridedObjects(Model_TVector2_v3, members)
        found = tree.read(["met"], first).read_all()["met"].to_pylist()
        assert found == [{"fX": x, "fY": y} for x, y in points[first:]], tree.problem


@pytest.mark.parametrize(("values", "is_left_to_uproot"), [(1 << 20, False), (5 << 20, True)])
def test_arrow_unpacks_a_basket_of_one_zstd_frame(monkeypatch, values, is_left_to_uproot):
    written = lists([3, 0, values], "i4")
    with uproot.recreate("a.root", compression=uproot.ZSTD(1)) as file:
        file.mktree("Events", {"a": written})
    batches = trees.Tree("a.root", "Events").read(["a"], 0)
    spy = Mock(wraps=uproot.compression.decompress)
    monkeypatch.setattr(uproot.compression, "decompress", spy)
    found = batches.read_all()["a"].combine_chunks()
    assert found.value_lengths().to_pylist() == [3, 0, values]
    np.testing.assert_array_equal(found.flatten(), ak.flatten(written).to_numpy())
    assert spy.called == is_left_to_uproot


CLUSTER_BYTES = 32e6


def write_clusters(count, make="mktree", compression=None):
    """Each has 8 columns of about 4 MB."""
    random = np.random.default_rng(1)
    with uproot.recreate("a.root", compression=compression or uproot.ZSTD(1)) as file:
        tree = getattr(file, make)("Events", dict.fromkeys("abcdefgh", "var * float32"))
        for _ in range(count):
            counts = random.integers(1000, 9000, 200)
            zeros = ak.unflatten(np.zeros(counts.sum(), "f4"), counts)
            tree.extend(dict.fromkeys("abcdefgh", zeros))


@pytest.mark.parametrize("make", ["mktree", "mkrntuple"])
def test_batches_that_are_still_in_use_hold_no_cluster(make):
    # tracemalloc sees what zlib unpacks.
    write_clusters(3, make, uproot.ZLIB(1))
    tree = trees.Tree("a.root", "Events")
    tracemalloc.start()
    try:
        deque(tree.read(tree.names, 0), maxlen=2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0.9 < peak / CLUSTER_BYTES < 1.6


# As a job's readers do on a machine of 8 cores, each thread in turn takes a batch.
PEAK = """
import itertools, re, sys
from concurrent.futures import ThreadPoolExecutor
from sonic_producers._sonic.trees import Tree
tree = Tree(sys.argv[1], "Events")
batches = tree.read(tree.names, 0)
for thread in itertools.cycle([ThreadPoolExecutor(1) for _ in range(8)]):
    if thread.submit(next, batches, None).result() is None:
        break
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_does_not_grow_with_the_file():
    def peak(clusters):
        write_clusters(clusters)
        return int(subprocess.check_output([sys.executable, "-c", PEAK, "a.root"])) << 10

    assert peak(30) - peak(3) < CLUSTER_BYTES
