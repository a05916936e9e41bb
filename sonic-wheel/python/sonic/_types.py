"""The types in a model's signature, and in annotations. They need no import of numpy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Union

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Tensor(NamedTuple):
    """An input or an output. `shape` is that of one entry, with -1 where the size can vary."""

    name: str
    datatype: str
    shape: tuple[int, ...]
    optional: bool

    @property
    def dtype(self) -> np.dtype[Any]:
        from ._tensors import dtype

        return dtype(self.datatype)


class _Frame(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = ...) -> object: ...


class _Awkward(Protocol):
    @property
    def layout(self) -> Any: ...
    @property
    def fields(self) -> Any: ...


Events = Union[_Frame, _Awkward]
Strings = Union["NDArray[np.object_ | np.str_ | np.bytes_]", Sequence[Any]]
