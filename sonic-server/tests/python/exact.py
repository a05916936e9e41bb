"""Networks that rten would compute wrongly if it were left to itself.

`exact.py REPOSITORY` writes them. `exact.py REPOSITORY ADDRESS` checks that a server gives ONNX
Runtime's answer, or refuses where that needs more than 32 bits.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from client import infer
from numpy.testing import assert_array_equal
from onnxruntime import InferenceSession
from tritonclient.grpc import InferenceServerClient
from tritonclient.utils import InferenceServerException

BIG = 2**31 - 1
UNBOUNDED = 2**63 - 1
TYPES = {"int64": "INT64", "uint64": "UINT64", "float": "FP32", "double": "FP64"}
ARRAYS = {"int64": "i8", "uint64": "u8", "float": "f4", "double": "f8"}

# The type of `x` and `y`, the constants, the nodes, an input that works and one that is refused.
GUARDED = {
    "hash": (
        "int64",
        "int64 a = {1000003}, int64 b = {1000}",
        "t = Mul (x, a) y = Mod (t, b)",
        [2001, -7],
        [1, 30001],
    ),
    "add": ("int64", "", "y = Add (x, x)", [2**29 + 1], [2**30 + 1]),
    "negate": ("int64", "", "y = Neg (x)", [], [-BIG - 1]),
    "power": ("int64", "int64 a = {3}", "y = Pow (x, a)", [1001], [1300]),
    "float_power": ("int64", "float a = {2}", "y = Pow (x, a)", [4001], [4099]),
    "sum": ("int64", "", "y = ReduceSum (x)", [2**29, 2**29 + 1], [2**30] * 3),
    "product": ("int64", "", "y = ReduceProd (x)", [999, 1001], [2**16, 2**16]),
    "running": ("int64", "int64 a = {0}", "y = CumSum (x, a)", [5, 6], [2**30] * 3),
    "unsigned": ("uint64", "", "t = Mul (x, x) y = Sub (x, t)", [0, 1], [2]),
    "sizes": (
        "float",
        "int64 a = {1000000000}",
        "n = Shape (x) t = Mul (n, a) y = Cast <to = 1> (t)",
        [1, 1],
        [1, 1, 1],
    ),
    "truncate": ("float", "", "t = Cast <to = 7> (x) y = Cast <to = 1> (t)", [-2.5], [3e9]),
    "floor": ("int64", f"int64 a = {{{UNBOUNDED}}}", "y = Max (x, a)", None, [1]),
    "ceiling": ("int64", f"int64 a = {{{UNBOUNDED}}}", "y = Min (x, a)", [7], [2**40]),
    "tail": (
        "int64",
        f"int64[1] one = {{1}}, int64[1] axis = {{0}}, int64 a = {{{UNBOUNDED}}}",
        "end = Unsqueeze (a, axis) y = Slice (x, one, end)",
        [4, BIG, 6],
        None,
    ),
    "truth": ("float", "", "t = Cast <to = 9> (x) y = Cast <to = 1> (t)", [0, 0.5, -2], None),
    "branch": (
        "int64",
        "int64 zero = {0}",
        """top = ReduceMax <keepdims = 0> (x) c = Greater (top, zero)
        y = If <then_branch = a () => (int64[M] s) { s = Mul (x, x) },
                else_branch = b () => (int64[M] i) { i = Identity (x) }> (c)""",
        [-70000],
        [70000],
    ),
    "loop": (
        "int64",
        "int64 n = {2}, bool go = {1}",
        """y = Loop <body = b (int64 i, bool c, int64[N] v) => (bool d, int64[N] w) {
            d = Identity (c) w = Mul (v, v) }> (n, go, x)""",
        [200],
        [300],
    ),
}

# These do not load, for a reason that has the last words.
REFUSED = {
    "doubles": ("double", "", "y = Neg (x)", "`x` is FP64"),
    "inner": ("float", "", "t = Cast <to = 11> (x) y = Cast <to = 1> (t)", "`t` is FP64"),
    "weights": ("float", "double a = {1}", "b = Cast <to = 1> (a) y = Add (x, b)", "`a` is FP64"),
    "nested": (
        "float",
        "bool c = {1}",
        """y = If <then_branch = a () => (float[N] s) {
                    t = Cast <to = 11> (x) s = Cast <to = 1> (t) },
                else_branch = b () => (float[N] i) { i = Identity (x) }> (c)""",
        "`t` is FP64",
    ),
    "modulus": ("int64", "int64 a = {5000000000}", "y = Mod (x, a)", "5000000000 reaches"),
    "attribute": (
        "int64",
        "",
        "a = Constant <value_ints = [5000000000]> () y = Concat <axis = 0> (x, a)",
        "5000000000 reaches output `y`",
    ),
    "folded": (
        "int64",
        "int64[1] a = {100000}",
        "t = Mul (a, a) y = Mod (x, t)",
        "the `Mul` that makes `t`",
    ),
}
# The same with the constants in a file of their own.
GUARDED["external_hash"], REFUSED["external_modulus"] = GUARDED["hash"], REFUSED["modulus"]


def write(repository):
    for name, (kind, constants, nodes, *_) in (GUARDED | REFUSED).items():
        (repository / name / "1").mkdir(parents=True)
        tensor = f"data_type: TYPE_{TYPES[kind]} dims: -1"
        config = f"input {{ name: 'x' {tensor} }} output {{ name: 'y' {tensor} }}"
        (repository / name / "config.pbtxt").write_text(config)
        constants = constants and f"<{constants}>"
        graph = f"g ({kind}[N] x) => ({kind}[M] y) {constants} {{ {nodes} }}"
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 15]> {graph}')
        is_external = name.startswith("external")
        for own in model.graph.initializer if is_external else []:
            own.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(own), own.name))
        options = {"save_as_external_data": is_external, "location": "w.data", "size_threshold": 0}
        onnx.save(model, repository / name / "1/model.onnx", **options)


def assert_refused(client, name, x, *words):
    try:
        answer = infer(client, name, {"x": x}).as_numpy("y")
    except InferenceServerException as error:
        assert all(word in error.message() for word in (*words, "ORT_DYLIB_PATH")), error.message()
    else:
        raise AssertionError(f"{name} answered {x} with {answer}")


def check(client, repository):
    for name, (kind, _, _, good, bad) in GUARDED.items():
        if good is not None:
            x = np.array(good, ARRAYS[kind])
            [y] = InferenceSession(repository / name / "1/model.onnx").run(None, {"x": x})
            assert_array_equal(infer(client, name, {"x": x}).as_numpy("y"), y, name, strict=True)
        if bad is not None:
            assert_refused(client, name, np.array(bad, ARRAYS[kind]), "32 bits")
    for name, (kind, _, _, reason) in REFUSED.items():
        assert_refused(client, name, np.ones(1, ARRAYS[kind]), "no available versions", reason)


if len(sys.argv) == 2:
    write(Path(sys.argv[1]))
else:
    check(InferenceServerClient(sys.argv[2]), Path(sys.argv[1]))
