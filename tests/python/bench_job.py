"""The benchmark's peer for a whole job: DeepMET with awkward, numpy and tritonclient.

Usage: EVENTS SERVER OUT [coffea]. The files are both Parquet or both ROOT. It has no loop over
events, and sends 50 a request: itself, or through coffea's wrapper. It prints its seconds of CPU.
"""

import sys
import time

import awkward as ak
import numpy as np
import pandas  # noqa: F401 - pyarrow would import it while the work is timed.
import pyarrow as pa
import pyarrow.parquet as pq
import tritonclient.grpc as triton
import uproot

BATCH, ROWS, NORM = 50, 4500, 50.0
OUTPUT = "output/BiasAdd"
KEPT = ["run", "luminosityBlock", "event"]
FIELDS = "pt eta phi mass d0 d0Err dz puppiWeight charge pdgId pvAssocQuality".split()  # noqa: SIM905
COLUMNS = KEPT + [f"PFCands_{field}" for field in FIELDS]
PDG_IDS = np.zeros(423, "f4")
PDG_IDS[np.array([-211, -13, -11, 0, 1, 2, 11, 13, 22, 130, 211]) + 211] = range(11)


def tensors(events):
    pf = {field: ak.to_numpy(ak.flatten(events[f"PFCands_{field}"])) for field in FIELDS}
    counts = ak.to_numpy(ak.num(events["PFCands_pt"]))
    has_track, pt, quality = pf["d0Err"] != -1, pf["pt"] / NORM, pf["pvAssocQuality"]
    d0, dz = pf["d0"] * has_track, pf["dz"] * has_track
    px, py = pt * np.cos(pf["phi"]), pt * np.sin(pf["phi"])
    values = np.stack([d0, dz, pf["eta"], pf["mass"], pt, pf["puppiWeight"], px, py], axis=1)
    values[~(np.abs(values) <= 1e6)] = 0
    from_pv = np.where(pf["puppiWeight"] > 0, 2 + (quality == 7), quality < 6)
    flat = {
        "input": values,
        "input_cat0": pf["charge"] + 1,
        "input_cat1": PDG_IDS[pf["pdgId"] + 211],
        "input_cat2": np.where(pf["charge"] == 0, 3, from_pv),
    }
    is_filled = np.arange(ROWS) < counts[:, None]
    fits = slice(None)
    if counts.max() > ROWS:
        fits = ak.to_numpy(ak.flatten(ak.local_index(events["PFCands_pt"]))) < ROWS
    for name, array in flat.items():
        padded = np.zeros((len(counts), ROWS, *array.shape[1:]), "f4")
        padded[is_filled] = array[fits]
        yield name, padded.reshape(len(counts), ROWS, -1)


def direct(server):
    client = triton.InferenceServerClient(server)

    def infer(events):
        inputs = [
            triton.InferInput(name, array.shape, "FP32").set_data_from_numpy(array)
            for name, array in tensors(events)
        ]
        return client.infer("deepmet", inputs, model_version="1").as_numpy(OUTPUT)

    return infer


def through_coffea(server):
    from coffea.ml_tools.triton_wrapper import triton_wrapper

    class DeepMet(triton_wrapper):
        def prepare_awkward(self, output_list, events):
            return [], {"output_list": output_list, "input_dict": dict(tensors(events))}

    wrapper = DeepMet(f"triton+grpc://{server}/deepmet/1", {"ssl": False}, batch_size=BATCH)
    return lambda events: ak.to_numpy(wrapper([OUTPUT], events)[OUTPUT])


def results(infer, events):
    px, py = (infer(events) * NORM).T
    kept = {name: ak.to_numpy(events[name]) for name in KEPT}
    return kept | {"px": px, "py": py, "pt": np.hypot(px, py), "phi": np.arctan2(py, px)}


def joined(infer, batches):
    parts = [results(infer, events) for events in batches]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def from_root(infer, source, target):
    steps = uproot.open(source)["Events"].iterate(COLUMNS, step_size=20 * BATCH)
    batches = (step[row : row + BATCH] for step in steps for row in range(0, len(step), BATCH))
    with uproot.recreate(target) as file:
        file.mktree("Events", joined(infer, batches))


def from_parquet(infer, source, target):
    batches = pq.ParquetFile(source).iter_batches(BATCH, columns=COLUMNS, use_threads=False)
    columns = joined(infer, map(ak.from_arrow, batches))
    pq.write_table(pa.table(columns), target, compression="zstd")


if __name__ == "__main__":
    source, server, target, *wrapped = sys.argv[1:]
    infer = through_coffea(server) if wrapped else direct(server)
    started = time.process_time()
    (from_root if source.endswith(".root") else from_parquet)(infer, source, target)
    print(time.process_time() - started)
