"""A Triton model that runs the `model.onnx` beside it in ONNX Runtime."""

from pathlib import Path

import onnxruntime
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        path = Path(args["model_repository"], args["model_version"], "model.onnx")
        self.session = onnxruntime.InferenceSession(path, options)

    def execute(self, requests):
        return [pb_utils.InferenceResponse(self.infer(request)) for request in requests]

    def infer(self, request):
        inputs = {tensor.name(): tensor.as_numpy() for tensor in request.inputs()}
        names = list(request.requested_output_names())
        outputs = self.session.run(names, inputs)
        return [pb_utils.Tensor(name, array) for name, array in zip(names, outputs, strict=True)]
