"""Finds ONNX Runtime's library without importing its package, which would import numpy."""

import importlib.util
from pathlib import Path

from . import _native


def name_library() -> None:
    package = importlib.util.find_spec("onnxruntime")
    for folder in (package and package.submodule_search_locations) or []:
        for pattern in ["libonnxruntime.so*", "libonnxruntime.*dylib", "onnxruntime.dll"]:
            for library in Path(folder, "capi").glob(pattern):
                return _native.use_onnx_runtime(library)
    return None
