"""Checks each NAME.wire in a folder against protobuf's own reading of NAME.pbtxt.

Writes protobuf's encoding to NAME.reference. Its Python parser differs from the C++ one in a few
corners, so a text that it refuses is left out, and so is one with an escaped question mark.
"""

import sys
from pathlib import Path

from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

for text in Path(sys.argv[1]).glob("*.pbtxt"):
    if "\\?" in text.read_text():
        continue
    try:
        expected = text_format.Parse(text.read_text(), ModelConfig())
    except text_format.ParseError:
        continue
    found = ModelConfig.FromString(text.with_suffix(".wire").read_bytes())
    assert found == expected, f"{text.stem}:\n{found}\nis not\n{expected}"
    text.with_suffix(".reference").write_bytes(expected.SerializeToString())
