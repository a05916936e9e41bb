"""What `python -m MODULE` changes to read ROOT files with less CPU.

These changes hold for the whole process, so they are not made in a Dask worker or a user's program.
"""

import gc
from functools import cache
from typing import Any


@cache
def import_uproot() -> None:
    # Imports make many objects that last, which the collector would walk again and again.
    gc.disable()
    try:
        import pyarrow as pa
        import uproot
    finally:
        gc.freeze()
        gc.enable()

    # uproot's zstd copies what it unpacks through two buffers. Arrow's writes it in place, to
    # memory that it reuses. uproot has no setting for this, and a release may lack the object.
    theirs = getattr(uproot.compression, "_decompress_ZSTD", None)
    if theirs and pa.Codec.is_available("zstd"):

        def decompress(data: Any, uncompressed_bytes: int) -> Any:
            return pa.decompress(data, uncompressed_bytes, "zstd")

        theirs.decompress = decompress
