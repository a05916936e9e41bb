"""Writes the stand-in networks: `.cache/venv/bin/python models/stand_ins.py [REPOSITORY]`.

Each has a real model's interface and computes a simple formula, given in README.md.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

# The mark is inside the file, so real weights put in its place carry none.
MARK = "sonic.stand_in"


def network(graph: str, **weights: NDArray[np.float64]) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 15]> {graph}')
    for name, values in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype("f4"), name))
    onnx.helper.set_model_props(model, {MARK: "true"})
    onnx.checker.check_model(model, full_check=True)
    return model


def deepmet() -> onnx.ModelProto:
    return network("""
        deepmet (
            float[N, 4500, 8] input,
            float[N, 4500, 1] input_cat0,
            float[N, 4500, 1] input_cat1,
            float[N, 4500, 1] input_cat2
        ) => (float[N, 2] "output/BiasAdd")
        <int64[1] weight_column = {5}, int64[2] momentum_columns = {6, 7}, int64[1] rows = {1}>
        {
            weight = Gather <axis = 2> (input, weight_column)
            momentum = Gather <axis = 2> (input, momentum_columns)
            weighted = Mul (weight, momentum)
            visible = ReduceSum <keepdims = 0> (weighted, rows)
            "output/BiasAdd" = Neg (visible)
        }
    """)


def facile() -> onnx.ModelProto:
    ranks = np.arange(1.0, 48.0).reshape(47, 1)
    graph = """
        facile (float[N, 47] input) => (float[N, 1] "output/BiasAdd")
        {
            "output/BiasAdd" = MatMul (input, weights)
        }
    """
    return network(graph, weights=ranks / ranks.sum())


def particlenet() -> onnx.ModelProto:
    def mean(of: str) -> str:
        return f"""
            {of}_rows = Concat <axis = 1> ({of}_points, {of}_features)
            {of}_masked = Mul ({of}_rows, {of}_mask)
            {of}_sum = ReduceSum <keepdims = 0> ({of}_masked, columns)
            {of}_count = ReduceSum <keepdims = 0> ({of}_mask, columns)
            {of}_divisor = Max ({of}_count, one)
            {of}_mean = Div ({of}_sum, {of}_divisor)
        """

    graph = f"""
        particlenet (
            float[N, 2, P] pf_points, float[N, 20, P] pf_features, float[N, 1, P] pf_mask,
            float[N, 2, V] sv_points, float[N, 11, V] sv_features, float[N, 1, V] sv_mask
        ) => (float[N, 8] softmax)
        <int64[1] columns = {{2}}, float[1] one = {{1}}>
        {{
            {mean("pf")}
            {mean("sv")}
            means = Concat <axis = 1> (pf_mean, sv_mean)
            logits = MatMul (means, weights)
            softmax = Softmax <axis = 1> (logits)
        }}
    """
    products = np.outer(np.arange(1.0, 36.0), np.arange(1.0, 9.0))
    return network(graph, weights=(products % 37 - 18) / 64)


def is_stand_in(path: Path) -> bool:
    return any(entry.key == MARK for entry in onnx.load(path).metadata_props)


def main() -> None:
    repository = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    networks = {"deepmet": deepmet, "facile_all_v2": facile, "particlenet_AK4": particlenet}
    for name, build in networks.items():
        path = repository / name / "1" / "model.onnx"
        if path.exists() and not is_stand_in(path):
            print(f"{path} holds other weights, and is left alone", file=sys.stderr)
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        onnx.save(build(), path)


if __name__ == "__main__":
    main()
