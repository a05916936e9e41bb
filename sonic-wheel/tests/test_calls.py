"""Threads, asyncio, options, sequences and streams, on real Triton."""

import asyncio
import json
import os
import pickle
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from multiprocessing import get_context

import numpy as np
import pytest

import sonic

from .conftest import ROOT, until

FACILE = ROOT / "models/facile_all_v2"


def base_of(outputs):
    return int(outputs["seen"].item().removeprefix(b"base=[").removesuffix(b"]"))


def reporter(triton, **settings):
    return triton.model("reporter", outputs=["seen"], **settings)


@contextmanager
def held(triton):
    """The file that the reporter makes when it holds a request, which waits until it is gone."""
    hold = triton.repository / "reporter/hold"
    try:
        yield hold
    finally:
        hold.unlink(missing_ok=True)


@pytest.mark.parametrize("batch_size", [0, 4])
def test_threads_and_tasks_each_get_their_own_answers(triton, batch_size):
    model, numbers = triton.model("optional", batch_size=batch_size), list(range(100))

    async def gather():
        return await asyncio.gather(*(model.call_async(base=[number]) for number in numbers))

    assert list(map(base_of, asyncio.run(gather()))) == numbers
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda number: base_of(model(base=[number])), numbers)) == numbers
        loops = [threads.submit(asyncio.run, gather()) for _ in range(2)]
        assert [list(map(base_of, loop.result())) for loop in loops] == [numbers] * 2


def test_a_call_releases_the_interpreters_lock(triton):
    model = reporter(triton).with_options(parameters={"hold": True})
    with ThreadPoolExecutor() as threads:
        with held(triton) as hold:
            call = threads.submit(model, pause_ms=[0])
            until(hold.exists)
            assert not call.done()
        assert list(call.result()) == ["seen"]


def test_options_reach_the_model_in_layers_and_survive_pickling(triton):
    plain = reporter(triton)
    first = plain.with_options(parameters={"a": 1, "b": True}, headers={"x-tenant": "search"})
    second = first.with_options(
        parameters={"a": "one"}, request_id="17", queue_timeout=timedelta(seconds=50), priority=1
    )

    def seen(model):
        seen = json.loads(model(pause_ms=[0])["seen"].item())
        return seen["id"], seen["parameters"], seen["timeout"]

    expected = ("17", {"a": "one", "b": True, "x-tenant": "search"}, 50_000_000)
    assert seen(second) == seen(pickle.loads(pickle.dumps(second))) == expected
    assert seen(first)[:2] == ("", {"a": 1, "b": True, "x-tenant": "search"})
    assert seen(plain)[:2] == ("", {})
    with pytest.raises(sonic.SettingsError, match="`priority` is Triton's own"):
        plain.with_options(parameters={"priority": 1})(pause_ms=[0])
    with pytest.raises(sonic.SettingsError, match="`deadline` cannot be -1 seconds"):
        plain.with_options(deadline=-1)


def test_a_missed_deadline_is_an_error_with_its_cause(triton):
    with pytest.raises(sonic.CallError, match="model `reporter` failed") as error:
        reporter(triton).with_options(deadline=0.05)(pause_ms=[500])
    assert pickle.loads(pickle.dumps(error.value)).cause == "TimedOut"


def test_cancelling_a_task_frees_its_place(triton):
    model = reporter(triton)

    async def cancel():
        with held(triton) as hold:
            holding = model.with_options(parameters={"hold": True})
            call = asyncio.create_task(holding.call_async(pause_ms=[0]))
            await asyncio.to_thread(until, hold.exists)
            call.cancel()
            with pytest.raises(asyncio.CancelledError):
                await call
        return await model.call_async(pause_ms=[0])

    assert list(asyncio.run(cancel())) == ["seen"]


def test_ctrl_c_interrupts_a_call(triton):
    script = f"""
import signal, sonic
signal.signal(signal.SIGINT, signal.default_int_handler)
model = sonic.Model("reporter", servers=[{triton.address!r}], outputs=["seen"])
try:
    model.with_options(parameters={{"hold": True}})(pause_ms=[0])
except KeyboardInterrupt:
    raise SystemExit(7)"""
    with held(triton) as hold, subprocess.Popen([sys.executable, "-c", script]) as python:
        until(hold.exists)
        python.send_signal(signal.SIGINT)
        assert python.wait(60) == 7


def test_ctrl_c_interrupts_the_search_for_a_model():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        script = f"""
import signal, sonic
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    sonic.Model("any", servers=["127.0.0.1:{silent.getsockname()[1]}"], connect_timeout=600)
except KeyboardInterrupt:
    raise SystemExit(7)"""
        with subprocess.Popen([sys.executable, "-c", script]) as python, silent.accept()[0]:
            python.send_signal(signal.SIGINT)
            assert python.wait(60) == 7


def test_sequences_keep_their_own_state(triton):
    model = triton.model("counter")
    first, second = model.sequence(), model.sequence()
    sums = [first.step(add=[3]), second.step(add=[[10]]), first.end(add=[4])]
    sums.append(asyncio.run(second.end_async({"add": [[20]]})))
    assert [own["sum"].tolist() for own in sums] == [[3], [[10]], [7], [[30]]]
    with pytest.raises(sonic.Error, match="the sequence is closed"):
        first.step(add=[1])
    with pytest.raises(TypeError, match=r"takes sequences: use `sequence\(\)`"):
        model(add=[1])

    with model.sequence() as left:
        with pytest.raises(sonic.InputError):
            left.end(add=[0.5])
        left.step(add=[5])
    journal = triton.repository / "counter/journal"
    until(lambda: json.dumps([left.id, 0, False, True]) in journal.read_text())


def test_a_step_that_is_cancelled_loses_its_sequence(triton):
    sequence, folder = triton.model("counter").sequence(), triton.repository / "counter"
    sequence.step(add=[1])

    async def cancel():
        step = asyncio.create_task(sequence.step_async(add=[-1]))
        sent = f"[{sequence.id}, -1,"
        await asyncio.to_thread(until, lambda: sent in (folder / "journal").read_text())
        with pytest.raises(sonic.Error, match="still busy"):
            sequence.step(add=[1])
        step.cancel()

    (folder / "hold").touch()
    try:
        asyncio.run(cancel())
    finally:
        (folder / "hold").unlink()
    with pytest.raises(sonic.SequenceLostError, match="dropped before its answer"):
        sequence.step(add=[1])


def test_a_decoupled_model_gives_a_stream_that_can_be_cancelled(triton):
    model = triton.model("repeat")
    found = [own["payload"].tolist() for own in model.stream(count=[3], bytes=[2])]
    assert found == [[0, 0], [1, 1], [2, 2]]

    async def indices():
        return [own["index"].item() async for own in await model.stream_async(count=[4], bytes=[0])]

    assert asyncio.run(indices()) == [0, 1, 2, 3]
    with pytest.raises(sonic.CallError, match="out of ink"):
        list(model.with_options(parameters={"then": "fail"}).stream(count=[1], bytes=[1]))
    with model.with_options(parameters={"then": "wait"}).stream(count=[5], bytes=[1]) as responses:
        assert next(responses)["index"] == 0
    until((triton.repository / "repeat/cancelled_5").exists)

    sequence = triton.model("echoing_counter").sequence()
    assert [own["sum"].item() for own in sequence.step(add=[3])] == [0, 3]
    assert [own["sum"].item() for own in sequence.end(add=[4])] == [3, 7]


def test_the_child_of_a_fork_has_a_client_of_its_own(triton):
    model, sequence = triton.model("optional"), triton.model("counter").sequence()
    model(base=[0])
    sequence.step(add=[1])

    def in_child():
        assert base_of(model(base=[5])) == 5
        with pytest.raises(sonic.Error, match="forked"):
            sequence.step(add=[100])
        sequence.close()
        model.close()

    child = get_context("fork").Process(target=in_child)
    child.start()
    child.join(120)
    assert child.exitcode == 0
    assert (base_of(model(base=[6])), sequence.end(add=[2])["sum"].item()) == (6, 3)


def test_closing_ends_the_threads_once_no_copy_is_open(triton):
    def threads():
        return set(os.listdir("/proc/self/task"))  # noqa: PTH208

    before = threads()
    with triton.model("optional") as model:
        assert model.version == "1"
        copy, own = pickle.loads(pickle.dumps(model)), threads() - before
    with pytest.raises(sonic.Error, match="the model is closed"):
        model(base=[1])
    assert base_of(copy(base=[2])) == 2
    assert own and own <= threads()
    copy.close()
    until(lambda: not own & threads())


def test_wrong_settings_and_missing_models_are_told_at_once(triton):
    for settings, message in [
        ({"timeuot": 1}, "did you mean `timeout`"),
        ({"model": {"facile": {"timeout": 1}}}, "`facile` is another model"),
        ({"use_ssl": True}, "no server is named"),
    ]:
        with pytest.raises(sonic.SettingsError, match=message):
            sonic.Model(FACILE, **settings)
    with pytest.raises(sonic.SettingsError, match=r"absent\.onnx"):
        sonic.Model("absent.onnx")
    with pytest.raises(sonic.Error, match="absent"):
        triton.model("absent")


def test_a_stand_in_answers_only_if_it_is_allowed():
    ones = np.ones((2, 47), "f4")
    with pytest.raises(sonic.Error, match="stand-in"):
        sonic.Model(FACILE)(input=ones)
    model = sonic.Model("facile_all_v2", models=ROOT / "models", allow_stand_in=True, threads=1)
    # The stand-in is a weighted mean.
    np.testing.assert_allclose(model(input=ones)["output/BiasAdd"], [[1], [1]], rtol=1e-5)
