"""Usage: hls_project.py FOLDER plain|mixed BACKEND IO_TYPE

Converts a small network with hls4ml into FOLDER/project. FOLDER/rows.f32 gets 1,000 rows, each with
every input and then what hls4ml's own `predict` gives for every output.
"""

import sys
from pathlib import Path

import hls4ml
import numpy as np
from onnx import TensorProto, helper, numpy_helper, shape_inference

ROWS = 1000
random = np.random.default_rng(1)
nodes, weights = [], []


def node(operator, inputs, name):
    nodes.append(helper.make_node(operator, inputs, [name], name=name))
    return name


def dense(source, shape, name):
    values = random.normal(size=shape).astype("f4")
    weights.append(numpy_helper.from_array(values, f"{name}_weights"))
    return node("MatMul", [source, f"{name}_weights"], name)


def network(inputs, outputs):
    def declare(lengths):
        return [
            helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, lengths[n]]) for n in lengths
        ]

    graph = helper.make_graph(nodes, "network", declare(inputs), declare(outputs), weights)
    graph.value_info.extend(
        helper.make_tensor_value_info(w.name, TensorProto.FLOAT, w.dims) for w in weights
    )
    return shape_inference.infer_shapes(helper.make_model(graph))


def plain():
    dense(node("Relu", [dense("x", (8, 6), "first")], "active"), (6, 3), "last")
    return network({"x": 8}, {"last": 3}), {}


def mixed():
    both = node("Add", [dense("tracks", (6, 5), "left"), dense("hits", (4, 5), "right")], "both")
    node("Relu", [dense(both, (5, 2), "first")], "narrow")
    node("Relu", [dense(both, (5, 3), "second")], "broad")
    precisions = {
        # f32 cannot hold what a small negative value wraps to, nor where `narrow` saturates.
        "tracks": "ap_ufixed<32,5>",
        "hits": "ap_int<6>",
        "narrow": "ap_fixed<30,4,AP_RND,AP_SAT>",
        "broad": "ap_fixed<40,12>",
    }
    return network({"tracks": 6, "hits": 4}, {"narrow": 2, "broad": 3}), precisions


def rows(length):
    """Most are small. Some overflow every type, and some are within one step of zero."""
    scales = random.choice([1e-8, 1, 4, 100], p=[0.1, 0.4, 0.3, 0.2], size=(ROWS, 1))
    return (random.normal(size=(ROWS, length)) * scales).astype("f4")


folder, kind, backend, io_type = sys.argv[1:]
onnx_model, precisions = {"plain": plain, "mixed": mixed}[kind]()
config = hls4ml.utils.config_from_onnx_model(
    onnx_model, granularity="model", default_precision="fixed<16,6>"
)
config["LayerName"] = {name: {"Precision": {"result": p}} for name, p in precisions.items()}
model = hls4ml.converters.convert_from_onnx_model(
    onnx_model, hls_config=config, output_dir=f"{folder}/project", backend=backend, io_type=io_type
)
model.compile()

inputs = [rows(variable.size()) for variable in model.get_input_variables()]
outputs = model.predict(inputs if len(inputs) > 1 else inputs[0])
outputs = outputs if isinstance(outputs, list) else [outputs]
assert all(len(np.unique(output)) > 100 for output in outputs), "the network tells rows apart"
np.hstack([*inputs, *outputs]).astype("<f4").tofile(Path(folder) / "rows.f32")
