"""The benchmark's peer for a whole job: DeepMET with awkward, numpy and tritonclient.

Usage: EVENTS.parquet SERVER OUT.parquet. It has no loop over events, and sends 50 a request.
"""

import sys

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tritonclient.grpc as triton

BATCH, ROWS, NORM = 50, 4500, 50.0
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
        padded = padded.reshape(len(counts), ROWS, -1)
        yield triton.InferInput(name, padded.shape, "FP32").set_data_from_numpy(padded)


def results(client, events):
    reply = client.infer("deepmet", list(tensors(events)), model_version="1")
    px, py = (reply.as_numpy("output/BiasAdd") * NORM).T
    kept = {name: ak.to_numpy(events[name]) for name in KEPT}
    return kept | {"px": px, "py": py, "pt": np.hypot(px, py), "phi": np.arctan2(py, px)}


if __name__ == "__main__":
    source, server, target = sys.argv[1:]
    client = triton.InferenceServerClient(server)
    batches = pq.ParquetFile(source).iter_batches(BATCH, columns=COLUMNS, use_threads=False)
    tables = [pa.table(results(client, ak.from_arrow(batch))) for batch in batches]
    pq.write_table(pa.concat_tables(tables), target, compression="zstd")
