"""Usage: hls_heads.py FOLDER

Converts a network with a square input and two heads of one shape: twice the input's sum, and minus
that sum. FOLDER/project is compiled. FOLDER/transposed takes its input with the channels last, and
has an empty file for a library.
"""

import sys
from pathlib import Path

import hls4ml
import onnx

network = onnx.parser.parse_model(
    """<ir_version: 8, opset_import: ["" : 15]>
    g (float[1, 2, 2] x) => (float[1, 1] mass, float[1, 1] score)
    <float[4, 1] two = {2, 2, 2, 2}, float[4, 1] minus = {-1, -1, -1, -1}> {
        [flatten] flat = Flatten (x)
        [first] mass = MatMul (flat, two)
        [second] score = MatMul (flat, minus)
    }"""
)
network.graph.value_info.extend(
    onnx.helper.make_tensor_value_info(own.name, own.data_type, own.dims)
    for own in network.graph.initializer
)
network = onnx.shape_inference.infer_shapes(network)


def convert(name, **settings):
    config = hls4ml.utils.config_from_onnx_model(network, granularity="model")
    config["Model"].update(settings)
    folder = f"{sys.argv[1]}/{name}"
    return hls4ml.converters.convert_from_onnx_model(
        network, hls_config=config, output_dir=folder, backend="Vitis"
    )


convert("project").compile()
transposed = convert("transposed", ChannelsLastConversion="internal")
transposed.write()
stamp = transposed.config.get_config_value("Stamp")
Path(sys.argv[1], f"transposed/firmware/myproject-{stamp}.so").touch()
