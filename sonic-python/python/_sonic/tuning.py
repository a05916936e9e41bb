"""What `python -m MODULE` changes before it reads ROOT files.

These changes hold for the whole process, so they are not made in a Dask worker or a user's program.
"""

import gc
import logging
import warnings
from functools import cache


def prepare_for_urls() -> None:
    """The libraries that read URLs quote them whole, with any token. The job tells their errors."""
    logging.getLogger().addHandler(logging.NullHandler())
    warnings.simplefilter("ignore")


@cache
def import_libraries() -> None:
    # Imports make many objects that last, which the collector would walk again and again.
    gc.disable()
    try:
        from . import trees  # noqa: F401
    finally:
        gc.freeze()
        gc.enable()
