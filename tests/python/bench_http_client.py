"""The benchmark's Python client over HTTP: SERVER MODEL ENTRIES IN_FLIGHT.

It runs until it is killed. Greenlets call `infer`, since `async_infer` makes a greenlet for each
request and then sleeps.
"""

import sys

import gevent
import numpy as np
from tritonclient import http

server, model, entries, in_flight = sys.argv[1:]
client = http.InferenceServerClient(server, concurrency=int(in_flight))
metadata = client.get_model_metadata(model)
random = np.random.default_rng(1)
values = {
    tensor["name"]: random.random([int(entries), *tensor["shape"][1:]], np.float32)
    for tensor in metadata["inputs"]
}


def repeat():
    while True:
        inputs = [
            http.InferInput(name, array.shape, "FP32").set_data_from_numpy(array)
            for name, array in values.items()
        ]
        client.infer(model, inputs).as_numpy(metadata["outputs"][0]["name"]).sum()


gevent.joinall([gevent.spawn(repeat) for _ in range(int(in_flight))], raise_error=True)
