"""A Triton model that takes and gives `ap_fixed<16,6>`, around the `model.onnx` beside it."""

from pathlib import Path

import numpy as np
import onnxruntime
import triton_python_backend_utils as pb_utils

STEPS = 1024


class TritonPythonModel:
    def initialize(self, args):
        path = Path(args["model_repository"], args["model_version"], "model.onnx")
        self.session = onnxruntime.InferenceSession(path)

    def execute(self, requests):
        return [pb_utils.InferenceResponse([self.infer(request)]) for request in requests]

    def infer(self, request):
        (tensor,), (output_name,) = request.inputs(), request.requested_output_names()
        values = tensor.as_numpy().view(np.int16).astype(np.float32) / STEPS
        (output,) = self.session.run(None, {"input": values})
        steps = np.floor(output * STEPS).astype(np.int64)
        return pb_utils.Tensor(output_name, steps.astype(np.uint16))
