"""Many ROOT files, some of them broken, with friends. ONNX Runtime gives the expected values."""

import os
import shutil
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import awkward as ak
import numpy as np
import onnxruntime
import pytest
import uproot
from coffea.nanoevents import BaseSchema, NanoEventsFactory
from distributed import Client, LocalCluster

from .conftest import BARE, PROGRAMS, run, until

RECIPE = """
model = "dense.onnx"
each = "mu in Muon"
inputs.x = "pad([mu.pt, mu.eta], 8)"
results.Muon_score = "outputs.y[0]"
"""
KEEP = ["--keep", "run,luminosityBlock,event"]
FILES = 200
EMPTY, BRANCHLESS = {0, 50}, {1, 120}
BAD = {2: "missing", 60: "truncated", 61: "treeless", 130: "damaged", 199: "missing"}

# NanoEvents warns of each cross-reference that a file lacks.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:coffea")


@pytest.fixture
def recipe(cms):
    shutil.copy(cms.parent / "recipes/examples/models/dense.onnx", "dense.onnx")
    Path("muon.toml").write_text(RECIPE)
    return "muon.toml"


def write_events(path, seed, events=20, tree="Events"):
    random = np.random.default_rng(seed)
    counts = random.integers(0, 4, events)
    keys = ["pt", "eta", "phi", "mass"]
    values = {key: random.normal(size=counts.sum()).astype("f4") for key in keys}
    branches = {
        "run": np.ones(events, "u4"),
        "luminosityBlock": np.ones(events, "u4"),
        "event": np.arange(events, dtype="u8") + 1000 * seed,
        "Muon": ak.unflatten(ak.zip({**values, "charge": np.ones(counts.sum(), "i4")}), counts),
    }
    with uproot.recreate(path) as file:
        file.mktree(tree, branches)


def scores(muons):
    x = np.zeros((ak.sum(ak.num(muons.pt)), 8), "f4")
    x[:, 0], x[:, 1] = ak.flatten(muons.pt), ak.flatten(muons.eta)
    return onnxruntime.InferenceSession("dense.onnx").run(["y"], {"x": x})[0][:, 0]


def with_friend(parent, friend):
    """The parent's muons with the friend's scores, as coffea reads them."""
    events = NanoEventsFactory.from_root({parent: "Events"}).events()
    friend = NanoEventsFactory.from_root({friend: "Events"}, schemaclass=BaseSchema).events()
    assert events.event.to_list() == friend.event.to_list()
    events["Muon", "score"] = friend.Muon_score
    return events.Muon


@pytest.fixture(scope="module")
def data_set(tmp_path_factory):
    """The paths of all files, in order."""
    folder = tmp_path_factory.mktemp("data")
    paths = [folder / f"nano_{number:03}.root" for number in range(FILES)]
    for number, path in enumerate(paths):
        fault = BAD.get(number)
        tree = "Runs" if fault == "treeless" else "Events"
        events = 5000 if fault == "damaged" else 0 if number in EMPTY else 20
        write_events(path, number, events, tree)
        if number in BRANCHLESS:
            with uproot.recreate(path) as file:
                file.mktree("Events", {"other": "i4"})
        elif fault == "missing":
            path.unlink()
        elif fault == "truncated":
            os.truncate(path, path.stat().st_size // 2)
        elif fault == "damaged":
            with path.open("r+b") as file:
                file.seek(int(uproot.open(path)["Events/Muon_pt"].member("fBasketSeek")[0]) + 200)
                file.write(bytes(100))
    return paths


@pytest.mark.parametrize("on_dask", [False, True])
def test_each_good_file_gets_its_friend_although_the_job_is_killed(recipe, data_set, on_dask):
    Path("files.txt").write_text("\n".join(map(str, data_set)))
    job = ["run", recipe, "--files-from", "files.txt", "--out", "friends/{}.root", *KEEP]
    job += ["--on-file-error", "skip", "--threads", "1"]

    def written():
        return len(list(Path("friends").glob("*.root")))

    with ExitStack() as stack:
        if on_dask:
            options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": "dask"}
            cluster = stack.enter_context(
                LocalCluster(n_workers=2, threads_per_worker=1, **options)
            )
            worker, *_ = stack.enter_context(Client(cluster)).run(os.getpid).values()
            job += ["--dask", cluster.scheduler_address]
        command = [PROGRAMS / "sonic", *job]
        with subprocess.Popen(command, env=BARE, stderr=subprocess.PIPE, text=True) as running:
            until(lambda: written() > 20 or running.poll() is not None)
            os.kill(worker if on_dask else running.pid, signal.SIGKILL)
            assert 20 < written() < FILES - len(BAD)
            report = running.communicate()[1]
        assert running.returncode == (0 if on_dask else -signal.SIGKILL), report
        report = report if on_dask else run("sonic", *job).stderr

    full = [n for n in range(FILES) if n not in {*BAD, *EMPTY, *BRANCHLESS}]
    assert f"files      {FILES} ({len(BAD)} skipped)" in report
    assert f"events     {20 * len(full)} ({20 * len(full)} written" in report
    lines = Path("friends/_bad-files.txt").read_text().splitlines()
    assert lines[1::2] == [str(data_set[number]) for number in BAD]
    assert "there is no tree `Events`" in lines[4] and "cannot read `Muon_pt`" in lines[6]

    friends = {n: Path("friends", path.name) for n, path in enumerate(data_set) if n not in BAD}
    assert sorted(Path("friends").glob("*.root")) == list(friends.values())
    schemas = set()
    for number, path in friends.items():
        friend = uproot.open(path)["Events"]
        schemas.add(str(friend.typenames()))
        assert friend.num_entries == (20 if number in full else 0)
        if number in full:
            parent = uproot.open(data_set[number])["Events"]
            muons = ak.zip({key: parent[f"Muon_{key}"].array() for key in ["pt", "eta"]})
            assert friend["nMuon"].array().to_list() == ak.num(muons).to_list()
            found = ak.flatten(friend["Muon_score"].array())
            np.testing.assert_allclose(found, scores(muons), atol=1e-5)
    assert len(schemas) == 1, schemas
    muons = with_friend(str(data_set[3]), str(friends[3]))
    np.testing.assert_allclose(ak.flatten(muons.score), scores(muons), atol=1e-5)


def test_the_scores_of_one_job_feed_the_next_in_the_tree_that_the_name_gives(recipe):
    Path("in").mkdir()
    for seed in range(2):
        write_events(f"in/{seed}.root", seed, tree="nano/Skim")
    run("sonic", "run", recipe, "in/*.root:nano/Skim", "--out", "first/{}.root", *KEEP)
    second = ["run", recipe, "in:nano/Skim", "--result", "sum=mu.score + mu.pt", "--friend"]
    run("sonic", *second, "first/{}.root", "--out", "second.parquet")
    events = uproot.concatenate("in/*.root:nano/Skim", how="zip")
    expected = scores(events.Muon) + ak.flatten(events.Muon.pt)
    found = ak.to_numpy(ak.flatten(ak.from_parquet("second.parquet")["sum"]))
    np.testing.assert_allclose(np.sort(found), np.sort(expected), atol=1e-5)

    shutil.copy("first/0.root", "first/1.root")
    refusal = run("sonic", *second, "first/{}.root", status=1).stderr
    assert "in/1.root: its friend first/1.root has other events: in row 1" in refusal
