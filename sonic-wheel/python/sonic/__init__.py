"""Calls any model, on Triton or with no server.

>>> import sonic
>>> model = sonic.Model("model.onnx")
>>> outputs = model(x=array)
"""

from . import _engine
from ._errors import CallError, Error, EventError, InputError, SequenceLostError, SettingsError
from ._kinds import Responses, Sequence
from ._model import Model
from ._native import __version__
from ._recipe import Recipe
from ._types import Events, Strings, Tensor

__all__ = [
    "CallError",
    "Error",
    "EventError",
    "Events",
    "InputError",
    "Model",
    "Recipe",
    "Responses",
    "Sequence",
    "SequenceLostError",
    "SettingsError",
    "Strings",
    "Tensor",
    "__version__",
]

for _class in (
    CallError,
    InputError,
    Model,
    Recipe,
    Responses,
    Sequence,
    SequenceLostError,
    Tensor,
):
    _class.__module__ = __name__

_engine.name_library()
