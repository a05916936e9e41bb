"""Prints 100 made-up events for FACILE, each of 10 channels, and the same ones every time."""

import json
import random

DEPTHS, RINGS = 7, 30


def channel(draw: random.Random) -> list[float]:
    """The ring, the gain and eight charges, and then the depth and the ring as one-hot lists."""
    depth, ring = draw.randrange(DEPTHS), draw.randrange(1, RINGS)
    charges = [round(draw.uniform(0, 30), 4) for _ in range(8)]
    depths = [int(i == depth) for i in range(DEPTHS)]
    rings = [int(i == ring) for i in range(RINGS)]
    return [ring, round(draw.uniform(0.001, 0.01), 4), *charges, *depths, *rings]


def main() -> None:
    draw = random.Random(1)
    for event in range(100):
        print(json.dumps({"event": event, "input": [channel(draw) for _ in range(10)]}))


if __name__ == "__main__":
    main()
