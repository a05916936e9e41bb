"""A Triton model whose every output is the input at the same position in its config."""

import json

import triton_python_backend_utils as pb_utils


def renamed(tensor, output):
    if tensor.name() == output["name"]:
        return tensor
    # numpy has no BF16, and DLPack has no strings.
    if output["data_type"] == "TYPE_BF16":
        return pb_utils.Tensor.from_dlpack(output["name"], tensor.to_dlpack())
    return pb_utils.Tensor(output["name"], tensor.as_numpy())


class TritonPythonModel:
    def initialize(self, args):
        config = json.loads(args["model_config"])
        names = [tensor["name"] for tensor in config["input"]]
        self.pairs = list(zip(names, config["output"], strict=False))

    def execute(self, requests):
        return [pb_utils.InferenceResponse(self.echo(request)) for request in requests]

    def echo(self, request):
        sent = {tensor.name(): tensor for tensor in request.inputs()}
        return [renamed(sent[name], output) for name, output in self.pairs if name in sent]
