"""Usage: hls_types.py FOLDER TYPE...

Converts floats to each C++ type with the headers that hls4ml ships. Each line of
FOLDER/converted.tsv has the type, and the bits of the float, of the result and of that as a float.
"""

import importlib.util
import subprocess
import sys
from pathlib import Path

PROGRAM = r"""
#include <cmath>
#include <cstdio>
#include <cstring>

#include "ac_fixed.h"
#include "ap_int.h"

unsigned bitsOf(float value) {
  unsigned bits;
  std::memcpy(&bits, &value, sizeof(bits));
  return bits;
}

// Quarter steps about zero and about every power of two, and the floats beside each of them.
template <typename T>
void convert(const char* name, float step) {
  for (int power = -12; power <= 40; ++power)
    for (int quarters = -7; quarters <= 7; ++quarters)
      for (float sign : {-1.f, 0.f, 1.f}) {
        const float middle = sign * std::ldexp(1.f, power) + quarters * step / 4;
        for (float value : {nextafterf(middle, -1e30f), middle, nextafterf(middle, 1e30f)}) {
          T converted(value);
          unsigned bits = 0;
          for (int bit = 0; bit < T::width; ++bit)
            bits |= unsigned(bool(converted[bit])) << bit;
          std::printf("%s\t%x\t%x\t%x\n", name, bitsOf(value), bits, bitsOf(converted.to_double()));
        }
      }
}
"""


def step(name):
    if "fixed" not in name:
        return 1.0
    width, integer_bits = name.partition("<")[2].rstrip(">").split(",")[:2]
    return 2.0 ** (int(integer_bits) - int(width))


folder, types = Path(sys.argv[1]), sys.argv[2:]
templates = Path(importlib.util.find_spec("hls4ml").origin).parent / "templates"
calls = "".join(f'convert<{name}>("{name}", {step(name)!r});' for name in types)
(folder / "main.cc").write_text(f"{PROGRAM}\nint main() {{ {calls} }}\n")
includes = [f"-I{templates / path}" for path in ("vivado/ap_types", "quartus/ac_types")]
subprocess.run(["g++", "-w", *includes, "main.cc", "-o", "main"], cwd=folder, check=True)
with (folder / "converted.tsv").open("w") as converted:
    subprocess.run([folder / "main"], stdout=converted, check=True)
