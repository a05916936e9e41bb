"""Rewrites each config named on the command line for the only backend in Triton's wheel."""

import sys
from pathlib import Path

from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

for path in map(Path, sys.argv[1:]):
    config = text_format.Parse(path.read_text(), ModelConfig())
    config.backend = "python"
    for field in ("platform", "default_model_filename", "model_repository_agents", "optimization"):
        config.ClearField(field)
    path.write_text(text_format.MessageToString(config))
