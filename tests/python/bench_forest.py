"""Puts the benchmark's muon model, a forest that is fitted to noise, into the repository MODELS."""

import sys
from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn.ensemble import RandomForestClassifier

random = np.random.default_rng(1)
x = random.uniform(0, [4, 2.4, 1, 8, 1, 5], (5000, 6)).astype("f4")
forest = RandomForestClassifier(20, max_depth=6, random_state=1)
forest.fit(x, x.sum(axis=1) + random.normal(size=len(x)) > 10)
inputs = [("x", FloatTensorType([None, 6]))]
network = to_onnx(forest, initial_types=inputs, options={"zipmap": False})
folder = Path(sys.argv[1], "muon_id", "1")
folder.mkdir(parents=True)
(folder / "model.onnx").write_bytes(network.SerializeToString())
