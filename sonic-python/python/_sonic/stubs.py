"""`python -m MODULE --stubs`: the module's `.pyi` file, from its producers' own types."""

import keyword
import pkgutil
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from .producer import Producer

SCALARS = {"a boolean": "bool", "a string": "str", "f32": "float", "f64": "float"}
SCALARS |= {f"{sign}{bits}": "int" for sign in "iu" for bits in (8, 16, 32, 64, "size")}
NAMES = {pa.float32(): "float32", pa.float64(): "float64"}


def stubs(producers: Iterable[type[Producer]], servers: list[str]) -> str:
    """The results' types come from each job's sample, on `servers` or the local fallback."""
    base = (pkgutil.get_data(str(__package__), "base.pyi") or b"").decode()
    settings = {"servers": servers or None, "allow_stand_in": True}
    classes = (_stub(producer(**settings)) for producer in producers)
    return base + "".join(line + "\n" for lines in classes for line in lines)


def _stub(producer: Producer) -> Iterator[str]:
    name, description = type(producer).__name__, producer._description
    inputs = description["event"]["members"]
    results = pa.table(producer._call([], None)[0]).schema

    yield f'\n{name}Inputs = TypedDict("{name}Inputs", {{'
    yield from (f"    {field['name']!r}: Column," for field in inputs)
    yield "}, total=False)"

    yield f'\n{name}Results = TypedDict("{name}Results", {{'
    yield from (f"    {key!r}: NDArray[Any]," for key in results.names)
    yield "})"

    yield f"\nclass {name}Array(ak.Array):"
    yield from [f"    {key}: ak.Array" for key in results.names if _is_name(key)] or ["    pass"]

    yield f"\nclass {name}(_Producer[{name}Inputs, {name}Results, {name}Array]):"
    doc = [str(type(producer).__doc__), "", "Each event has:"]
    doc += [line for field in inputs for line in _input(field, 1)]
    doc += ["", "Each result has:", *(line for field in results for line in _result(field, 1))]
    text = "\n".join(line and f"    {line}" for line in doc).strip()
    yield '    """' + text.replace("\\", "\\\\").replace('"', '\\"') + '\n    """\n'
    fields = description["parameters"]["members"]
    parameters = [field for field in fields if _is_name(field["name"])]
    keywords = "".join(f"{field['name']}: {_annotation(field)} = ..., " for field in parameters)
    star = "*, " if keywords else ""
    yield f"    def __init__(self, {star}{keywords}**settings: Unpack[Settings]) -> None: ..."


def _is_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


def _annotation(field: dict[str, Any]) -> str:
    depth = len(field["lists"])
    return "Sequence[" * depth + SCALARS.get(field["expected"], "Any") + "]" * depth


def _input(field: dict[str, Any], depth: int) -> Iterator[str]:
    shape = [str(length or "var") for length in field["lists"]]
    yield f"{'    ' * depth}{field['name']}: {' * '.join([*shape, field['expected'] or 'record'])}"
    for member in field["members"]:
        yield from _input(member, depth + 1)


def _result(field: pa.Field, depth: int) -> Iterator[str]:
    kind, shape = field.type, ""
    while pa.types.is_list(kind):
        kind, shape = kind.value_type, f"{shape}var * "
    is_record = pa.types.is_struct(kind)
    yield f"{'    ' * depth}{field.name}: {shape}{'record' if is_record else NAMES.get(kind, kind)}"
    for member in kind if is_record else []:
        yield from _result(member, depth + 1)
