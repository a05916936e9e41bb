"""A Triton model that says, for each entry, which inputs it got and how numpy reads them."""

import numpy as np
import triton_python_backend_utils as pb_utils


def describe(request):
    arrays = sorted((tensor.name(), tensor.as_numpy()) for tensor in request.inputs())
    entries = range(len(arrays[0][1]))
    lines = [[" ".join(f"{name}={array[i].tolist()}" for name, array in arrays)] for i in entries]
    return pb_utils.Tensor("seen", np.array(lines, dtype=object))


class TritonPythonModel:
    def execute(self, requests):
        return [pb_utils.InferenceResponse([describe(request)]) for request in requests]
