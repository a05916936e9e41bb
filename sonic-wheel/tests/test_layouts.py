"""Files as experiments write them. The samples are coffea's, which `scripts/setup` downloads."""

import json
import sys
from pathlib import Path

import awkward as ak
import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

import sonic

from .conftest import ROOT, run
from .test_recipes import assert_close, rows

SAMPLES = ROOT / ".cache/coffea"
FACILE = [ROOT / "models/facile_all_v2", "--set", "allow_stand_in=true"]


@pytest.fixture
def examples(cms):
    return cms.parent / "recipes/examples"


@pytest.mark.parametrize(
    "sample",
    [
        "nano_dy.root",
        "nano_dy_rntuple.root",
        "nano_dy.parquet",
        "nano_dy.extensionarray.parquet",
        "nano_dy_empty.root",
        "nano_tt_v15.root",
    ],
)
def test_nano_aod_agrees_with_the_reference(examples, sample):
    recipe, file = examples / "muon.toml", SAMPLES / sample
    # The reference is slow to list the fields of the RNTuple, which has the same events.
    same = str(file).replace("_rntuple", "")
    expected = rows(run(sys.executable, examples.parent / "reference.py", recipe, same))
    assert_close(rows(run("sonic", "run", recipe, file)), expected, 1e-4)

    run("sonic", "run", recipe, file, "--keep", "run,Muon_p*,Jet_eta,Jet_pt", "--out", "o.root")
    friend = uproot.open("o.root")["Events"]
    assert friend.num_entries == len(expected)
    for name in ["Muon_score", "Muon_pt", "Muon_phi", "Jet_eta", "Jet_pt"]:
        assert friend[name].count_branch.name == "n" + name.partition("_")[0]


@pytest.mark.parametrize(
    ("sample", "tree", "pt", "eta"),
    [
        ("treemaker.root", "PreSelection", "Jets.fCoordinates.fPt", "Jets/Jets.fCoordinates.fEta"),
        (
            "treemaker_rntuple.root",
            "PreSelection",
            "Jets.fCoordinates.fPt",
            "Jets.fCoordinates.fEta",
        ),
        ("delphes.root", "Delphes", "Jet.PT", "Jet/Jet.Eta"),
        (
            "PHYSLITE_example.root",
            "CollectionTree",
            "AnalysisJetsAuxDyn.pt",
            "AnalysisJetsAuxDyn.eta",
        ),
    ],
)
def test_the_parts_of_split_objects_are_columns(examples, sample, tree, pt, eta):
    network = examples / "models/dense.onnx"
    Path("r.toml").write_text(f"""
        model = "{network}"
        inputs.x = "pad([log(pt) * eta for pt, eta in zip(columns['{pt}'], etas)], 8)"
        results.score = "outputs.y[0]"
    """)
    flags = ["--tree", tree, "--column", f"etas={eta}", "--keep", f"{pt},eta={eta}"]
    run("sonic", "run", "r.toml", SAMPLES / sample, *flags, "--out", "o.parquet")

    source, found = uproot.open(SAMPLES / sample)[tree], pq.read_table("o.parquet")
    pts, etas = source[pt].array(), source[eta].array()
    x = ak.fill_none(ak.pad_none(np.log(pts) * etas, 8, clip=True), 0).to_numpy().astype("f4")
    [expected] = onnxruntime.InferenceSession(network).run(["y"], {"x": x})
    assert x.any()
    np.testing.assert_allclose(found["score"], expected[:, 0], atol=1e-4)
    assert (found[pt].to_pylist(), found["eta"].to_pylist()) == (pts.to_list(), etas.to_list())


@pytest.mark.parametrize(
    ("sample", "tree", "jets", "pt"),
    [
        ("treemaker.root", "PreSelection", "Jets", "fCoordinates.fPt"),
        ("delphes.root", "Delphes", "Jet", "PT"),
        ("PHYSLITE_example.root", "CollectionTree", "AnalysisJetsAuxDyn", "pt"),
    ],
)
def test_the_parts_of_a_split_object_are_a_collection(examples, sample, tree, jets, pt):
    Path("r.toml").write_text(f"""
        model = "{examples}/models/dense.onnx"
        each = "jet in Jet"
        inputs.x = "pad([1], 8)"
        results.Jet_twice = "2 * jet.{pt.replace(".", "_")}"
    """)
    flags = ["--tree", tree, "--column", f"Jet={jets}", "--out", "o.root"]
    run("sonic", "run", "r.toml", SAMPLES / sample, *flags)
    found = uproot.open("o.root")[tree][f"{jets}_twice"]
    expected = 2 * uproot.open(SAMPLES / sample)[tree][f"{jets}.{pt}"].array()
    assert found.count_branch.name == f"n{jets}"
    assert found.array().to_list() == expected.to_list()


def test_a_pattern_keeps_each_part_of_a_split_object_once(examples):
    Path("r.toml").write_text(f"""
        model = "{examples}/models/dense.onnx"
        inputs.x = "pad(columns['Jet.PT'], 8)"
    """)
    flags = ["--tree", "Delphes", "--keep", "Jet*.P??,Jet.PT", "--out", "o.root"]
    run("sonic", "run", "r.toml", SAMPLES / "delphes.root", *flags)
    friend = uproot.open("o.root")["Delphes"]
    assert friend.keys(filter_name="*Jet*") == ["nJet", "Jet_Phi", "Jet_PTD", "Jet_PT"]


@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1)])
def test_a_tensor_column_has_its_shape(axes):
    # FACILE's stand-in is a weighted mean, so each row's output is its number.
    values = np.arange(6, dtype="f4").repeat(47).reshape(3, 2, 47)
    stored = np.ascontiguousarray(values.transpose(axes)).transpose(axes)
    table = pa.table({"input": pa.FixedShapeTensorArray.from_numpy_ndarray(stored)})
    pq.write_table(table, "in.parquet")
    run("sonic", "run", *FACILE, "in.parquet", "--keep", "input", "--out", "o.parquet")
    model = sonic.Model(FACILE[0], allow_stand_in=True)
    written = pq.read_table("o.parquet")
    for found, first in [(written, 0), (model(table[1:]), 1)]:
        outputs = found["output/BiasAdd"].to_pylist()
        np.testing.assert_allclose(outputs, values[first:, :, :1], atol=1e-5)
    assert written["input"].combine_chunks().to_numpy_ndarray().tolist() == values.tolist()


def test_a_recipe_indexes_tensors_within_lists(examples):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(24.0).reshape(4, 2, 3))
    Path("r.toml").write_text(f"""
        model = "{examples}/models/dense.onnx"
        inputs.x = "pad([1], 8)"
        results.corner = "grids[0][1][2]"
    """)
    table = pa.table({"grids": pa.ListArray.from_arrays([0, 1, 4], tensors)})
    assert sonic.Recipe("r.toml")(table)["corner"].to_pylist() == [5, 11]


def test_kept_columns_keep_their_types():
    seconds = pa.timestamp("s", "UTC")
    kept = {
        "at": pa.array([9], seconds),
        "all": pa.array([[{"at": 9}]], pa.list_(pa.struct({"at": seconds}))),
        "time": pa.array([9], pa.time32("s")),
        "span": pa.array([9], pa.duration("s")),
        "id": pa.array([bytes(range(16))], pa.uuid()),
        "text": pa.array(["{}"], pa.json_()),
    }
    table = pa.table({**kept, "input": [[1.0] * 47]})
    with pa.ipc.new_file("in.arrow", table.schema) as file:
        file.write(table)
    run("sonic", "run", *FACILE, "in.arrow", "--keep", ",".join(kept), "--out", "o.parquet")
    pq.write_table(pa.table(kept), "expected.parquet")
    found, expected = pq.read_table("o.parquet"), pq.read_table("expected.parquet")
    for name in kept:
        assert found[name].equals(expected[name]), name


def test_awkward_reads_the_lists_that_are_kept_from_its_own_file():
    events = ak.Array({"Jet_pt": [[1.0, 2.0], []], "run": [1, None], "input": np.ones((2, 47))})
    pq.write_table(ak.to_arrow_table(events), "in.parquet")
    for out in ["o.parquet", "o.root"]:
        run("sonic", "run", *FACILE, "in.parquet", "--keep", "run,Jet_pt", "--out", out)
    assert (
        ak.from_parquet("o.parquet")[["Jet_pt", "run"]].to_list()
        == events[["Jet_pt", "run"]].to_list()
    )
    assert uproot.open("o.root")["Events"]["Jet_pt"].array().to_list() == events.Jet_pt.to_list()


def test_lists_of_one_prefix_share_a_counter_only_if_they_line_up():
    lists = {"Jet_pt": [[1.0], []], "Jet_id": [[7], []], "hit_x": [[1], []], "hit_y": [[], [2]]}
    pq.write_table(pa.table({**lists, "input": [[1.0] * 47] * 2}), "in.parquet")
    run("sonic", "run", *FACILE, "in.parquet", "--keep", "Jet_*,hit_?", "--out", "o.root")
    friend = uproot.open("o.root")["Events"]
    assert [friend[own].count_branch.name for own in lists] == ["nJet", "nJet", "nhit_x", "nhit_y"]
    assert {name: friend[name].array().to_list() for name in lists} == lists


def test_a_pattern_has_the_columns_of_the_first_file_in_every_shard():
    event = {"input": [1.0] * 47, "a1": 1, "b*": 2, "b1": 3}
    Path("empty.jsonl").touch()
    Path("a.jsonl").write_text(json.dumps(event))
    Path("b.jsonl").write_text(json.dumps({**event, "a2": 4}))
    job = ["run", *FACILE, "empty.jsonl", "a.jsonl", "b.jsonl", "--keep"]
    shards = [rows(run("sonic", *job, "a*,b*", "--shard", f"{n}/2")) for n in range(2)]
    assert [list(row)[:-1] for own in shards for row in own] == [["a1", "b*"]] * 2
    assert "no column matches the pattern `c*`" in run("sonic", *job, "c*", status=1).stderr


def columns(path):
    if path.endswith(".root"):
        return uproot.open(path)["Events"].typenames()
    if path.endswith(".csv"):
        return Path(path).read_text().splitlines()[0]
    return pq.read_schema(path).remove_metadata()


@pytest.mark.parametrize("out", ["parquet", "root", "csv"])
@pytest.mark.parametrize("source", ["in.jsonl", "in.parquet"])
def test_all_shards_have_the_columns_of_the_whole_job(source, out):
    events = [
        {"event": 0, "w": 1, "Jet_pt": [], "input": [[1.0] * 47]},
        {"event": 1, "w": 0.5, "Jet_pt": [2.5], "input": [[1.0] * 47] * 2},
    ]
    Path("in.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    pq.write_table(pa.Table.from_pylist(events), "in.parquet")
    job = ["-m", "sonic_producers", "facile", source, "--keep", "w,Jet_pt", *FACILE[1:]]
    run(sys.executable, *job, "--out", f"all.{out}")
    for shard in range(3):
        run(sys.executable, *job, "--shard", f"{shard}/3", "--out", f"{shard}.{out}")
        assert columns(f"{shard}.{out}") == columns(f"all.{out}")


@pytest.mark.parametrize("out", ["parquet", "root", "csv"])
def test_a_file_with_no_branches_gets_the_columns_of_the_others(examples, out):
    with uproot.recreate("bare.root") as file:
        file.mktree("Events", {"other": "f4"})
    files = ["bare.root", SAMPLES / "nano_dy_empty.root", SAMPLES / "nano_dy.root"]
    keep = ["--keep", "run,Muon_p*,Jet_pt"]
    run("sonic", "run", examples / "muon.toml", *files, *keep, "--out", "to/{}." + out)
    bare, empty, full = (columns(f"to/{Path(file).stem}.{out}") for file in files)
    assert bare == empty == full and "Muon_phi" in str(full)
