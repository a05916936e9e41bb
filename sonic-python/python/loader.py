"""Makes the Python files that are compiled into a library importable from its package."""

import importlib
import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MAIN = "from ._sonic.command import main\nmain(__package__)\n"


class Embedded(importlib.abc.SourceLoader):
    """Finds and loads them."""

    def __init__(self, package: str, sources: dict[str, str]) -> None:
        self.package = package
        self.files = {f"{package}/_sonic/{name}": text for name, text in sources.items()}
        self.files[f"{package}/__main__.py"] = MAIN

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if not name.startswith(f"{self.package}.") or self.get_filename(name) not in self.files:
            return None
        return importlib.util.spec_from_loader(name, self)

    def get_filename(self, name: str) -> str:
        path = self.package + name.removeprefix(self.package).replace(".", "/")
        return f"{path}/__init__.py" if path.endswith("/_sonic") else f"{path}.py"

    def get_data(self, path: str) -> bytes:
        return self.files[path].encode()


def install(library: ModuleType, sources: list[tuple[str, str]], natives: dict[str, Any]) -> None:
    """Gives `library` its classes and exceptions, which its package then imports with `*`."""
    package = library.__name__.rpartition(".")[0]
    sys.meta_path.append(Embedded(package, dict(sources)))
    errors = importlib.import_module(f"{package}._sonic.errors")
    base = importlib.import_module(f"{package}._sonic.producer").Producer

    public = {name: getattr(errors, name) for name in ["Error", "EventError", "SettingsError"]}
    public |= {name: base.subclass(name, native) for name, native in natives.items()}
    for name, value in public.items():
        # That is where pickle looks for it.
        value.__module__ = package
        setattr(library, name, value)
    vars(library)["__all__"] = list(public)
