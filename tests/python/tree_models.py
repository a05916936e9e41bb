"""Exports a forest and an XGBoost model as their tools do by default, into the folder FOLDER.

Beside each `NAME.onnx` goes `NAME.expected.json`, with ONNX Runtime's outputs for `events.jsonl`.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxmltools
import onnxruntime
import skl2onnx
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

folder = Path(sys.argv[1])
features = np.random.default_rng(1).normal(size=(300, 4)).astype("f4")
classes = np.digitize(features[:, 0] + features[:, 1] * features[:, 2], [-0.5, 0.5])
forest = RandomForestClassifier(10, max_depth=4, random_state=1).fit(features, classes)
boosted = XGBClassifier(n_estimators=10, max_depth=3, n_jobs=1).fit(features, classes)
networks = {
    "forest": skl2onnx.to_onnx(forest, features[:1]),
    "boosted": onnxmltools.convert_xgboost(
        boosted, initial_types=[("X", FloatTensorType([None, 4]))]
    ),
}

lines = (json.dumps({"X": row}) + "\n" for row in features.tolist())
(folder / "events.jsonl").write_text("".join(lines))
for name, network in networks.items():
    (folder / f"{name}.onnx").write_bytes(network.SerializeToString())
    session = onnxruntime.InferenceSession(folder / f"{name}.onnx")
    outputs = zip(session.get_outputs(), session.run(None, {"X": features}), strict=True)
    expected = {output.name: values for output, values in outputs}
    (folder / f"{name}.expected.json").write_text(json.dumps(expected, default=np.ndarray.tolist))
