"""What the library asks of numpy, once there is an array."""

from __future__ import annotations

from typing import Any

import numpy as np


def dtype(datatype: str) -> np.dtype[Any]:
    name = "object" if datatype == "BYTES" else datatype.lower().replace("fp", "float")
    if datatype == "BF16":
        try:
            # That gives numpy the name.
            import ml_dtypes  # noqa: F401

            name = "bfloat16"
        except ImportError:
            name = "float32"
    return np.dtype(name)


def as_array(value: Any) -> np.ndarray[Any, Any] | None:
    """None if the value has missing elements, which numpy would fill in."""
    if _has_gaps(value):
        return None
    # To give a list one dtype, numpy would round its large integers and print its numbers.
    return np.asarray(value, None if hasattr(value, "__array__") else object)


def _has_gaps(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return bool(value) and not np.isscalar(value[0]) and any(map(_has_gaps, value))
    if isinstance(value, np.ma.MaskedArray):
        return bool(np.ma.getmaskarray(value).any())
    # Arrow has an attribute, and polars a method.
    nulls = getattr(value, "null_count", 0)
    return bool(np.any(nulls() if callable(nulls) else nulls))


def as_builtin(item: Any) -> Any:
    return item.item() if isinstance(item, np.generic) else item
