"""Checks DeepMET on the server at ADDRESS against the expected values in the folder EVENTS."""

import json
import sys
from pathlib import Path

import numpy as np
from client import infer
from numpy.testing import assert_allclose
from tritonclient.grpc import InferenceServerClient

PDG_IDS = [-211, -13, -11, 0, 1, 2, 11, 13, 22, 130, 211]
NORM = 50


def read(name):
    return [json.loads(line) for line in Path(sys.argv[2], name).read_text().splitlines()]


events, expected = read("deepmet.jsonl"), read("deepmet.expected.jsonl")
table = np.zeros((len(events), 4500, 11), np.float32)
for rows, event in zip(table, events, strict=True):
    for row, pf in zip(rows, event["pf"], strict=False):
        pt = pf["pt"] / NORM
        row[:4] = pf["dxy"], pf["dz"], pf["eta"], pf["mass"]
        row[4:8] = pt, pf["puppi_weight"], pt * np.cos(pf["phi"]), pt * np.sin(pf["phi"])
        row[8:] = pf["charge"] + 1, PDG_IDS.index(pf["pdg_id"]), pf["from_pv"]
arrays = {"input": table[..., :8]} | {f"input_cat{i}": table[..., [8 + i]] for i in range(3)}

client = InferenceServerClient(sys.argv[1])
assert client.get_model_metadata("deepmet").versions == ["1", "2", "3"]
for version, key in [("1", "v1"), ("2", "v2"), ("3", "v3"), ("", "v3")]:
    result = infer(client, "deepmet", arrays, model_version=version)
    wanted = [[event[key]["px"], event[key]["py"]] for event in expected]
    assert_allclose(result.as_numpy("output/BiasAdd") * NORM, wanted, atol=0.01, rtol=0)
