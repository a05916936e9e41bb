"""Recipes on ROOT files, on Dask and on arrays. `reference.py` gives the expected values."""

import json
import pickle
import shutil
import sys
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import uproot
from coffea.nanoevents import BaseSchema, NanoAODSchema, NanoEventsFactory
from distributed import LocalCluster

import sonic

from .conftest import run

# The model `dense` has 8 inputs. These results are simple enough to be computed here.
RECIPE = """
model = "dense.onnx"
each = "mu in Muon if mu.pt > 5"
parameters.scale = 1.0
inputs.x = "pad([log(mu.eta)], 8)"

[results]
Muon_scaled = "scale * mu.pt"
Muon_score = "outputs.y[0]"
Muon_place = "index(mu)"
"""
MUONS = [[{"pt": 10.0, "eta": 1.0}, {"pt": 2.0, "eta": 1.0}], [], [{"pt": 20.0, "eta": 2.0}]]
SCALED = [[10, None], [], [20]]

# NanoEvents warns of each cross-reference that a file lacks.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:coffea")


@pytest.fixture
def examples(cms):
    return cms.parent / "recipes/examples"


@pytest.fixture
def recipe(examples):
    shutil.copy(examples / "models/dense.onnx", "dense.onnx")
    Path("muon.toml").write_text(RECIPE)
    return "muon.toml"


def rows(ran):
    return [json.loads(line) for line in ran.stdout.splitlines()]


def assert_close(found, expected, tolerance):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair, tolerance)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, abs=tolerance)
    else:
        assert found == expected


def write_tree(path, muons=MUONS):
    with uproot.recreate(path) as file:
        file.mktree("Events", {"Muon": ak.Array(muons), "id": np.arange(len(muons))})


def nano_events(path, schema=NanoAODSchema, **options):
    factory = NanoEventsFactory.from_root({str(path): "Events"}, schemaclass=schema, **options)
    return factory.events()


@pytest.mark.parametrize("name", ["deepmet", "event", "grid", "muon", "particlenet"])
def test_each_example_agrees_with_the_reference(cms, examples, name):
    path, tree = examples / f"{name}.toml", cms / "events/pfnano.root"
    # The reference takes seconds for each event of the grid.
    count = 1 if name == "grid" else 10
    branches = ["Jet*", "MET_*", "Muon_*", "PFCands_*", "SV_*", "event"]
    ak.to_parquet(uproot.open(tree)["Events"].arrays(filter_name=branches)[:count], "in.parquet")
    expected = rows(run(sys.executable, examples.parent / "reference.py", path, "in.parquet"))
    tolerance = 0.01 if name == "deepmet" else 1e-4
    for file in [tree, cms / "events/pfnano_rntuple.root"]:
        assert_close(rows(run("sonic", "run", path, file))[:count], expected, tolerance)
    with sonic.Recipe(path) as recipe:
        flat = uproot.open(tree)["Events"].arrays(recipe.columns)
        for events in [flat, nano_events(tree)]:
            assert_close(recipe(events[:count]).to_list(), expected, tolerance)


def test_check_takes_a_root_file_and_suggests_from_all_its_branches(cms, examples):
    check = ["check", examples / "muon.toml", cms / "events/pfnano.root"]
    lines = [line.split(maxsplit=1) for line in run("sonic", *check).stdout.splitlines()]
    assert ["Muon_jetIdx", "var * integer"] in lines and ["Muon_score", "var * float32"] in lines
    assert "`PV_npvs`" in run("sonic", *check, "--where", "PV_nvps > 1", status=1).stderr


@pytest.mark.parametrize("keep", ["id", "Muon_pt", "nMuon", "nMuon,Muon_pt,Muon_eta"])
def test_results_share_the_counter_of_their_collection(recipe, keep):
    write_tree("in.root", [*MUONS, [{"pt": 6.0, "eta": -1.0}, {"pt": 7.0, "eta": 1.0}]])
    run("sonic", "run", recipe, "in.root", "--out", "out.root", "--keep", keep, "--on-error=skip")
    tree = uproot.open("out.root")["Events"]
    lists = {name for name in tree.keys() if name.startswith("Muon_")}  # noqa: SIM118
    assert {tree[name].count_branch.name for name in lists} == {"nMuon"}
    assert {*keep.split(","), "Muon_place_isNull"} <= {*tree.keys()}
    assert tree["Muon_score"].typename == "float[]"
    found = tree.arrays()
    assert found.nMuon.to_list() == [2, 0, 1, 2]
    assert found.hasResult.to_list() == [True, True, True, False]
    assert ak.nan_to_none(found.Muon_scaled).to_list() == [*SCALED, [None, None]]
    assert found.Muon_place_isNull.to_list() == [[False, True], [], [False], [True, True]]
    assert json.loads(uproot.open("out.root")["sonic"])["settings"]["recipe"] == RECIPE


def test_nano_events_see_a_result_beside_the_muons_own_fields(cms, examples):
    own = ",".join(f"Muon_{name}" for name in ["pt", "eta", "phi", "mass", "charge"])
    keep = ["--keep", f"run,luminosityBlock,event,{own}"]
    run("sonic", "run", examples / "muon.toml", cms / "events/pfnano.root", "--out=o.root", *keep)
    muons = nano_events("o.root").Muon
    assert ak.all(np.isnan(muons.score) == (muons.pt <= 5)) and ak.any(muons.pt > 5)


def test_dask_runs_a_recipe_from_a_relative_path(recipe):
    write_tree("in.root")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": "dask"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        job = ["run", recipe, "in.root", "--dask", cluster.scheduler_address]
        run("sonic", *job, "--out", "there", "--set", "producer.scale=2")
        run("sonic", *job, "--out", "entries/{}.parquet", "--entries")
    found = nano_events("there/in.root", BaseSchema).Muon_scaled
    assert ak.nan_to_none(found).to_list() == [[20, None], [], [40]]
    assert ak.from_parquet("entries/in.parquet").x[0].to_list() == [[0] * 8, None]


def test_every_kind_of_array_comes_back_as_its_kind(recipe):
    flat = {f"Muon_{key}": [[mu[key] for mu in own] for own in MUONS] for key in ["pt", "eta"]}
    table, producer = pa.table(flat), sonic.Recipe(recipe)
    assert producer.columns == ["Muon_eta", "Muon_pt"]
    for events, kind in [
        (ak.Array(flat), ak.Array),
        (ak.Array({"Muon": MUONS}), ak.Array),
        (table, pa.Table),
        (table.to_reader(), pa.Table),
        (pl.DataFrame(flat), pl.DataFrame),
        (pd.DataFrame(flat), pd.DataFrame),
        ({**flat, "Muon_idle": [object()] * 3}, dict),
    ]:
        results = producer(events)
        assert isinstance(results, kind)
        column = results["Muon_scaled"]
        lists = column.to_pylist() if kind is pa.Table else [list(own) for own in column]
        # numpy has NaN for None.
        assert pa.array(lists, from_pandas=True).to_pylist() == SCALED


def test_nano_events_load_only_what_is_used(cms, recipe):
    loaded = []
    events = nano_events(cms / "events/pfnano.root", access_log=loaded)
    sonic.Recipe(recipe, on_error="skip")(events)
    assert {getattr(own, "branch", own) for own in loaded} == {"nMuon", "Muon_pt", "Muon_eta"}


def test_nano_events_give_a_member_under_another_name(cms, recipe):
    events = nano_events(cms / "events/pfnano.root")
    columns = {"Muon_pt": "Muon_nTrackerLayers", "Muon_eta": "Muon_pt"}
    producer, layers = sonic.Recipe(recipe, columns=columns), events.Muon.nTrackerLayers
    expected = ak.mask(layers, layers > 5)
    assert ak.any(layers > 5)
    assert producer(events).Muon_scaled.to_list() == expected.to_list()


def test_parameters_are_keywords_and_a_pickle_has_them(recipe):
    original = sonic.Recipe(recipe, scale=2)
    copy = pickle.loads(pickle.dumps(original))
    assert copy(ak.Array({"Muon": MUONS})).Muon_scaled.to_list() == [[20, None], [], [40]]
    assert repr(copy).endswith("muon.toml', scale=2)")
    with pytest.raises(sonic.SettingsError, match="another type"):
        sonic.Recipe(recipe, scale="large")
    with pytest.raises(sonic.SettingsError, match="no field `eta`"):
        copy(ak.Array({"Muon_pt": [[1.0]]}))
    with pytest.raises(sonic.EventError, match=r"event 1: .*muon\.toml:5"):
        copy(ak.Array({"Muon_pt": [[], [6.0]], "Muon_eta": [[], [-1.0]]}))
