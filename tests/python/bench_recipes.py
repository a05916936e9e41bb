"""The benchmark's peers for recipes, with awkward, numpy and tritonclient.

Usage: RECIPE WAY EVENTS.parquet SERVER OUT.parquet. They have no loop over events. The way `numpy`
works on flat arrays, and `awkward` on nested ones, which is shorter and slower. SERVER may be an
ONNX file, for ONNX Runtime. The seconds of CPU are printed.

With `--same-as ENTRIES.jsonl` for SERVER and OUT, it calls nothing, and fails unless its inputs are
those that `sonic run --entries` wrote.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import awkward as ak
import numpy as np
import onnxruntime
import pandas  # noqa: F401 - pyarrow would import it while the work is timed.
import pyarrow as pa
import pyarrow.parquet as pq
import tritonclient.grpc as triton

Arrays = dict[str, np.ndarray]
# The inputs, and which of the collection's items they are for.
Entries = tuple[Arrays, np.ndarray]

MODELS = Path(__file__).parents[2] / "models"
PREPROCESS = json.loads((MODELS / "particlenet_AK4/preprocess.json").read_text())
BTAG = "btagEtaRel btagPtRatio btagPParRatio btagSip3dVal btagSip3dSig btagJetDistVal"
VERTEX = "mass ntracks normchi2 dxy dxysig d3d d3dsig"
TRACK = "charge pvAssocQuality lostInnerHits trkChi2 trkQuality d0 d0Err dz dzErr"


class Collection:
    """The columns with one prefix, each with the items of all events end to end."""

    def __init__(self, events: pa.RecordBatch, prefix: str) -> None:
        names = [name for name in events.schema.names if name.startswith(f"{prefix}_")]
        self.fields = {
            name.removeprefix(f"{prefix}_"): events[name].flatten().to_numpy(zero_copy_only=False)
            for name in names
        }
        offsets = events[names[0]].offsets.to_numpy()
        self.starts, self.counts = offsets[:-1] - offsets[0], np.diff(offsets)

    def __getitem__(self, field: str) -> np.ndarray:
        return self.fields[field]

    def events(self) -> np.ndarray:
        return np.arange(len(self.counts)).repeat(self.counts)


def delta_phi(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    difference = a - b
    return difference - np.floor(difference / (2 * np.pi) + 0.5) * (2 * np.pi)


def places(counts: np.ndarray) -> np.ndarray:
    """Each item's place in its list."""
    return np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)


def muons_flat(events: pa.RecordBatch) -> Entries:
    muons, jets = Collection(events, "Muon"), Collection(events, "Jet")
    is_chosen = muons["pt"] > 5
    chosen = np.flatnonzero(is_chosen)
    mu, event = {name: own[chosen] for name, own in muons.fields.items()}, muons.events()[chosen]
    first, count = jets.starts[event], jets.counts[event]
    x = np.zeros((len(chosen), 6), "f4")
    x[:, 0], x[:, 1], x[:, 2] = np.log(mu["pt"]), abs(mu["eta"]), mu["isGlobal"]
    x[:, 3], x[:, 4] = mu["sip3d"].clip(0, 8), 1
    own, has_own = first + mu["jetIdx"], (mu["jetIdx"] >= 0) & (mu["jetIdx"] < count)
    x[has_own, 4] = mu["pt"][has_own] / jets["pt"][own[has_own]]

    # One item for each pair of a muon and a jet of its event.
    starts, jet = count.cumsum() - count, first.repeat(count) + places(count)
    along = jets["eta"][jet] - mu["eta"].repeat(count)
    distance = along**2 + delta_phi(jets["phi"][jet], mu["phi"].repeat(count)) ** 2
    distance[(starts + mu["jetIdx"])[has_own]] = np.inf
    least = np.minimum.reduceat(distance, starts[count > 0])
    nearest = np.flatnonzero(distance == least.repeat(count[count > 0]))
    has_other = count > has_own
    x[has_other, 5] = np.log(jets["pt"][jet[nearest[nearest.searchsorted(starts[has_other])]]])
    return {"x": x}, is_chosen


def muons_nested(events: pa.RecordBatch) -> Entries:
    columns = ak.from_arrow(events, generate_bitmasks=False)
    is_chosen = columns["Muon_pt"] > 5
    mu = {name: columns[f"Muon_{name}"][is_chosen] for name in ["pt", "eta", "phi", "jetIdx"]}
    pt, eta, phi = (columns[f"Jet_{name}"] for name in ["pt", "eta", "phi"])
    own = pt[ak.mask(mu["jetIdx"], (mu["jetIdx"] >= 0) & (mu["jetIdx"] < ak.num(pt)))]
    around = delta_phi(phi[:, None], mu["phi"][:, :, None])
    distance = (eta[:, None] - mu["eta"][:, :, None]) ** 2 + around**2
    is_other = ak.local_index(pt)[:, None] != mu["jetIdx"][:, :, None]
    nearest = pt[ak.argmin(ak.mask(distance, is_other), axis=2)]
    features = [
        np.log(mu["pt"]),
        abs(mu["eta"]),
        columns["Muon_isGlobal"][is_chosen],
        columns["Muon_sip3d"][is_chosen],
        ak.fill_none(mu["pt"] / own, 1),
        ak.fill_none(np.log(nearest), 0),
    ]
    x = np.stack([ak.to_numpy(ak.flatten(own)) for own in features], axis=1, dtype="f4")
    x[:, 3] = x[:, 3].clip(0, 8)
    return {"x": x}, ak.to_numpy(ak.flatten(is_chosen))


def tensors(prefix: str, features: Arrays, jet: np.ndarray, place: np.ndarray, jets: int) -> Arrays:
    """Scales the features as preprocess.json says, and pads them to the greatest length."""
    made = {}
    for name in [f"{prefix}_points", f"{prefix}_features", f"{prefix}_mask"]:
        rules = PREPROCESS[name]
        rows, length = len(rules["var_names"]), rules["max_length"]
        made[name] = np.zeros((jets, rows, length), "f4")
        flat, first_row = made[name].reshape(-1), jet * (rows * length) + place
        for row, feature in enumerate(rules["var_names"]):
            rule, values = rules["var_infos"][feature], features[feature].astype("f4")
            values[~np.isfinite(values)] = rule["replace_inf_value"]
            values -= rule["median"]
            values *= rule["norm_factor"]
            flat[row * length :][first_row] = values.clip(rule["lower_bound"], rule["upper_bound"])
    return made


def leading(jet: np.ndarray, key: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The first rows of each jet by a key of 32 bits, and their places within their jets."""
    order, place = (jet << 32 | key).argsort(kind="stable"), places(np.bincount(jet))
    return order[place < most], place[place < most]


def directions(prefix: str, eta: np.ndarray, phi: np.ndarray, axes: Arrays) -> Arrays:
    return {
        f"{prefix}_mask": np.ones(len(eta), "f4"),
        f"{prefix}_abseta": abs(eta),
        f"{prefix}_etarel": np.where(axes["eta"] > 0, eta - axes["eta"], axes["eta"] - eta),
        f"{prefix}_phirel": delta_phi(phi, axes["phi"]),
    }


def particles(events: pa.RecordBatch, jets: Collection) -> Arrays:
    table, candidates = Collection(events, "JetPFCands"), Collection(events, "PFCands")
    jet = jets.starts.repeat(table.counts).astype("i8") + table["jetIdx"]
    rows, place = leading(jet, ~table["pt"].view("u4"), 50)
    jet, picked = jet[rows], (candidates.starts.repeat(table.counts) + table["pFCandsIdx"])[rows]
    pf = {name: values[picked] for name, values in candidates.fields.items()}
    has_track = pf["d0Err"] != -1
    d0, dz = np.where(has_track, pf["d0"], 0), np.where(has_track, pf["dz"], 0)
    axes = {name: values[jet] for name, values in jets.fields.items()}
    features = directions("pfcand", pf["eta"], pf["phi"], axes) | {
        "pfcand_pt_log_nopuppi": np.log(pf["pt"]),
        "pfcand_e_log_nopuppi": np.log((pf["pt"] * np.cosh(pf["eta"])) ** 2 + pf["mass"] ** 2) / 2,
        "pfcand_charge": pf["charge"],
        "pfcand_quality": pf["trkQuality"],
        "pfcand_lostInnerHits": pf["lostInnerHits"],
        "pfcand_VTX_ass": pf["pvAssocQuality"],
        "pfcand_normchi2": np.where(has_track, np.floor(pf["trkChi2"]), 999),
        "pfcand_dxy": d0,
        "pfcand_dxysig": d0 / pf["d0Err"],
        "pfcand_dz": dz,
        "pfcand_dzsig": dz / pf["dzErr"],
    }
    features |= {f"pfcand_{name}": table[name][rows] for name in BTAG.split()}
    return tensors("pf", features, jet, place, len(jets["eta"]))


def vertices(events: pa.RecordBatch, jets: Collection) -> Arrays:
    table, stored = Collection(events, "JetSVs"), Collection(events, "SV")
    event = table.events()
    known = np.flatnonzero((table["sVIdx"] >= 0) & (table["sVIdx"] < stored.counts[event]))
    jet = jets.starts[event].astype("i8") + table["jetIdx"]
    order, place = leading(jet[known], known, 5)
    rows = known[order]
    jet, picked = jet[rows], stored.starts[event[rows]] + table["sVIdx"][rows]
    axes = {name: values[jet] for name, values in jets.fields.items()}
    features = directions("sv", stored["eta"][picked], stored["phi"][picked], axes)
    features |= {f"sv_{name}": table[name][rows] for name in VERTEX.split()}
    features["sv_pt_log"] = np.log(table["pt"][rows])
    return tensors("sv", features, jet, place, len(jets["eta"]))


def jets_flat(events: pa.RecordBatch) -> Entries:
    jets = Collection(events, "Jet")
    return particles(events, jets) | vertices(events, jets), np.ones(len(jets["eta"]), bool)


def prefixed(**fields: str) -> list[str]:
    return [f"{prefix}_{name}" for prefix, names in fields.items() for name in names.split()]


@dataclass
class Recipe:
    model: str
    max_batch_size: int
    output: str
    # The first is of the collection that the results line up with.
    columns: list[str]
    # Each way to make the inputs, with the number of events at a time that suits it.
    ways: dict[str, tuple[Callable[[pa.RecordBatch], Entries], int]]
    # The scores that each result is the sum of.
    results: dict[str, slice]


RECIPES = {
    "muon": Recipe(
        "muon_id",
        100_000,
        "probabilities",
        prefixed(Muon="pt eta phi isGlobal sip3d jetIdx", Jet="pt eta phi"),
        {"numpy": (muons_flat, 50_000), "awkward": (muons_nested, 250_000)},
        {"Muon_score": slice(1, 2)},
    ),
    "particlenet": Recipe(
        "particlenet_AK4",
        500,
        "softmax",
        prefixed(Jet="eta phi", PFCands=f"pt eta phi mass {TRACK}", SV="eta phi")
        + prefixed(JetPFCands=f"jetIdx pFCandsIdx pt {BTAG}", JetSVs=f"jetIdx sVIdx pt {VERTEX}"),
        {"numpy": (jets_flat, 500)},
        {"Jet_pnetB": slice(0, 2), "Jet_pnetC": slice(2, 4)},
    ),
}


def session(network: str) -> onnxruntime.InferenceSession:
    """With more threads, it would spend more CPU."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(network, options)


def caller(recipe: Recipe, server: str) -> Callable[[Arrays], np.ndarray]:
    if server.endswith(".onnx"):
        engine = session(server)
        return lambda inputs: engine.run([recipe.output], inputs)[0]
    client = triton.InferenceServerClient(server)

    def call(inputs: Arrays) -> np.ndarray:
        request = [
            triton.InferInput(name, array.shape, "FP32").set_data_from_numpy(array)
            for name, array in inputs.items()
        ]
        return client.infer(recipe.model, request).as_numpy(recipe.output)

    return call


def answers(recipe: Recipe, call: Callable[[Arrays], np.ndarray], inputs: Arrays) -> np.ndarray:
    def infer(first: int) -> np.ndarray:
        last = first + recipe.max_batch_size
        return call({name: own[first:last] for name, own in inputs.items()})

    entries = len(next(iter(inputs.values())))
    return np.concatenate([infer(first) for first in range(0, entries, recipe.max_batch_size)])


def run(recipe: Recipe, batches: Iterator[tuple[pa.Array, Entries]], server: str, out: str) -> None:
    call, started = caller(recipe, server), time.process_time()
    schema = pa.schema({name: pa.list_(pa.float32()) for name in recipe.results})
    with pq.ParquetWriter(out, schema, compression="zstd") as writer:
        for offsets, (inputs, is_chosen) in batches:
            scores, columns = answers(recipe, call, inputs), []
            for summed in recipe.results.values():
                values = np.zeros(len(is_chosen), "f4")
                values[is_chosen] = scores[:, summed].sum(axis=1)
                columns.append(pa.ListArray.from_arrays(offsets, pa.array(values, mask=~is_chosen)))
            writer.write_table(pa.table(columns, schema))
    print(time.process_time() - started)


def compare(inputs: Arrays, path: str) -> None:
    events = [json.loads(line) for line in Path(path).read_text().splitlines()]
    for name, ours in inputs.items():
        theirs = [np.array(own) for event in events for own in event[name] if own is not None]
        for entry, expected in zip(ours, theirs, strict=True):
            # A recipe pads only to the longest jet of the event.
            length = expected.shape[-1]
            np.testing.assert_allclose(entry[..., :length], expected, 1e-5, 1e-5, err_msg=name)
            assert not entry[..., length:].any(), name


def main(name: str, way: str, source: str, server: str, out: str) -> None:
    recipe, file = RECIPES[name], pq.ParquetFile(source)
    make, size = recipe.ways[way]
    batches = file.iter_batches(size, columns=recipe.columns, use_threads=False)
    if server == "--same-as":
        compare(make(next(batches))[0], out)
    else:
        run(recipe, ((own[recipe.columns[0]].offsets, make(own)) for own in batches), server, out)


if __name__ == "__main__":
    np.seterr(divide="ignore", invalid="ignore")
    main(*sys.argv[1:])
