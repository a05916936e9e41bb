"""A Triton model that keeps a running sum for each sequence, and a journal of its steps.

If it is decoupled, it answers each step with the sum before it and the sum after it.
A step that adds a negative number waits for as long as the file `hold` exists.
"""

import json
import time
from pathlib import Path

import numpy as np
import triton_python_backend_utils as pb_utils

START, END = 1, 2


def response(value):
    return pb_utils.InferenceResponse([pb_utils.Tensor("sum", np.array([[value]], np.int64))])


class TritonPythonModel:
    def initialize(self, args):
        config = json.loads(args["model_config"])
        self.decoupled = pb_utils.using_decoupled_model_transaction_policy(config)
        self.folder = Path(args["model_repository"])
        self.sums = {}

    def execute(self, requests):
        sums = [self.step(request) for request in requests]
        if not self.decoupled:
            return [response(after) for _, after in sums]
        for request, (before, after) in zip(requests, sums, strict=True):
            sender = request.get_response_sender()
            sender.send(response(before))
            sender.send(response(after), pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL)
        return None

    def step(self, request):
        sequence, flags = request.correlation_id(), request.flags()
        add = pb_utils.get_input_tensor_by_name(request, "add").as_numpy().item()
        with (self.folder / "journal").open("a") as journal:
            journal.write(
                json.dumps([sequence, add, bool(flags & START), bool(flags & END)]) + "\n"
            )
        while add < 0 and (self.folder / "hold").exists():
            time.sleep(0.005)
        before = 0 if flags & START else self.sums[sequence]
        self.sums[sequence] = before + add
        return before, before + add
