"""Producers called on each kind of array."""

import logging

import awkward as ak
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import uproot
from conftest import channels, json_lines, on_stand_in
from particlenet_ak4_producer import ParticlenetAk4
from sonic_producers import DeepMet, DeepMetPfNano, EventError, Facile, ParticleNet, SettingsError

ROWS = [{"input": [number] * size} for number, size in [(1.0, 47), (2.0, 3), (3.0, 47)]]

KINDS = {
    "awkward": (ak.Array, ak.to_list),
    "table": (pa.Table.from_pylist, pa.Table.to_pylist),
    "batch": (pa.RecordBatch.from_pylist, pa.RecordBatch.to_pylist),
    "polars": (pl.DataFrame, pl.DataFrame.to_dicts),
    "pandas": (pd.DataFrame, lambda frame: frame.to_dict("records")),
}


def test_deepmet_on_the_columns_that_it_names(cms, assert_met):
    deepmet = DeepMetPfNano(models=cms / "models")
    events = uproot.open(cms / "events/pfnano.root")["Events"].arrays(deepmet.columns)
    met = deepmet(events)
    assert str(met.type) == "10 * {px: float32, py: float32, pt: float32, phi: float32}"
    assert_met(met)
    for part in [slice(3, 7), slice(None, None, -3), met.pt > 100]:
        assert deepmet(events[part]).to_list() == met[part].to_list()
    assert deepmet(events.mask[met.pt > 100]).to_list() == met.mask[met.pt > 100].to_list()


def test_particlenet_and_its_scaffold_give_onnx_runtimes_scores(cms):
    # That file writes NaN as null, which in an array would be a missing value.
    events = ak.fill_none(json_lines(cms / "events/particlenet.jsonl"), np.nan, axis=None)
    expected = ak.Array(json_lines(cms / "events/particlenet.expected.jsonl")).jets
    shipped = ParticleNet(models=cms / "models")(events).jets
    for found in [shipped, ParticlenetAk4()(events).softmax_scores]:
        assert len(expected.fields) == 8
        for label in expected.fields:
            assert ak.max(abs(found[label] - expected[label])) < 1e-4


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_comes_back_with_none_for_a_skipped_event(kind, caplog):
    make, to_rows = KINDS[kind]
    events = make(ROWS)
    results = on_stand_in(Facile, on_error="skip")(events)
    assert type(results) is type(events)
    first, skipped, last = (row and row["output"] for row in to_rows(results))
    assert [*first, skipped, *last] == [pytest.approx(1), None, pytest.approx(3)]
    warnings = [record for record in caplog.records if record.levelno == logging.WARNING]
    assert any("skipped event 1: field `input`" in record.getMessage() for record in warnings)
    assert len(on_stand_in(Facile)(events[:0])) == 0


def test_a_dict_of_numpy_arrays_in_any_layout():
    rows = channels(1, 2, 3, 4)
    for given in [rows, np.asfortranarray(rows), rows.astype(">f8"), rows.astype("i2")]:
        found = on_stand_in(Facile)({"input": given[::2], "other": object()})["output"]
        np.testing.assert_allclose(found, [[1], [3]], rtol=1e-5)

    ragged = np.array([rows[:1], rows[1:]], object)
    assert [len(output) for output in on_stand_in(Facile)({"input": ragged})["output"]] == [1, 3]
    numbers = {"input": rows[:2], "event": np.array([-1, 5])}
    assert on_stand_in(Facile, on_error="skip")(numbers)["event"].tolist() == [None, 5]


@pytest.mark.parametrize("make", [dict, pd.DataFrame])
def test_each_event_may_be_an_array_of_its_own_in_any_layout(make):
    one, two, three = channels(1, 2, 3)
    for arrays, expected in [
        ([one.astype(">f4"), two * np.nan, np.ma.array(three)], [1, np.nan, 3]),
        ([channels(1), channels(2, 3)], [1, 2, 3]),
    ]:
        column = np.fromiter(arrays, object)
        found = on_stand_in(Facile)(make({"input": column}))["output"]
        np.testing.assert_allclose(np.concatenate(list(found)), expected, rtol=1e-5)


def test_a_null_is_a_bad_event_in_each_kind_of_array_and_nan_is_a_number():
    rows = [{"input": [1.0] * 46 + [last]} for last in [np.nan, None]]
    masked = np.ma.masked_equal(channels(np.nan, 2), 2)
    for events in [
        *(make(rows) for make, _ in KINDS.values()),
        {"input": masked},
        {"input": list(masked)},
        {"input": [[row] for row in masked]},
        pd.DataFrame({"input": list(masked)}),
        pd.DataFrame({"input": [rows[0]["input"], np.nan]}),
    ]:
        with pytest.raises(EventError, match=r"^event 1: field `input.*found null"):
            on_stand_in(Facile)(events)


def test_a_data_frame_keeps_its_index_and_a_stream_is_read():
    frame = pd.DataFrame({"input": list(channels(1, 2))}, index=["a", "b"])
    assert on_stand_in(Facile)(frame).output["b"] == pytest.approx([2])
    stream = pa.Table.from_pandas(frame).to_reader(max_chunksize=1)
    assert on_stand_in(Facile)(stream)["output"].to_pylist() == [
        pytest.approx([1]),
        pytest.approx([2]),
    ]


def test_numbers_cross_uncopied():
    from sonic_producers._sonic import arrays

    values = channels(1, 2)
    for events in [{"input": values}, ak.Array({"input": values})]:
        column = arrays.wrap(events, list, ["input"]).table["input"].chunk(0)
        assert column.buffers()[-1].address == values.ctypes.data


def test_an_array_without_events_or_jets_has_the_usual_fields():
    assert on_stand_in(DeepMetPfNano)(ak.Array([])).px.to_list() == []
    assert on_stand_in(ParticleNet)(ak.Array([{"event": 1, "jets": []}])).jets.bb.to_list() == [[]]


def test_columns_are_bound_and_kept():
    candidate = {"pt": 5.0, "eta": 0.0, "phi": 0.0, "mass": 0.0, "d0": 0.0, "dz": 0.0}
    candidate |= {"puppi_weight": 1.0, "charge": 1, "pdg_id": 211, "from_pv": 3}
    flat = {f"PF_{name}": [[value]] for name, value in candidate.items()}
    deepmet = on_stand_in(
        DeepMet, columns={"event": "id", "pf": "PF", "pf.dxy": "PF_d0"}, keep=["run"]
    )
    assert sorted(deepmet.columns) == sorted([*flat, "id", "run"])
    for pf in [flat, {"PF": [[candidate]]}]:
        met = deepmet(ak.Array({"id": [2**63 - 1], "run": [7], **pf}))[0]
        assert (met.event, met.run, met.px) == (2**63 - 1, 7, pytest.approx(-5))


def test_an_error_names_the_event_and_the_field():
    with pytest.raises(
        EventError, match=r"^event 2: field `input`: expected shape \[47\]"
    ) as raised:
        on_stand_in(Facile)(ak.Array([None, *ROWS]))
    assert raised.value.index == 2
    with pytest.raises(SettingsError, match=r"no column `input`.*`inputs`"):
        on_stand_in(Facile)({"inputs": channels(1)})
    with pytest.raises(TypeError, match="not list"):
        on_stand_in(Facile)(ROWS)
    with pytest.raises(SettingsError, match="column `input` cannot be used"):
        on_stand_in(Facile)({"input": channels(1).astype(complex)})
    with pytest.raises(SettingsError, match="`input` has 2, `event` has 3"):
        on_stand_in(Facile)({"input": channels(1, 2), "event": np.arange(3)})
