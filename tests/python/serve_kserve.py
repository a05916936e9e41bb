"""Runs KServe on loopback: GRPC_PORT HTTP_PORT.

Each model answers with arrays, which travel raw, or under the name `NAME_lists` with lists, which
travel as typed contents or JSON.
"""

import sys

import array_models
import kserve
import uvicorn
from grpc.aio._server import Server
from kserve.utils.numpy_codec import from_np_dtype


class Model(kserve.Model):
    def predict(self, request, headers=None):
        function = getattr(array_models, self.name.removesuffix("_lists"))
        results = function({tensor.name: tensor.as_numpy() for tensor in request.inputs})
        as_lists = self.name.endswith("_lists")
        outputs = []
        for name, array in results.items():
            output = kserve.InferOutput(name, list(array.shape), from_np_dtype(array.dtype))
            output.set_data_from_numpy(array, binary_data=not as_lists)
            # KServe has no list form of FP16.
            if not (as_lists and output.datatype == "FP16"):
                outputs.append(output)
        return kserve.InferResponse(
            request.id or "",
            self.name,
            outputs,
            requested_outputs=None if as_lists else request.request_outputs,
        )


def keep_to_loopback():
    """KServe has no setting for its address, and would listen on every interface."""
    listen, configure = Server.add_insecure_port, uvicorn.Config.__init__

    def listen_on_loopback(server, address):
        return listen(server, "127.0.0.1:" + address.rpartition(":")[2])

    def configure_for_loopback(config, *arguments, **options):
        configure(config, *arguments, **options | {"host": "127.0.0.1"})

    Server.add_insecure_port = listen_on_loopback
    uvicorn.Config.__init__ = configure_for_loopback


if __name__ == "__main__":
    keep_to_loopback()
    models = [Model(name + form) for name in ["portable", "echo"] for form in ["", "_lists"]]
    for model in models:
        model.ready = True
    grpc_port, http_port = map(int, sys.argv[1:])
    kserve.ModelServer(grpc_port=grpc_port, http_port=http_port).start(models)
