"""A Triton model that echoes its input and then overwrites it. Every fourth request fails."""

import ctypes

import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    requests = 0

    def execute(self, requests):
        return [self.answer(request) for request in requests]

    def answer(self, request):
        x = pb_utils.get_input_tensor_by_name(request, "x").as_numpy()
        y = x.copy()
        # numpy may call the array read-only.
        ctypes.memset(x.ctypes.data, 0xFF, x.nbytes)
        self.requests += 1
        if self.requests % 4 == 0:
            return pb_utils.InferenceResponse(error=pb_utils.TritonError("a passing fault"))
        return pb_utils.InferenceResponse([pb_utils.Tensor("y", y)])
