"""Variants of operators that rten lacks, or would compute as if they were the plain one.

`variants.py REPOSITORY` writes them. `variants.py REPOSITORY ADDRESS` compares a server's answers
with ONNX Runtime's. A server on rten must refuse some, and say why.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from client import engine, infer
from numpy.testing import assert_allclose
from onnxruntime import InferenceSession
from tritonclient.grpc import InferenceServerClient
from tritonclient.utils import InferenceServerException

CUBE = "Reshape (x, cube)"
LAST = "y = Reshape (h, flat)"
GRU = "s = Reshape (x, cube) all, h = GRU <hidden_size = 1"
LSTM = "s = Reshape (x, cube) all, h = LSTM <hidden_size = 1> (s, w4, r4"

# The operator set, the nodes, and what rten's refusal names.
MODELS: dict[str, tuple[int, str, str | None]] = {
    "old_softmax": (11, f"s = {CUBE} h = Softmax (s) {LAST}", None),
    "old_log_softmax": (11, f"s = {CUBE} h = LogSoftmax <axis = 0> (s) {LAST}", None),
    "new_softmax": (13, f"s = {CUBE} h = Softmax <axis = 1> (s) {LAST}", None),
    "dropout": (13, "y = Dropout (x, half, no)", None),
    "training": (13, "y = Dropout (x, zero, yes)", "training mode"),
    "selu": (13, "y = Selu (x)", "Selu"),
    "gru": (14, f"{GRU}, linear_before_reset = 1> (s, w3, r3) {LAST}", None),
    "gru_reset_first": (14, f"{GRU}> (s, w3, r3) {LAST}", "linear_before_reset"),
    "relu_gru": (
        14,
        f'{GRU}, linear_before_reset = 1, activations = ["Relu", "Tanh"]> (s, w3, r3) {LAST}',
        "activations",
    ),
    "blank_inputs": (14, f'{LSTM}, "", "", "", "", "") {LAST}', None),
    "whole_sequences": (14, f'{LSTM}, "", whole) {LAST}', None),
    "short_sequences": (14, f'{LSTM}, "", short) {LAST}', "sequence_lens"),
    "peepholes": (14, f'{LSTM}, "", "", "", "", peep) {LAST}', "peepholes"),
}

CONSTANTS = """
    int64[3] cube = {3, 2, 2}, int64[1] flat = {-1}, float half = {0.5}, float zero = {0},
    bool no = {0}, bool yes = {1}, int32[2] whole = {3, 3}, int32[2] short = {3, 1},
    float[1, 3, 2] w3 = {1, -2, 3, 1, -1, 2}, float[1, 3, 1] r3 = {1, 2, -1},
    float[1, 4, 2] w4 = {1, -2, 3, 1, -1, 2, 1, 1}, float[1, 4, 1] r4 = {1, 2, -1, 1},
    float[1, 3] peep = {1, 2, 3}"""


def write(repository: Path) -> None:
    for name, (opset, nodes, _) in MODELS.items():
        (repository / name / "1").mkdir(parents=True)
        tensor = "data_type: TYPE_FP32 dims: -1"
        config = f"input {{ name: 'x' {tensor} }} output {{ name: 'y' {tensor} }}"
        (repository / name / "config.pbtxt").write_text(config)
        graph = f"g (float[12] x) => (float[M] y) <{CONSTANTS}> {{ {nodes} }}"
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> {graph}')
        onnx.save(model, repository / name / "1/model.onnx")


def check(client: InferenceServerClient, repository: Path) -> None:
    x = np.linspace(-1, 2, 12, dtype="f4")
    is_on_rten = engine(client, "dropout").startswith("rten ")
    for name, (_, _, lacking) in MODELS.items():
        try:
            answer = infer(client, name, {"x": x}).as_numpy("y")
        except InferenceServerException as error:
            said = error.message()
            assert is_on_rten and lacking and lacking in said and "ORT_DYLIB_PATH" in said, said
        else:
            assert not (is_on_rten and lacking), name
            [y] = InferenceSession(repository / name / "1/model.onnx").run(None, {"x": x})
            assert_allclose(answer, y, atol=1e-5, err_msg=name)


if len(sys.argv) == 2:
    write(Path(sys.argv[1]))
else:
    check(InferenceServerClient(sys.argv[2]), Path(sys.argv[1]))
