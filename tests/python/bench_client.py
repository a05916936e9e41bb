"""The benchmark's Python client: SERVER MODEL ENTRIES IN_FLIGHT. It runs until it is killed."""

import queue
import sys

import numpy as np
from tritonclient import grpc

server, model, entries, in_flight = sys.argv[1:]
client = grpc.InferenceServerClient(server)
metadata = client.get_model_metadata(model)
random = np.random.default_rng(1)
values = {
    tensor.name: random.random([int(entries), *tensor.shape[1:]], np.float32)
    for tensor in metadata.inputs
}
replies = queue.SimpleQueue()


def send():
    inputs = [
        grpc.InferInput(name, array.shape, "FP32").set_data_from_numpy(array)
        for name, array in values.items()
    ]
    client.async_infer(model, inputs, lambda result, error: replies.put((result, error)))


for _ in range(int(in_flight)):
    send()
while True:
    result, error = replies.get()
    if error:
        raise error
    result.as_numpy(metadata.outputs[0].name).sum()
    send()
