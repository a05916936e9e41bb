"""The models that MLServer and KServe serve in the tests, as functions of named arrays."""

import numpy as np


def portable(inputs):
    """Echoes each input, and shows the bytes that it has seen, so that two errors cannot cancel."""
    strings = inputs["in_bytes"]
    encoded = [text.encode() if isinstance(text, str) else text for text in strings.flat]
    outputs = {name.replace("in_", "out_"): array for name, array in inputs.items()}
    outputs["out_bytes"] = np.array(encoded, object).reshape(strings.shape)
    numbers = [array.tobytes() for name, array in inputs.items() if name != "in_bytes"]
    seen = b"".join(numbers + encoded).hex().encode()
    return {**outputs, "seen": np.array([[seen]], object)}


def echo(inputs):
    """Echoes every event but two: it raises an error for 13, and overflows for 404."""
    if 13 in inputs["n"]:
        raise ValueError("13 is unlucky")
    y = np.where(inputs["n"] == 404, np.float32("-inf"), inputs["x"])
    return {"y": y, "m": inputs["n"]}
