"""Writes ONNX files as exporters do, each good one with what ONNX Runtime sees in it."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

FOLDER = Path(sys.argv[1])
FLOAT = TensorProto.FLOAT
WEIGHTS = numpy_helper.from_array(np.array([10, 20, 30], np.float32), "w")

# Triton's names for the types that ONNX Runtime reports.
DATATYPES = {
    "float": "FP32",
    "float16": "FP16",
    "bfloat16": "BF16",
    "double": "FP64",
    "string": "BYTES",
    **{
        name: name.upper()
        for name in [
            "bool",
            *(f"{sign}int{bits}" for sign in ["", "u"] for bits in [8, 16, 32, 64]),
        ]
    },
}


def tensor(name, shape, datatype=FLOAT):
    return helper.make_tensor_value_info(name, datatype, shape)


def model(nodes, inputs, outputs, ir_version=8, opset=15, **weights):
    graph = helper.make_graph(nodes, "graph", inputs, outputs, **weights)
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, ir_version=ir_version, opset_imports=opsets)


def echo(*pairs, **options):
    nodes = [helper.make_node("Identity", [x.name], [y.name]) for x, y in pairs]
    return model(nodes, [x for x, _ in pairs], [y for _, y in pairs], **options)


def shaped(shape, datatype=FLOAT):
    return echo((tensor("x", shape, datatype), tensor("y", shape, datatype)))


def adding(more_inputs=(), **options):
    """`y` is `x` plus `w`."""
    node = helper.make_node("Add", ["x", "w"], ["y"])
    return model([node], [tensor("x", ["n", 3]), *more_inputs], [tensor("y", ["n", 3])], **options)


def save(name, network, **options):
    path = FOLDER / f"{name}.onnx"
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(network, path, **options)
    return path


def good(name, network, **options):
    path = save(f"good/{name}", network, **options)
    session = onnxruntime.InferenceSession(path)

    def described(port):
        shape = [size if isinstance(size, int) else -1 for size in port.shape]
        return [port.name, DATATYPES[port.type.removeprefix("tensor(")[:-1]], shape]

    sides = [[described(p) for p in side] for side in [session.get_inputs(), session.get_outputs()]]
    path.with_suffix(".json").write_text(json.dumps(sides))


good("named", adding(initializer=[WEIGHTS]))
good("negative", shaped([-1, 3, -1]))
good("unnamed", shaped([None, None]))
good("fixed", shaped([1, 3]))
good("vector", shaped(["n"]))
good("ir3", adding([tensor("w", [3])], initializer=[WEIGHTS], ir_version=3, opset=8))
good("default", adding([tensor("w", [3])], initializer=[WEIGHTS]))
indices = numpy_helper.from_array(np.arange(3))
sparse = helper.make_sparse_tensor(WEIGHTS, indices, [3])
good("sparse", adding([tensor("w", [3])], sparse_initializer=[sparse]))
odd = ["input.1", "dense/Bias:0", "123", "größe", 'a "b"\\\n', "type"]
good("names", echo(*[(tensor(n, ["n", 1]), tensor(f"out {n}", ["n", 1])) for n in odd]))
numbers = [*range(1, 14), TensorProto.BFLOAT16]
good("datatypes", echo(*[(tensor(f"x{n}", [2], n), tensor(f"y{n}", [2], n)) for n in numbers]))
scale = helper.make_node("Mul", ["x", "by"], ["y"])
total = helper.make_node("ReduceSum", ["y"], ["total"], keepdims=0)
ends = [tensor("x", [3]), tensor("by", [])], [tensor("y", [3]), tensor("total", [])]
good("scalars", model([scale, total], *ends))
outside = {"save_as_external_data": True, "size_threshold": 0}
good("external", adding(initializer=[WEIGHTS]), location="external.onnx.data", **outside)

# The weights of a constant in a branch, which the outermost graph does not mention.
constant = helper.make_node("Constant", [], ["c"], value=WEIGHTS)
branch = helper.make_graph([constant], "branch", [], [tensor("c", [3])])
choice = helper.make_node("If", ["x"], ["y"], then_branch=branch, else_branch=branch)
nested = model([choice], [tensor("x", [1], TensorProto.BOOL)], [tensor("y", [3])])
good("nested", nested, location="nested.data", convert_attribute=True, **outside)

save("bin", adding(initializer=[WEIGHTS]), location="w.bin", **outside)
save("doubles", shaped([3], TensorProto.DOUBLE))
save("zero", shaped([0, 3]))
save("no_rank", shaped(None))
save("no_output_rank", echo((tensor("x", ["n", 3]), tensor("y", None))))
save("complex", shaped([2], TensorProto.COMPLEX64))
listed = helper.make_tensor_sequence_value_info("list", FLOAT, [3])
save("sequence", echo((tensor("x", ["n", 3]), tensor("y", ["n", 3])), (tensor("z", [3]), listed)))
scores = helper.make_map_type_proto(TensorProto.INT64, helper.make_tensor_type_proto(FLOAT, []))
save("map", echo((helper.make_value_info("x", scores), tensor("y", [1]))))
escaping = adding(initializer=[WEIGHTS])
onnx.external_data_helper.set_external_data(escaping.graph.initializer[0], "../secret")
escaping.graph.initializer[0].ClearField("raw_data")
save("escaping", escaping)

flag, length = tensor("start", ["n", 1], TensorProto.INT32), tensor("lengths", ["n"])
state = tensor("before", ["n", 3]), tensor("after", ["n", 3])
plain = tensor("x", ["n", 3]), tensor("y", ["n", 3])
save("stateful", echo(plain, state, (flag, tensor("started", ["n", 1], TensorProto.INT32))))
save("ragged", echo((tensor("x", ["m"]), tensor("y", ["m"])), (length, tensor("counts", ["n"]))))


def axis(name, nodes, kind="float", first="s0"):
    """A network whose first axis may or may not be a batch."""
    text = f"""<ir_version: 8, opset_import: ["" : 15, "nobody" : 1]>
    g ({kind}[{first}, 3] x) => (float[{first}, 3] y)
    <int64 zero = {{0}}, int64[1] rows = {{0}}, float[2] table = {{5, 7}}, float faint = {{1e-4}},
     float bar = {{20}}> {{ {nodes} }}"""
    save(f"axis/{name}", onnx.parser.parse_model(text))


axis("rows", "y = Softmax (x)")
axis("tokens", "y = Gather (table, x)", kind="int64")
axis("sum", "all = ReduceSum (x, rows) y = Mul (x, all)")
axis("faint", "all = ReduceSum (x, rows) share = Mul (all, faint) y = Add (x, share)")
axis("maximum", "top = ReduceMax <axes = [0]> (x) y = Sub (x, top)")
axis("earlier", "y = CumSum (x, zero)")
axis("later", "y = CumSum <reverse = 1> (x, zero)")
axis("count", "size = Size (x) count = Cast <to = 1> (size) y = Div (x, count)")
axis("threshold", "all = ReduceSum (x, rows) over = Max (all, bar) y = Div (x, over)")
axis(
    "neighbours",
    """own = Unsqueeze (x, rows) other = Transpose <perm = [1, 0, 2]> (own) gap = Sub (own, other)
    distance = ReduceSumSquare <axes = [2], keepdims = 0> (gap) close = Less (distance, faint)
    edges = Cast <to = 1> (close) y = MatMul (edges, x)""",
)
axis("pooled", "y = ReduceSum (x, rows)")
axis("constant", "y = Sub (x, x)")
axis("foreign", "y = nobody.Knows (x)")
axis("foreign_named", "y = nobody.Knows (x)", first="BatchSize")


def links(name, nodes, inputs="ab", axis_name="length"):
    """A network that gives the second axis of every tensor one name, rightly or not."""
    ports = ", ".join(f"float[batch, length] {own}" for own in inputs)
    text = f"""<ir_version: 8, opset_import: ["" : 15, "nobody" : 1]>
    g ({ports}) => (float[batch, length] y) <int64[1] first = {{0}}> {{ {nodes} }}"""
    network = onnx.parser.parse_model(text)
    for port in [*network.graph.input, *network.graph.output]:
        port.type.tensor_type.shape.dim[1].dim_param = axis_name
    save(f"links/{name}", network)


PRODUCT = "y = Mul (a, b)"
links("product", PRODUCT)
links("comma", PRODUCT, axis_name="n,m")
links("unknown", PRODUCT, axis_name="unk__7")
links("none", PRODUCT, axis_name="None")
links("question", PRODUCT, axis_name="?")
links("joined", "y = Concat <axis = 1> (a, b)")
links("two_pairs", "p = Mul (a, b) q = Mul (c, d) y = Concat <axis = 1> (p, q)", inputs="abcd")
links("doubled", "p = Mul (a, b) y = Concat <axis = 1> (p, p)")
links(
    "filtered",
    "p = Mul (a, b) sums = ReduceSum (p, first) at = NonZero (sums) top = Gather (at, first) "
    "y = Cast <to = 1> (top)",
)
links("foreign", "y = nobody.Knows (a, b)")
