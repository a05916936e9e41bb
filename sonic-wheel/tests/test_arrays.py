"""What a model takes and gives, on real Triton."""

import asyncio
import sys
import weakref

import ml_dtypes
import numpy as np
import pyarrow as pa
import pytest

import sonic

from .conftest import ROOT, run

DTYPES = {
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ["", "u"] for bits in [8, 16, 32, 64]},
    **{f"fp{bits}": f"float{bits}" for bits in [16, 32, 64]},
    "bool": bool,
    "bf16": ml_dtypes.bfloat16,
}


def every_datatype(*batch):
    """Random bits, which include NaNs of many kinds and the ends of each range."""
    random, shape = np.random.default_rng(1), (*batch, 2, 3)
    count = int(np.prod(shape))
    inputs = {
        name: np.frombuffer(random.bytes(count * np.dtype(dtype).itemsize), dtype).reshape(shape)
        for name, dtype in DTYPES.items()
    }
    inputs["bool"] = random.random(shape) < 0.5
    strings = [random.bytes(size % 5) + b"\0" * (size % 2) for size in range(count)]
    inputs["string"] = np.array(strings, object).reshape(shape)
    return inputs


def assert_echoed(outputs, inputs):
    assert sorted(outputs) == sorted(f"{name}_out" for name in inputs)
    for name, sent in inputs.items():
        found = outputs[f"{name}_out"]
        assert (found.dtype, found.shape) == (sent.dtype, sent.shape), name
        if name == "string":
            assert found.tolist() == sent.tolist()
        else:
            assert found.tobytes() == sent.tobytes(), name


@pytest.fixture(scope="module")
def echo(triton):
    with triton.model("datatypes") as model:
        yield model


# The model takes 4 entries at most, so 9 are three requests.
@pytest.mark.parametrize("batch", [(), (0,), (1,), (9,)])
def test_every_datatype_returns_bit_for_bit_with_the_batch_axis_as_it_was_given(echo, batch):
    inputs = every_datatype(*batch)
    assert_echoed(echo(**inputs), inputs)


def test_any_strides_and_either_byte_order_will_do(echo):
    inputs = every_datatype(4)
    given = {name: np.asfortranarray(array[::-1])[::-1] for name, array in inputs.items()}
    given["int32"] = inputs["int32"].astype(">i4")
    given["uint16"] = np.asfortranarray(inputs["uint16"])
    unaligned = np.frombuffer(b"\0" + inputs["fp64"].tobytes(), "f8", offset=1)
    given["fp64"] = unaligned.reshape(4, 2, 3)
    assert_echoed(echo(given), inputs)


def test_the_model_sees_the_values_of_lists_and_of_other_dtypes(triton):
    outputs = triton.model("describe")(
        {"half": np.array([0.5, 2049]), "flags": [1, False]},
        columns=[[2**63 - 1], [np.float32(211)]],
        cube=np.arange(4, dtype=">i8").reshape(1, 2, 2),
        words=["é", b"\xff"],
    )
    assert outputs["seen"].tolist() == [
        b"columns=[[9223372036854775807], [211]] cube=[[[0, 1], [2, 3]]] flags=[True, False] "
        rb"half=[0.5, 2048.0] words=[b'\xc3\xa9', b'\xff']"
    ]


@pytest.mark.parametrize(
    ("name", "value", "problem"),
    [
        ("int8", 128, "the element at [1, 2] is 128; expected an integer that fits i8"),
        ("uint64", -1, "is -1; expected an integer that fits u64"),
        ("int32", 211.5, "is 211.5; expected an integer"),
        ("int64", np.nan, "is nan"),
        ("fp32", 1e39, "is 1e+39; expected a number that fits f32"),
        ("fp16", 70000, "is 70000; expected a number that fits f16"),
        ("fp64", 2**53 + 1, "expected a number that f64 holds exactly"),
        ("bool", 2, "expected true, false, 0 or 1"),
        ("fp32", 1j, "complex128|1j"),
        ("fp32", None, "is None"),
        ("string", 7, "dtype is int64|expected bytes"),
    ],
)
def test_a_value_that_would_change_is_refused(echo, name, value, problem):
    rows = [[0, 0, 0], [0, 0, value]]
    for given in [rows, np.array(rows)]:
        with pytest.raises(sonic.InputError, match=f"input `{name}` of model `datatypes`") as error:
            echo({**every_datatype(), name: given})
        assert any(part in str(error.value) for part in problem.split("|")), error.value


def test_wrong_names_and_shapes_are_told_what_the_model_wants(triton):
    model, one = triton.model("optional"), np.ones((1, 1), "i4")
    takes = (
        "It takes `base` INT32 [batch, 1], `offsets` INT32 [batch, 2] (optional), "
        "`more` INT32 [batch, -1] (optional)"
    )
    base = "input `base` of model `optional` is INT32 [batch, 1], but"
    more = "input `more` of model `optional` is INT32 [batch, -1], but the array has"
    for inputs, message in [
        ({"bass": one}, f"model `optional` has no input `bass`; did you mean `base`? {takes}"),
        ({"more": one}, f"model `optional` needs the input `base`. {takes}"),
        ({"base": np.ones((1, 2))}, f"{base} the array's shape is [1, 2]"),
        ({"base": 1}, f"{base} the array's shape is []"),
        ({"base": np.array(["1"])}, f"{base} the array's dtype is <U1"),
        ({"base": np.ma.masked_all(1)}, f"{base} some of its values are missing"),
        ({"base": [np.ma.masked_all(1)]}, f"{base} some of its values are missing"),
        ({"base": pa.array([None], pa.float32())}, f"{base} some of its values are missing"),
        (
            {"base": one, "more": [1]},
            f"{more} no batch axis, while that of `base` has a batch of 1",
        ),
        (
            {"base": [1], "more": one},
            f"{more} a batch of 1, while that of `base` has no batch axis",
        ),
    ]:
        with pytest.raises(sonic.InputError) as error:
            model(inputs)
        assert str(error.value) == message
    with pytest.raises(sonic.InputError, match="'base' is given both"):
        model({"base": one}, base=one)


def test_optional_inputs_may_be_left_out(triton):
    seen = triton.model("optional")(base=[[1], [2]], offsets=None, more=[[3, 4], [5, 6]])["seen"]
    assert seen.tolist() == [[b"base=[1] more=[3, 4]"], [b"base=[2] more=[5, 6]"]]


def test_a_model_that_does_not_batch_has_no_batch_axis(triton):
    model, nodes = triton.model("unbatched"), np.arange(6, dtype="f4").reshape(3, 2)
    assert model(nodes=nodes, flags=[True, False])["nodes_out"].tolist() == nodes.tolist()
    assert model(nodes=nodes[:0], flags=[True, False])["nodes_out"].shape == (0, 2)
    with pytest.raises(sonic.InputError, match=r"is FP32 \[-1, 2\], but"):
        model(nodes=nodes[None], flags=[[True, False]])


@pytest.mark.parametrize("use_shared_memory", [False, True])
def test_outputs_are_the_callers_to_keep_and_to_change(triton, use_shared_memory):
    with triton.model("wide", use_shared_memory=use_shared_memory) as model:
        kept = [model(x=np.full((4, 8192), number, "u4"))["y"] for number in range(8)]
    kept[0] += 100
    assert [np.unique(array).tolist() for array in kept] == [[100], *([n] for n in range(1, 8))]


@pytest.mark.parametrize("use_shared_memory", [False, True])
def test_a_large_input_is_lent_only_while_its_caller_waits(triton, use_shared_memory):
    values = np.arange(4 * 8192 + 1, dtype="u4")

    async def change_early(model, x):
        call = asyncio.ensure_future(model.call_async(x=x))
        await asyncio.sleep(0)
        x[:] = 0
        return await call

    with triton.model("wide", use_shared_memory=use_shared_memory) as model:
        # The second is not aligned as the client's own buffers are.
        for x in [values[:-1].reshape(4, -1), values[1:].reshape(4, -1)] * 4:
            np.testing.assert_array_equal(model(x=x)["y"], x)
        np.testing.assert_array_equal(asyncio.run(change_early(model, x.copy()))["y"], x)
    alive = weakref.ref(values)
    del values, x
    assert alive() is None


def test_the_setting_outputs_chooses_among_them(triton):
    model = triton.model("datatypes", outputs=["int8_out"])
    assert [list(model(every_datatype(entries))) for entries in [0, 1]] == [["int8_out"]] * 2


def test_without_ml_dtypes_bf16_is_float32(triton):
    script = f"""
import sys
sys.modules["ml_dtypes"] = None
import numpy as np, sonic
model = sonic.Model("datatypes", servers=[{triton.address!r}])
inputs = {{name: np.zeros((2, 3), own.dtype) for name, own in model.inputs.items()}}
inputs.update(string=[[""] * 3] * 2, bf16=np.full((2, 3), 257.5, "f4"))
found = model(inputs)["bf16_out"]
print(found.dtype, found[1, 2])"""
    # Near 256, BF16 has only the even numbers.
    assert run(sys.executable, "-c", script).stdout == "float32 258.0\n"


def test_a_model_shows_its_signature_with_no_server():
    model = sonic.Model(ROOT / "models/facile_all_v2")
    assert repr(model) == (
        "<Model 'facile_all_v2': `input` FP32 [batch, 47] -> `output/BiasAdd` FP32 [batch, 1]>"
    )
    assert model.inputs == {"input": sonic.Tensor("input", "FP32", (47,), False)}
    assert (model.outputs["output/BiasAdd"].dtype, model.max_batch_size) == (np.float32, 160000)
