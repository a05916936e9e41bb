"""A Triton model that does nothing: its one output is zeros."""

import json

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args):
        (self.output,) = json.loads(args["model_config"])["output"]

    def execute(self, requests):
        return [pb_utils.InferenceResponse([self.zeros(request)]) for request in requests]

    def zeros(self, request):
        shape = [request.inputs()[0].shape()[0], *self.output["dims"]]
        return pb_utils.Tensor(self.output["name"], np.zeros(shape, np.float32))
