"""Lazy arrays. dask-awkward needs an older Dask, so `scripts/test-python` runs these apart."""

import awkward as ak
import dask_awkward as dak
import numpy as np
import pytest
import uproot
from coffea.nanoevents import NanoAODSchema, NanoEventsFactory
from distributed import Client, LocalCluster
from sonic_producers import DeepMetPfNano, Facile, ParticleNet

import sonic

from .conftest import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:coffea")

NO_SERVER = {"servers": ["127.0.0.1:1"], "fallback_policy": "never", "retry_window": 0}
# FACILE's stand-in is a weighted mean, so each event's output is its number.
EVENTS = ak.Array(
    {"event": np.arange(4), "input": np.arange(4.0).repeat(47).reshape(4, 1, 47), "idle": [1] * 4}
)


def traced(events):
    return ak.Array(events.layout.to_typetracer(forget_length=True))


def nano_events(cms, **options):
    files = {str(cms / "events/pfnano.root"): {"object_path": "Events"}}
    if options["mode"] == "dask":
        next(iter(files.values()))["steps"] = [[0, 6], [6, 10]]
    else:
        files = dict.fromkeys(files, "Events")
    return NanoEventsFactory.from_root(files, schemaclass=NanoAODSchema, **options).events()


def necessary(lazy):
    [columns] = dak.report_necessary_columns(lazy).values()
    return columns


def test_a_typetracer_gives_the_types_with_no_server():
    results = Facile(keep=["idle"], **NO_SERVER)(traced(EVENTS))
    assert (
        str(results.type) == "## * ?{idle: ?int64, event: ?uint64, output: option[var * ?float32]}"
    )
    assert "event" not in Facile(**NO_SERVER)(traced(EVENTS[["input"]])).fields
    with pytest.raises(ValueError, match="no column `input`"):
        Facile(**NO_SERVER)(traced(EVENTS[["event"]]))


def test_an_empty_array_has_the_fields_that_a_product_copies():
    assert Facile(allow_stand_in=True)(EVENTS[:0]).fields == ["event", "output"]


def test_every_partition_has_the_stated_type():
    bad = ak.with_field(EVENTS, ak.mask(EVENTS.input, EVENTS.event != 1), "input")
    lazy = dak.from_awkward(bad, 4)
    results = Facile(allow_stand_in=True, on_error="skip")(lazy[lazy.event != 2])
    for part in range(4):
        assert results.partitions[part].compute().type.content == results.type.content
    first, skipped, last = results.compute().to_list()
    assert skipped is None and (first["event"], last["event"]) == (0, 3)
    assert last["output"] == pytest.approx([3])


def test_a_model_runs_on_a_cluster_and_reads_only_its_inputs():
    ak.to_parquet(EVENTS, "events.parquet")
    model = sonic.Model(ROOT / "models/facile_all_v2", allow_stand_in=True)
    results = model(dak.from_parquet("events.parquet"))
    assert necessary(results) == {"input"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": "dask"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster, Client(cluster):
        found = results.compute()
    assert found.type.content == results.type.content
    assert ak.ravel(found).to_list() == pytest.approx([0, 1, 2, 3], abs=1e-5)


def test_only_the_members_that_an_event_names_are_read(cms):
    jets = ak.from_json(cms / "events/particlenet.jsonl", line_delimited=True)[:3]
    ak.to_parquet(ak.with_field(jets, 1, ("jets", "idle")), "jets.parquet")
    producer = ParticleNet(allow_stand_in=True)
    results = producer(dak.from_parquet("jets.parquet"))
    assert necessary(results) and "jets.idle" not in necessary(results)
    assert results.compute().to_list() == producer(jets).to_list()


@pytest.mark.parametrize("kind", ["compiled", "recipe"])
def test_nano_events_read_only_the_columns_that_are_used(cms, kind):
    if kind == "compiled":
        producer, counters = DeepMetPfNano(models=cms / "models"), {"nPFCands"}
    else:
        producer = sonic.Recipe(cms.parent / "recipes/examples/muon.toml", keep=["Muon_dx*"])
        counters = {"nMuon", "nJet"}
    flat = uproot.open(cms / "events/pfnano.root")["Events"].arrays(filter_name=producer.columns)
    expected, used = producer(flat).to_list(), {*flat.fields, *counters}

    results = producer(nano_events(cms, mode="dask"))
    assert necessary(results) == used
    found = results.compute()
    assert found.type.content == results.type.content
    np.testing.assert_allclose(
        ak.ravel(ak.drop_none(found)), ak.ravel(ak.drop_none(expected)), 1e-4
    )

    loaded = []
    events = nano_events(cms, mode="virtual", access_log=loaded)
    some = producer(ak.mask(events, np.arange(10) != 3)).to_list()
    assert {own.branch for own in loaded} == used
    assert [own is None for own in some] == [event == 3 for event in range(10)]
    assert producer(events).to_list() == expected
