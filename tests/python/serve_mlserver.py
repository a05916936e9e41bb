"""Runs MLServer with its default settings in the current folder: GRPC_PORT HTTP_PORT.

It first writes `iris.json`, which has rows and what scikit-learn itself predicts for them.
"""

import json
import os
import sys
from pathlib import Path

import array_models
import numpy as np
from mlserver import MLModel, types
from mlserver.codecs.numpy import to_datatype, to_dtype


class Model(MLModel):
    async def predict(self, payload):
        inputs = {}
        for tensor in payload.inputs:
            dtype = object if tensor.datatype == "BYTES" else to_dtype(tensor)
            inputs[tensor.name] = np.array(tensor.data.root, dtype).reshape(tensor.shape)
        outputs = [
            types.ResponseOutput(
                name=name, shape=y.shape, datatype=to_datatype(y.dtype), data=y.ravel().tolist()
            )
            for name, y in getattr(array_models, self.name)(inputs).items()
        ]
        return types.InferenceResponse(
            model_name=self.name, model_version=self.version, outputs=outputs
        )


def add_model(name, implementation, **parameters):
    Path(name).mkdir()
    settings = {"name": name, "implementation": implementation, "parameters": parameters}
    Path(name, "model-settings.json").write_text(json.dumps(settings))


def add_iris():
    import joblib
    from sklearn.datasets import load_iris
    from sklearn.ensemble import RandomForestClassifier

    x, y = load_iris(return_X_y=True)
    forest = RandomForestClassifier(7, max_depth=2, random_state=0).fit(x, y)
    add_model("iris", "mlserver_sklearn.SKLearnModel")
    joblib.dump(forest, "iris/model.joblib")
    rows = x[::10].astype(np.float32)
    # As bits, so that no parser of floats stands between them and the test.
    facts = [rows.view(np.uint32), forest.predict(rows), forest.predict_proba(rows).view(np.uint64)]
    Path("iris.json").write_text(json.dumps([fact.tolist() for fact in facts]))


if __name__ == "__main__":
    add_iris()
    add_model("portable", "serve_mlserver.Model")
    add_model("echo", "serve_mlserver.Model", version="v0.1.0")
    grpc_port, http_port = map(int, sys.argv[1:])
    ports = {"grpc_port": grpc_port, "http_port": http_port, "metrics_port": 0}
    Path("settings.json").write_text(json.dumps({"host": "127.0.0.1", **ports}))
    os.environ["PYTHONPATH"] = str(Path(__file__).parent)
    program = Path(sys.executable).with_name("mlserver")
    os.execv(program, [program, "start", "."])
