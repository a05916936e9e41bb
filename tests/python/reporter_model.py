"""A Triton model that tells what it saw of each request, after the pause that it was given."""

import json
import time
from pathlib import Path

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args):
        self.version = int(args["model_version"])
        self.hold = Path(args["model_repository"]) / "hold"
        self.count = 0

    def execute(self, requests):
        return [self.answer(request) for request in requests]

    def answer(self, request):
        parameters = json.loads(request.parameters())
        if parameters.get("busy"):
            busy = pb_utils.TritonError(
                "Exceeds maximum queue size", pb_utils.TritonError.UNAVAILABLE
            )
            return pb_utils.InferenceResponse(error=busy)
        if parameters.get("hold"):
            self.hold.touch()
            while self.hold.exists():
                time.sleep(0.005)
        pause = pb_utils.get_input_tensor_by_name(request, "pause_ms").as_numpy()
        time.sleep(pause.item() / 1000)
        self.count += 1
        seen = {
            "id": request.request_id(),
            "parameters": parameters,
            "timeout": request.timeout(),
            "order": self.count,
        }
        outputs = [
            pb_utils.Tensor("seen", np.array([[json.dumps(seen)]], dtype=object)),
            # Its shape is [batch], and not [batch, 1].
            pb_utils.Tensor("version", np.array([self.version], dtype=np.int32)),
        ]
        if pause.item() > 0:
            outputs.append(pb_utils.Tensor("paused", pause))
        return pb_utils.InferenceResponse(outputs)
