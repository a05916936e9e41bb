"""The Python half of a module of producers, which a wheel has as `MODULE._sonic`."""

from __future__ import annotations

import atexit
import os
import shutil
from types import ModuleType
from typing import Any

from .errors import Error, EventError, SettingsError
from .producer import Producer

# The folder that these files were written to if the wheel lacks them, by the process that did so.
# The child of a fork shares its parent's folder, and must leave it.
_temporary: dict[int, str | None] = {}


def install(library: ModuleType, natives: dict[str, Any], temporary: str | None) -> None:
    """Gives `library` its classes and exceptions, which its package then imports with `*`."""
    _temporary[os.getpid()] = temporary
    classes = [Producer.subclass(name, native) for name, native in natives.items()]
    public = [Error, EventError, SettingsError, *classes]
    for value in public:
        # Pickle looks for a class in the module that this attribute names.
        value.__module__ = str(library.__package__)
        setattr(library, value.__name__, value)
    vars(library)["__all__"] = [value.__name__ for value in public]


@atexit.register
def remove_temporary_files() -> None:
    if folder := _temporary.get(os.getpid()):
        shutil.rmtree(folder, ignore_errors=True)
