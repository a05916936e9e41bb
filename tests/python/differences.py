"""Usage: differences.py EVENTS RESULTS OTHER_RESULTS TOLERANCE

Prints what numpy makes of the results of two FACILE jobs on the same events.
"""

import json
import sys
from pathlib import Path

import numpy as np


def read(path, key):
    lines = Path(path).read_text().splitlines()
    return [np.array(json.loads(line)[key], "f4").astype("f8").ravel() for line in lines]


def value_range(events):
    values = np.concatenate(events)
    low, high = values.min(), values.max()
    return [low, high, min(i for i in range(-64, 64) if -(2.0**i) <= 2 * low and 2 * high < 2.0**i)]


own, other = (read(path, "output") for path in sys.argv[2:4])
tolerance = float(sys.argv[4])
by_event = [np.abs(ours - theirs) for ours, theirs in zip(own, other, strict=True)]
distances, outputs = np.concatenate(by_event), np.concatenate(own)
worst = np.argsort([-event.max(initial=0) for event in by_event], kind="stable")[:5]
report = {
    "values": [len(distances)],
    "difference": [np.median(distances), np.percentile(distances, 99), distances.max()],
    "tolerance": [int((distances > tolerance).sum()), tolerance],
    "worst": [f"{event + 1}, entry {by_event[event].argmax()}" for event in worst],
    "outside_16_6": int(((outputs < -32) | (outputs >= 32)).sum()),
    "input": value_range(read(sys.argv[1], "input")),
    "output": value_range(own),
}
print(json.dumps(report))
