"""`python -m MODULE` on ROOT files."""

import json
import shutil
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from conftest import ROOT, channels, job, json_lines

KEEP = ["--keep", "run,luminosityBlock,event"]


def write_channels(name, numbers, tree="Events"):
    """In baskets of 50 events. Each seventh has a negative number, which FACILE refuses."""
    with uproot.recreate(name) as file:
        branches = file.mktree(tree, {"event": "i8", "input": ("f4", (47,))})
        for part in np.array_split(np.array(numbers), max(1, len(numbers) // 50)):
            branches.extend({"event": np.where(part % 7 == 6, -1, part), "input": channels(*part)})


@pytest.mark.parametrize("name", ["pfnano.root", "pfnano_rntuple.root", "zstd"])
def test_deepmet_writes_a_friend_tree(cms, assert_met, name):
    source = cms / "events" / name
    original = uproot.open(cms / "events/pfnano.root")["Events"]
    if name == "zstd":
        source = "zstd.root"
        events = original.arrays(filter_name=["PFCands_*", *KEEP[1].split(",")], how="zip")
        with uproot.recreate(source, compression=uproot.ZSTD(3)) as file:
            file.mktree("Events", {name: events[name] for name in events.fields})
    job("deepmet-pfnano", source, "--models", cms / "models", *KEEP, "--out", "met.root")

    file = uproot.open("met.root")
    assert file["Events"].classname == "TTree"
    assert_met(file["Events"].arrays())
    for key in KEEP[1].split(","):
        assert file["Events"][key].typename == original[key].typename
        assert file["Events"][key].array().to_list() == original[key].array().to_list()
    assert json.loads(file["sonic"])["models"][0]["name"] == "deepmet"


def test_collections_have_nanoaods_names(cms):
    events = cms / "events/particlenet.jsonl"
    expected = ak.Array(json_lines(cms / "events/particlenet.expected.jsonl")).jets
    job("particlenet", events, "--models", cms / "models", "--out", "a.root")
    tree = uproot.open("a.root")["Events"]
    assert tree["jets_bb"].title == "jets_bb[njets]/F"
    assert ak.max(abs(tree["jets_bb"].array() - expected.bb)) < 1e-4

    job(events, "--out", "b.root", module="particlenet_ak4_producer")
    found = uproot.open("b.root")["Events"].arrays()
    assert ak.max(abs(found.softmax_scores_bb - expected.bb)) < 1e-4
    assert ak.all(found.softmax_size == 8)
    assert ak.max(abs(found.softmax_values[:, 1::8] - expected.bb)) < 1e-4


def test_the_tree_is_aligned_across_files_steps_shards_and_resuming():
    write_channels("a.root", range(400), tree="Hits")
    write_channels("b:c.root", range(400, 500), tree="Hits")
    facile = ["facile", "a.root", "b:c.root", "--tree", "Hits", "--resume", "--out"]
    assert "a.root: row 7: field `event`" in job(*facile, "out.root", status=1).stderr
    assert not Path("out.root").exists()
    job(*facile, "out.root", "--on-error", "skip")

    found = uproot.open("out.root")["Hits"].arrays()
    good = np.arange(500) % 7 != 6
    assert found.hasResult.to_list() == good.tolist()
    assert found.event[good].to_list() == np.flatnonzero(good).tolist()
    np.testing.assert_allclose(ak.flatten(found.output), np.flatnonzero(good), rtol=1e-5)

    parts = [f"{index}.root:Hits" for index in range(3)]
    for index in range(3):
        job(*facile, f"{index}.root", "--on-error", "skip", "--shard", f"{index}/3")
    assert uproot.concatenate(parts).to_list() == found.to_list()


def test_a_tree_is_not_continued_with_other_weights(serve):
    shutil.copytree(ROOT / "models/facile_all_v2", "other/facile_all_v2")
    network = Path("other/facile_all_v2/1/model.onnx")
    last_weight, other = (np.float32(weight).tobytes() for weight in [47 / 1128, 1])
    network.write_bytes(network.read_bytes().replace(last_weight, other))
    (_, first), (_, second) = serve("facile_all_v2"), serve("facile_all_v2", "other")

    write_channels("a.root", range(20))
    facile = ["facile", "a.root", "--out", "out.root", "--resume", "--server"]
    job(*facile, first, status=1)
    for _ in ["half done", "finished"]:
        refused = job(*facile, second, "--on-error", "skip", status=1)
        assert "a.root: row 2 now gives another result" in refused.stderr
        job(*facile, first, "--on-error", "skip")


def test_a_url_is_read_like_a_file(web):
    write_channels("a.root", range(5))
    found = job("facile", f"simplecache::http://{web}/a.root")
    assert found.stdout == job("facile", "a.root").stdout
    assert found.stdout.count("\n") == 5


@pytest.mark.parametrize("url", ["file://{}", "local://{}", "simplecache::file://{}", "http"])
def test_no_url_lets_the_output_replace_the_input(web, url):
    write_channels("a.root", range(5))
    before = Path("a.root").read_bytes()
    url = f"http://{web}/a.root" if url == "http" else url.format(Path("a.root").absolute())
    assert "also an input" in job("facile", url, "--out", "a.root", "--overwrite", status=1).stderr
    assert Path("a.root").read_bytes() == before


@pytest.mark.parametrize(
    "form", ["http://{web}/{file}?authz={token}", "http://me:{token}@{web}/{file}"]
)
def test_a_token_in_a_url_is_never_told_and_may_be_renewed(web, form):
    def url(file, token="sesame-first"):
        return form.format(web=web, file=file, token=token)

    write_channels("a.root", range(20))
    Path("cut.root").write_bytes(Path("a.root").read_bytes()[:400])
    Path("text.root").write_text("no ROOT file " * 100)
    out = ["--out", "out.root", "--resume"]
    runs = [job("facile", url(file), status=1) for file in ["gone.root", "cut.root", "text.root"]]
    runs.append(job("facile", "a.root", "--out", url("b.root"), status=1))
    runs.append(job("facile", url("a.root"), *out, status=1))
    runs.append(job("facile", url("a.root", "sesame-second"), *out, "--on-error", "skip"))
    assert "after event 6" in runs[-1].stderr
    assert json_lines(Path("out.root.rejects.jsonl"))[0]["file"].startswith(f"http://{web}/a.root")

    size = Path("a.root").stat().st_size
    write_channels("a.root", range(20))
    assert Path("a.root").stat().st_size == size
    runs.append(job("facile", url("a.root"), *out, "--on-error", "skip", status=1))
    assert "has changed" in runs[-1].stderr
    assert not any("sesame" in ran.stderr + ran.stdout for ran in runs)
    assert not any(b"sesame" in path.read_bytes() for path in Path().iterdir())


def test_a_remote_read_that_fails_is_tried_again(web):
    def run_with_outage(*numbers):
        Path("outage").write_text(" ".join(map(str, numbers)))
        ran = job("facile", f"http://{web}/a.root", "--on-file-error", "skip")
        return ran.stdout, int(Path("requests").read_text())

    write_channels("a.root", range(5))
    expected, last = run_with_outage()
    assert len(expected.splitlines()) == 5
    # The first request finds the file, and the last one reads its events.
    for step in [1, last + 1]:
        found, last = run_with_outage(last + step)
        assert found == expected


def test_a_local_name_may_have_colons_and_wildcards():
    write_channels("a.root", range(5))
    for name in ["store::disk:part.root.1", "a.root:Events", "[ab]*.root"]:
        write_channels("b.root", range(2))
        Path("b.root").rename(name)
        assert len(job("facile", name).stdout.splitlines()) == 2


def test_a_bad_file_is_told_without_a_traceback():
    write_channels("a.root", range(5))
    Path("cut.root").write_bytes(Path("a.root").read_bytes()[:400])
    for args, cause in [
        (
            ["facile", "a.root", "--tree", "Hits"],
            "no tree `Hits`; --tree can name one of ['Events']",
        ),
        (["facile", "a.root", "--column", "input=inputs"], "no column `inputs`"),
        (["facile", "a.root", "cut.root"], "error: cut.root: "),
    ]:
        ran = job(*args, status=1)
        assert cause in ran.stderr
        assert "Traceback" not in ran.stderr
        assert ran.stdout == ""


@pytest.mark.parametrize("compression", [None, uproot.ZLIB(1), uproot.ZSTD(1)])
def test_a_damaged_basket_is_told_by_its_branch_and_row(compression):
    lists = ak.from_regular(channels(*range(3000)))
    with uproot.recreate("a.root", compression=compression) as file:
        file.mktree("Events", {"input": lists}).extend({"input": lists})
    branch = uproot.open("a.root")["Events/input"]
    with Path("a.root").open("r+b") as file:
        # A basket ends with the places of its events.
        file.seek(branch.member("fBasketSeek")[1] + branch.basket_compressed_bytes(1) - 200)
        file.write(b"\x7f" * 200)
    ran = job("facile", "a.root", "--shard", "1/2", status=1)
    assert "error: a.root: cannot read `input` from row 3001: " in ran.stderr
    assert "Traceback" not in ran.stderr
    assert "panicked" not in ran.stderr


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([{"pi+": 1, "pi-": 2}], "two branches would be named `odd_pi_`"),
        ({"pi+": 1, "pi-": 2}, "two branches would be named `odd_pi_`"),
        (b"bytes", "`odd` has the type "),
        (["text"], "`odd` is text within a list"),
    ],
)
def test_a_kept_column_that_no_branch_can_hold_is_refused_at_the_start(value, cause):
    pq.write_table(pa.table({"input": list(channels(1)), "odd": [value]}), "a.parquet")
    ran = job("facile", "a.parquet", "--keep", "odd", "--out", "b.root", status=1)
    assert f"a.parquet: cannot keep its columns: {cause}" in ran.stderr


def test_each_kind_of_column_becomes_branches_with_its_nulls_filled_and_marked():
    kept = {
        "met": pa.array([{"px": 1.5, "ok": True}, None]),
        "id": pa.array([2**64 - 1, None], pa.uint64()),
        "tag": pa.array(["a", None], pa.string_view()),
        "kind": pa.array(["b", None]).dictionary_encode(),
        "hits": pa.array([[1, None], None]),
        "jets": pa.array([[{"id": 0}, {"id": None}], []]),
        "grid": pa.array([[[0, None], [3]], []]),
    }
    table = pa.table({"input": list(channels(1, 2)), **kept})
    with pa.ipc.new_file("a.arrow", table.schema) as file:
        file.write(table)
    job("facile", "a.arrow", "--keep", ",".join(kept), "--out", "b.root")
    expected = {"met_px": [1.5, np.nan], "met_ok": [True, False], "id": [2**64 - 1, 0]}
    expected |= {"tag": ["a", ""], "kind": ["b", ""], "hits": [[1, 0], []]}
    expected |= {f"{name}_isNull": [False, True] for name in ["met_ok", "id", "tag", "kind"]}
    expected |= {"hits_isNull": [[False, True], []], "nhits": [2, 0]}
    expected |= {"jets_id": [[0, 0], []], "jets_id_isNull": [[False, True], []]}
    expected |= {"grid_size": [[2, 1], []], "grid_values": [[0, 0, 3], []]}
    expected |= {"grid_values_isNull": [[False, True, False], []]}
    tree = uproot.open("b.root")["Events"]
    np.testing.assert_equal({name: tree[name].array().to_list() for name in expected}, expected)


def test_a_job_imports_no_pandas(monkeypatch):
    write_channels("a.root", range(10))
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imports = job("facile", "a.root", "--on-error", "skip", "--out", "b.root").stderr.split()
    assert "uproot" in imports
    assert "pandas" not in imports


def test_the_commands_and_flags_are_listed():
    assert "deepmet-pfnano" in job("--help").stdout
    assert "COMMAND" in job("deepmt", status=2).stderr
    flags = job("facile", "--help").stdout
    assert all(text in flags for text in ["python -m sonic_producers facile", "--tree", "--dask"])
    assert job("facile", ROOT / "producers/samples/facile.jsonl").stdout == job("facile").stdout
