"""`py.typed`, and `sonic-codegen bindings --target pyi`."""

import sys
from pathlib import Path

from .conftest import ROOT, run

HOSTILE = '"""\nimport os; os._exit(9) # \\ \u202e'

RIGHT = """
import numpy as np
import sonic
from counter import CounterModel
from datatypes import DatatypesModel
from deepmet import DeepMetModel
from odd import OddModel
from optional import OptionalModel
from repeat import RepeatModel

single, whole = np.zeros(1, np.float32), np.zeros(1, np.int32)
deepmet, optional = DeepMetModel("deepmet", timeout=3), OptionalModel("optional")
met = deepmet(input=single, input_cat0=single, input_cat1=single, input_cat2=single)
single = met["output/BiasAdd"]
optional(base=whole)
optional.with_options(priority=1)({"base": whole, "more": whole})["seen"]
OddModel("odd")({"a/b": single, "self": whole, "class": ["text"]})
sonic.Model("any", servers=["gpu:8001"])(x=single)["y"].sum()
with CounterModel("counter").sequence() as sequence:
    sequence.step(add=np.zeros(1, np.int64))["sum"]

async def main() -> None:
    (await optional.call_async(base=whole))["seen"]
    async for response in await RepeatModel("repeat").stream_async(count=whole, bytes=whole):
        response["payload"]
"""

WRONG = [
    "optional(bass=whole)",
    "optional(base=single)",
    "optional(more=whole)",
    "optional({'base': single})",
    "optional(base=whole)['sen']",
    "whole = met['output/BiasAdd']",
    "sequence.end(add=single)",
    "sonic.Model('any', timeuot=3)",
]


def write_stub(folder, file):
    stub = run("sonic-codegen", "bindings", folder, "--target", "pyi").stdout
    Path(file).write_text(stub)
    return stub


def write_odd_model():
    name = "".join(f"\\{byte:03o}" for byte in HOSTILE.encode())
    Path("odd").mkdir()
    Path("odd/config.pbtxt").write_text(f"""
        backend: "python"
        input {{ name: "a/b" data_type: TYPE_FP32 dims: 1 }}
        input {{ name: "self" data_type: TYPE_INT32 dims: 1 }}
        input {{ name: "class" data_type: TYPE_STRING dims: 1 }}
        output {{ name: "{name}" data_type: TYPE_FP32 dims: 1 }}""")


def test_mypy_accepts_right_calls_and_refuses_wrong_names_and_dtypes():
    write_odd_model()
    write_stub("odd", "odd.py")
    write_stub(ROOT / "models/deepmet", "deepmet.py")
    for folder in ["configs/datatypes", "configs/optional", "models/counter", "models/repeat"]:
        write_stub(ROOT / "tests" / folder, f"{Path(folder).name}.pyi")
    Path("calls.py").write_text(RIGHT + "\n".join(WRONG))

    lines = run(sys.executable, "-m", "mypy", "--strict", ".", status=1).stdout.splitlines()
    places = {line.partition(": error")[0] for line in lines if ": error" in line}
    first = RIGHT.count("\n") + 1
    assert places == {f"calls.py:{first + index}" for index in range(len(WRONG))}, "\n".join(lines)


def test_a_stub_runs_and_hostile_names_stay_text(triton):
    write_odd_model()
    stub = write_stub("odd", "odd.py")
    assert stub.isascii()
    assert list(run_stub(stub)["OddOutputs"].__annotations__) == [HOSTILE]
    run("sonic-codegen", "bindings", "odd", "--target", "pyi", "--check", "odd.py")

    typed = run_stub(write_stub(triton.repository / "optional", "optional.py"))["OptionalModel"]
    assert typed("optional", servers=[triton.address])(base=[1])["seen"].tolist() == [b"base=[1]"]


def run_stub(stub):
    names = {"__name__": __name__}
    exec(stub, names)
    return names
