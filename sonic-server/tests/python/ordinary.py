"""Networks with what physics models lack: integers, booleans, reshapes and optional inputs.

`ordinary.py REPOSITORY` writes them. `ordinary.py REPOSITORY ADDRESS` compares a server's answers
with ONNX Runtime's.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import onnx
import onnxruntime
from client import engine, infer
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession
from tritonclient.grpc import InferenceServerClient, InferRequestedOutput, service_pb2
from tritonclient.grpc.service_pb2_grpc import GRPCInferenceServiceStub
from tritonclient.utils import InferenceServerException

TYPES = ["bool", "int8", "uint8", "int32", "int64", "float16", "float32"]
BEYOND_RTEN = ["float64", "string"]


def transpose(name):
    onnx_type = {"float32": "float", "float64": "double"}.get(name, name)
    data_type = "TYPE_" + name.upper().replace("FLOAT", "FP")
    return (
        f"g ({onnx_type}[A, B] x) => ({onnx_type}[B, A] y) {{ y = Transpose (x) }}",
        f"""input {{ name: "x" data_type: {data_type} dims: [-1, -1] }}
            output {{ name: "y" data_type: {data_type} dims: [-1, -1] }}""",
    )


MODELS = {name: transpose(name) for name in TYPES + BEYOND_RTEN} | {
    "tokens": (
        """g (int64[N, L] ids, bool[N, L] keep, float[N] gain, float[1] bias)
            => (float[N, L] embedded, int64[N] best)
        <float[4] table = {0.5, -1, 2, 8}, float[1] bias = {3}, int64[1] last = {1}> {
            found = Gather (table, ids)
            kept = Where (keep, found, bias)
            column = Unsqueeze (gain, last)
            embedded = Mul (kept, column)
            best = ArgMax <axis = 1, keepdims = 0> (embedded)
        }""",
        """max_batch_size: 4
        input { name: "ids" data_type: TYPE_INT64 dims: -1 }
        input { name: "keep" data_type: TYPE_BOOL dims: -1 }
        input { name: "gain" data_type: TYPE_FP32 dims: 1 reshape { shape: [] } }
        input { name: "bias" data_type: TYPE_FP32 dims: 1 optional: true }
        output { name: "embedded" data_type: TYPE_FP32 dims: -1 }
        output { name: "best" data_type: TYPE_INT64 dims: 1 reshape { shape: [] } }""",
    ),
    "optional": (
        "g (float x, float bias) => (float y) <float bias = {3}> { y = Add (x, bias) }",
        """input { name: "x" data_type: TYPE_FP32 dims: 1 }
        input { name: "bias" data_type: TYPE_FP32 dims: 1 optional: true }
        output { name: "y" data_type: TYPE_FP32 dims: 1 }""",
    ),
}


def write(repository):
    for name, (graph, config) in MODELS.items():
        (repository / name / "1").mkdir(parents=True)
        (repository / name / "config.pbtxt").write_text(config)
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 15]> {graph}')
        onnx.save(model, repository / name / "1/model.onnx")


def refusal(*arguments, **options):
    try:
        infer(*arguments, **options)
    except InferenceServerException as error:
        return error.message()
    raise AssertionError("the request was answered")


def is_on_rten(client: InferenceServerClient) -> bool:
    return engine(client, "bool").startswith("rten ")


def check_types(client, address):
    for name in TYPES:
        x = np.arange(-2, 4).reshape(2, 3).astype(name)
        assert_array_equal(infer(client, name, {"x": x}).as_numpy("y"), x.T, strict=True)
    assert infer(client, "float32", {"x": np.zeros((0, 3), "f4")}).as_numpy("y").shape == (3, 0)
    texts = np.array([[b"", "µ".encode()], [b"a b", b"c"]], object)
    wide = {"int64": np.array([[2**62 + 1]]), "float64": np.array([[0.1, 1e300]]), "string": texts}
    for name, x in wide.items():
        if is_on_rten(client):
            assert "ORT_DYLIB_PATH" in refusal(client, name, {"x": x})
        else:
            assert_array_equal(infer(client, name, {"x": x}).as_numpy("y"), x.T, strict=True)
    if not is_on_rten(client):
        assert engine(client, "bool") == f"ONNX Runtime {onnxruntime.__version__}"
        assert "UTF-8" in refusal(client, "string", {"x": np.array([[b"\xff"]], object)})

    def echoes(size: int) -> bool:
        x = np.arange(size * 500, dtype="f4").reshape(size, 500)
        return np.array_equal(infer(client, "float32", {"x": x}).as_numpy("y"), x.T)

    with ThreadPoolExecutor(8) as callers:
        assert all(callers.map(echoes, range(1, 100)))

    typed = {
        "name": "x",
        "datatype": "INT8",
        "shape": [1, 2],
        "contents": {"int_contents": [-1, 5]},
    }
    request = service_pb2.ModelInferRequest(model_name="int8", inputs=[typed])
    reply = GRPCInferenceServiceStub(grpc.insecure_channel(address)).ModelInfer(request)
    assert reply.raw_output_contents == [b"\xff\x05"]


def check_tokens(client, repository):
    ids = np.array([[0, 3, 2], [1, 2, 0]])
    arrays = {"ids": ids, "keep": ids != 3, "gain": np.array([[2], [-1]], "f4")}
    session = InferenceSession(repository / "tokens/1/model.onnx")
    embedded, best = session.run(None, arrays | {"gain": arrays["gain"].ravel()})

    result = infer(client, "tokens", arrays)
    assert_allclose(result.as_numpy("embedded"), embedded)
    assert_array_equal(result.as_numpy("best"), best.reshape(2, 1), strict=True)

    result = infer(client, "tokens", arrays, outputs=[InferRequestedOutput("best")])
    assert [output.name for output in result.get_response().outputs] == ["best"]

    if is_on_rten(client):
        assert "leave it out" in refusal(client, "tokens", arrays | {"bias": arrays["gain"]})
    else:
        result = infer(client, "optional", {"x": np.ones(1, "f4"), "bias": np.full(1, 7, "f4")})
        assert result.as_numpy("y") == [8]
    assert infer(client, "optional", {"x": np.ones(1, "f4")}).as_numpy("y") == [4]
    assert "model.onnx" in refusal(client, "tokens", arrays | {"ids": ids + 9})
    top = InferRequestedOutput("embedded", class_count=1)
    assert "classification" in refusal(client, "tokens", arrays, outputs=[top])


if len(sys.argv) == 2:
    write(Path(sys.argv[1]))
else:
    client = InferenceServerClient(sys.argv[2])
    check_types(client, sys.argv[2])
    check_tokens(client, Path(sys.argv[1]))
