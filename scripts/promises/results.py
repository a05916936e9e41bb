"""Fails if two files of JSON Lines differ in more than the last bits that a CPU changes.

Usage: results.py RECORDED TODAYS
"""

import json
import math
import sys
from pathlib import Path


def agree(was: object, now: object) -> bool:
    if isinstance(was, float) and isinstance(now, float):
        return math.isclose(was, now, rel_tol=1e-5)
    if isinstance(was, list) and isinstance(now, list):
        return len(was) == len(now) and all(map(agree, was, now))
    if isinstance(was, dict) and isinstance(now, dict):
        return list(was) == list(now) and agree(list(was.values()), list(now.values()))
    return type(was) is type(now) and was == now


if __name__ == "__main__":
    was, now = (list(map(json.loads, Path(name).read_text().splitlines())) for name in sys.argv[1:])
    if not was or not agree(was, now):
        sys.exit(f"the results were\n{was}\nand are\n{now}")
