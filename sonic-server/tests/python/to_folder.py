"""Replaces an ONNX file with a folder of its name, which has the graph and the weights apart."""

import sys
from pathlib import Path

import onnx

path = Path(sys.argv[1])
network = onnx.load(path)
path.unlink()
path.mkdir()
onnx.save(
    network,
    path / "model.onnx",
    save_as_external_data=True,
    location="weights.data",
    size_threshold=0,
)
