"""Saves arrays into a folder, as numpy's users do. The tests have the same values as JSON."""

import sys
from pathlib import Path

import numpy as np


def main(folder: Path) -> None:
    def save(name: str, array: np.ndarray) -> None:
        np.save(folder / f"{name}.npy", array)

    save("bool", np.array([True, False]))
    for kind in ("uint", "int"):
        for bits in (8, 16, 32, 64):
            limits = np.iinfo(f"{kind}{bits}")
            values = np.array([limits.min, 1, limits.max], limits.dtype)
            save(f"{kind}{bits}", values)
            save(f"big_{kind}{bits}", values.astype(limits.dtype.newbyteorder(">")))
    for bits in (16, 32, 64):
        save(f"fp{bits}", np.array([-1.5, 0.25], f"float{bits}"))
        save(f"big_fp{bits}", np.array([-1.5, 0.25], f">f{bits // 8}"))

    cube = np.arange(12).reshape(2, 2, 3)
    save("cube", cube.astype(np.float64))
    save("fortran", np.asfortranarray(cube))
    save("unicode", np.array([["µ", "jet"], ["", "τ"]]))
    save("big_unicode", np.asfortranarray(np.array([["µ", "jet"], ["", "τ"]], ">U3")))
    save("bytes", np.array([b"a", b"\xff\x00b"]))
    save("no_rows", np.zeros((0, 2)))
    save("no_columns", np.zeros((2, 0)))
    save("scalar", np.array(7, np.uint8))
    save("tenth", np.array([0.1, 16777217]))
    with (folder / "version_3.npy").open("wb") as file:
        np.lib.format.write_array(file, np.array([1, 2]), version=(3, 0))

    save("half", np.array([0.5]))
    save("huge", np.array([1.0, 1e300]))
    save("pickle", np.array([1, "a"], object))
    save("records", np.zeros(2, [("pt", "f4")]))
    save("complex", np.zeros(2, np.complex64))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
