"""A decoupled Triton model that gives `count` numbered responses.

Its parameter `then` has it go on to `fail` or to `wait`. It notes in files of its folder when it
has sent everything, and when it sees that a request was cancelled.
"""

import json
import threading
import time
from pathlib import Path

import numpy as np
import triton_python_backend_utils as pb_utils

FINAL = pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL


class TritonPythonModel:
    def initialize(self, args):
        self.folder = Path(args["model_repository"])

    def execute(self, requests):
        for request in requests:
            count, size = (
                pb_utils.get_input_tensor_by_name(request, name).as_numpy().item()
                for name in ("count", "bytes")
            )
            then = json.loads(request.parameters()).get("then")
            work = (request.get_response_sender(), count, size, then)
            threading.Thread(target=self.respond, args=work, daemon=True).start()

    def respond(self, sender, count, size, then):
        for index in range(count):
            outputs = [
                pb_utils.Tensor("index", np.array([index], np.int32)),
                pb_utils.Tensor("payload", np.full(size, index % 256, np.uint8)),
            ]
            sender.send(pb_utils.InferenceResponse(outputs))
        (self.folder / f"sent_{count}").touch()
        if then == "fail":
            sender.send(pb_utils.InferenceResponse(error=pb_utils.TritonError("out of ink")), FINAL)
            return
        while then == "wait" and not sender.is_cancelled():
            time.sleep(0.005)
        if then == "wait":
            (self.folder / f"cancelled_{count}").touch()
        sender.send(flags=FINAL)
