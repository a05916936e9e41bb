"""The three commands with no cargo at hand, and networks that run in the package's own engine."""

import json
import os
import signal
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import awkward as ak
import numpy as np
import onnxruntime
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from distributed import LocalCluster

import sonic

from .conftest import BARE, PROGRAMS, ROOT, run

FACILE = ROOT / "models/facile_all_v2"
ON_STAND_IN = ["--set", "allow_stand_in=true"]


def results(*args):
    return [json.loads(line) for line in run("sonic", "run", *args).stdout.splitlines()]


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trees")
    run(sys.executable, ROOT / "tests/python/tree_models.py", folder)
    return folder


def expected_of(trees, name):
    return json.loads((trees / f"{name}.expected.json").read_text())


def features_of(trees):
    lines = (trees / "events.jsonl").read_text().splitlines()
    return np.array([json.loads(line)["X"] for line in lines], "f4")


def test_a_forest_gives_its_probabilities_by_label(trees):
    found, expected = (
        results(trees / "forest.onnx", trees / "events.jsonl"),
        expected_of(trees, "forest"),
    )
    assert np.ravel([row["output_label"] for row in found]).tolist() == expected["output_label"]
    for row, scores in zip(found, expected["output_probability"], strict=True):
        assert row["output_probability_scores"] == [pytest.approx(scores, abs=1e-6)]


@pytest.mark.parametrize("name", ["forest", "boosted"])
def test_results_in_columns_equal_those_of_each_event(trees, name):
    network = trees / f"{name}.onnx"
    pq.write_table(pa.table({"X": features_of(trees).tolist()}), "in.parquet")
    assert results(network, "in.parquet") == results(network, trees / "events.jsonl")
    run("sonic", "run", network, "in.parquet", "--out", "columns.parquet")
    run("sonic", "run", network, trees / "events.jsonl", "--out", "each.parquet")
    assert pq.read_table("columns.parquet").equals(pq.read_table("each.parquet"))


def test_an_xgboost_model_runs_as_a_job_on_arrays_and_on_events(trees):
    expected, features = expected_of(trees, "boosted"), features_of(trees)
    rows = results(trees / "boosted.onnx", trees / "events.jsonl")
    model = sonic.Model(trees / "boosted.onnx")
    assert model.columns == ["X"]
    for found, kind in [
        (ak.Array(rows), ak.Array),
        (model(X=features), dict),
        (model(ak.Array({"X": features, "other": features})), ak.Array),
        (model(pa.table({"X": features.tolist()})), pa.Table),
        (model(pd.DataFrame({"X": list(features)})), pd.DataFrame),
    ]:
        assert isinstance(found, kind)
        columns = found.to_pydict() if kind is pa.Table else found
        label, probabilities = (np.array([*map(np.asarray, columns[key])]) for key in expected)
        assert label.ravel().tolist() == expected["label"]
        np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-6)


def test_events_take_a_jobs_settings_but_no_options(trees):
    model = sonic.Model(trees / "boosted.onnx", columns={"X": "x"}, keep=["n"], on_error="skip")
    events = ak.Array({"x": [[0.0] * 4, [0.0]], "n": [7, 8]})
    assert model(events).n.to_list() == [7, None]
    with pytest.raises(sonic.SettingsError, match="not for events"):
        model.with_options(priority=1)(events)


@pytest.mark.parametrize("name", ["deepmet", "particlenet_AK4"])
def test_cms_networks_equal_onnx_runtime(cms, name):
    folder, random = cms / "models" / name, np.random.default_rng(1)
    model = sonic.Model(folder, model_version=1)
    inputs = {}
    for tensor in model.inputs.values():
        shape = [3, *(size if size > 0 else 20 for size in tensor.shape)]
        is_whole = "cat" in tensor.name or "mask" in tensor.name
        inputs[tensor.name] = np.ones(shape, "f4") if is_whole else random.random(shape, "f4")
    [output] = model.outputs
    [expected] = onnxruntime.InferenceSession(folder / "1/model.onnx").run(None, inputs)

    pq.write_table(pa.table({key: own.tolist() for key, own in inputs.items()}), "in.parquet")
    rows = results(folder, "in.parquet", "--no-preprocess", "--model-version", 1)
    for found in [model(inputs)[output], [row[output] for row in rows]]:
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)


def test_particlenet_takes_named_features_as_events(cms):
    lines = [(cms / f"events/particlenet{end}.jsonl").read_text() for end in ["", ".expected"]]
    events, expected = (
        ak.from_json(own.replace("null", '"NaN"'), line_delimited=True, nan_string="NaN")
        for own in lines
    )
    found = sonic.Model(cms / "models/particlenet_AK4")(events).softmax_scores
    for label in expected.jets.fields:
        pair = (ak.flatten(own[label]) for own in [found, expected.jets])
        np.testing.assert_allclose(*pair, atol=1e-4)


def test_root_files_are_read_and_written_here_and_by_dask(trees):
    with uproot.recreate("in.root") as file:
        file.mktree("Events", {"X": features_of(trees)})
    job = ["run", trees / "boosted.onnx", "in.root", "--out"]
    run("sonic", *job, "here.root")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": "dask"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        run("sonic", *job, "there", "--dask", cluster.scheduler_address)
    for path in ["here.root", "there/in.root"]:
        found = uproot.open(path)["Events"]["probabilities"].array().to_list()
        np.testing.assert_allclose(found, expected_of(trees, "boosted")["probabilities"], atol=1e-6)


def test_a_job_without_root_files_imports_no_large_library(trees):
    job = ["run", trees / "forest.onnx", trees / "events.jsonl"]
    stderr = run(sys.executable, "-X", "importtime", "-m", "sonic", *job).stderr
    imported = {line.rpartition("|")[2].strip() for line in stderr.splitlines()}
    assert "sonic._native" in imported
    assert not imported & {"asyncio", "awkward", "numpy", "onnxruntime", "pyarrow"}
    assert f"ONNX Runtime {onnxruntime.__version__}" in stderr


@pytest.mark.parametrize("program", ["sonic", "sonic-codegen", "sonic-server"])
def test_each_command_has_its_name_and_its_exit_statuses(program):
    assert run(program, "--version").stdout == f"{program} {sonic.__version__}\n"
    assert f"Usage: {program}" in run(program, "--no-such-flag", status=2).stderr
    missing = {"sonic": ["run", "absent", "-"], "sonic-server": ["--models", "absent"]}
    stderr = run(program, *missing.get(program, ["absent"]), status=1).stderr
    assert stderr.startswith("error: ") and "absent" in stderr


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    pipes = {"capture_output": False, "stdout": writer, "stderr": subprocess.PIPE}
    assert run("sonic-codegen", "bindings", FACILE, **pipes).stderr == ""
    os.close(writer)


def start(program, *args):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([PROGRAMS / program, *args], env=BARE, text=True, **pipes)


def test_ctrl_c_ends_a_job_and_a_server_with_no_traceback():
    with start("sonic-server", "--models", ROOT / "models", "--model", FACILE.name) as server:
        try:
            address = server.stdout.readline().strip()
            with start("sonic", "run", FACILE.name, "-", "--server", address, *ON_STAND_IN) as job:
                print(json.dumps({"input": [2] * 47}), file=job.stdin, flush=True)
                assert json.loads(job.stdout.readline())["output/BiasAdd"] == [pytest.approx(2)]
                job.send_signal(signal.SIGINT)
                assert job.wait(60) == 130
                assert "Traceback" not in job.stderr.read()
            server.send_signal(signal.SIGINT)
            assert server.wait(60) == -signal.SIGINT
            assert "Traceback" not in server.stderr.read()
        finally:
            server.kill()


def test_a_scaffold_takes_the_runtime_from_where_pip_took_the_package():
    def runtime(out, **options):
        run("sonic-codegen", FACILE, "--out", out, **options)
        return tomllib.loads(Path(out, "Cargo.toml").read_text())["dependencies"]["sonic-runtime"]

    assert Path(runtime("local")["path"]) == ROOT.resolve() / "sonic-runtime"

    # What pip records for `pip install git+URL`, in a folder that Python searches first.
    record = Path(f"site/sonic-{sonic.__version__}.dist-info")
    record.mkdir(parents=True)
    source = {"url": "https://example.org/sonic", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    (record / "direct_url.json").write_text(json.dumps(source))
    found = runtime("remote", env={**BARE, "PYTHONPATH": "site"})
    assert (found["git"], found["rev"]) == (source["url"], "abc")


def test_one_wheel_serves_every_python_from_3_9():
    assert "Tag: cp39-abi3-" in metadata.distribution("sonic").read_text("WHEEL")
