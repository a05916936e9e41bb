"""Echoes, but raises for an event that ends in 13, which fails every request batched with it."""

import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(self, requests):
        return [pb_utils.InferenceResponse(self.echo(request)) for request in requests]

    def echo(self, request):
        x, n = (pb_utils.get_input_tensor_by_name(request, name).as_numpy() for name in "xn")
        if (n % 100 == 13).any():
            raise ValueError("unlucky")
        return [pb_utils.Tensor("y", x), pb_utils.Tensor("m", n)]
