"""Writes graphs such as skl2onnx and onnxmltools export, into the folder that is named."""

import os
import sys

import onnx

# The first class if x[0] < cut, with the probabilities below.
FOREST = """label, scores = ai.onnx.ml.TreeEnsembleClassifier <
    {labels}, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [0, 0, 0],
    nodes_modes = ["BRANCH_LT", "LEAF", "LEAF"], nodes_values = [{cut}, 0.0, 0.0],
    nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0],
    class_treeids = [0, 0, 0, 0], class_nodeids = [1, 1, 2, 2], class_ids = [0, 1, 1, 2],
    class_weights = [0.75, 0.25, 0.125, 0.875]> (x)
    maps = ai.onnx.ml.ZipMap <{labels}> (scores)
    probabilities = Identity (maps)"""

NUMBERS = "classlabels_int64s = [-1, 1, 5]"
TEXTS = 'classlabels_strings = ["b", "c jet", "light"]'
TWO_TARGETS = (
    "y = ai.onnx.ml.LinearRegressor <targets = 2, coefficients = [1.0, 1.0, 1.0, -1.0]> (x)"
)
ENCODER = 'y = ai.onnx.ml.OneHotEncoder <cats_strings = ["e", "mu"], zeros = 0> (x)'


def save(name: str, graph: str, exporter: str = "") -> None:
    opsets = '["" : 17, "ai.onnx.ml" : 1]'
    header = f'<ir_version: 8, opset_import: {opsets}, producer_name: "{exporter}">'
    onnx.save(onnx.parser.parse_model(f"{header} g {graph}"), f"{name}.onnx")


def forest(name: str, label: str, labels: str, key: str, cut: float) -> None:
    outputs = f"{label} label, seq(map({key}, float)) probabilities"
    save(name, f"(float[?, 2] x) => ({outputs}) {{ {FOREST.format(labels=labels, cut=cut)} }}")


os.chdir(sys.argv[1])
forest("texts", "string[?]", TEXTS, "string", 0.5)
# LightGBM's label is declared as one number.
forest("numbers", "int64[1]", NUMBERS, "int64", 500.0)
save("narrow", f"(float[?, 2] x) => (float[?, 1] y) {{ {TWO_TARGETS} }}")
save("shapeless", f"(float[?, 2] x) => (float[] y) {{ {TWO_TARGETS} }}")
save("encoder", f"(string[?] x) => (float[?, 2] y) {{ {ENCODER} }}", "skl2onnx")
save("unsigned_encoder", f"(string[?] x) => (float[?, 2] y) {{ {ENCODER} }}")
