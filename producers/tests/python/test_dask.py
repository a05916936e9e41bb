"""Real Dask workers, and a real coffea processor."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from coffea import processor
from coffea.nanoevents import PFNanoAODSchema
from conftest import ON_STAND_IN, ROOT, channels, job, on_stand_in
from distributed import Client, LocalCluster
from sonic_producers import DeepMetPfNano, Facile

FILES, EVENTS = 6, 3000


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    folder = tmp_path_factory.mktemp("dask")
    with (
        LocalCluster(n_workers=2, local_directory=folder, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_every_file_is_right_although_a_worker_and_a_server_are_killed(client, serve):
    for number in range(FILES):
        with uproot.recreate(f"in{number}.root") as file:
            events = np.arange(EVENTS) + number * EVENTS
            file.mktree("Events", {"event": events, "input": channels(*events)})
    (doomed, first), (_, second) = serve("facile_all_v2"), serve("facile_all_v2")
    args = ["facile", *(f"in{number}.root" for number in range(FILES)), "--out", "results"]
    args += ["--dask", client.scheduler.address, "--server", first, "--server", second]
    args += ON_STAND_IN
    workers = client.run(os.getpid)
    with subprocess.Popen([sys.executable, "-m", "sonic_producers", *args]) as running:
        # Each worker is then in the middle of a file.
        wait_until(lambda: len(list(Path("results").glob("*.rows"))) == 2 or running.poll())
        wait_until(lambda: any(path.stat().st_size for path in Path("results").glob("*.rows")))
        os.kill(next(iter(workers.values())), signal.SIGKILL)
        doomed.kill()
        assert len(list(Path("results").glob("*.root"))) < FILES
    assert running.returncode == 0

    found = uproot.concatenate([f"results/in{number}.root:Events" for number in range(FILES)])
    assert found.event.to_list() == list(range(FILES * EVENTS))
    np.testing.assert_allclose(ak.flatten(found.output), found.event, rtol=1e-5)

    Path("results/in0.root").unlink()
    written = {path: path.stat().st_mtime_ns for path in Path("results").glob("*.root")}
    job(*args)
    assert written == {path: path.stat().st_mtime_ns for path in written}
    assert uproot.open("results/in0.root")["Events"].num_entries == EVENTS


def test_one_bad_file_fails_the_job_but_not_the_other_files(client):
    Path("good.jsonl").write_text(f'{{"input": {[2] * 47}}}')
    Path("bad.jsonl").write_text('{"input": [1]}')
    dask = ["--dask", client.scheduler.address]
    ran = job("facile", "bad.jsonl", "good.jsonl", *dask, "--out", "{}.out", status=1)
    assert "bad.jsonl:1: field `input`" in ran.stderr
    assert "1 of 2 files failed; with --on-error skip" in ran.stderr
    assert "the same command" not in ran.stderr
    assert Path("good.out").read_text().startswith('{"output":[')
    for out, cause in [("{}.jsonl", "also an input"), ("one.root", "a name with {}")]:
        assert cause in job("facile", "good.jsonl", *dask, "--out", out, status=1).stderr
    assert "both be written" in job("facile", "a/x", "b/x", *dask, "--out", "o", status=1).stderr


def test_the_submitter_sees_the_warnings_and_the_totals_of_its_workers(client):
    for name in ["a", "b"]:
        Path(f"{name}.jsonl").write_text(f'{{"input": {[2] * 47}}}\n{{"input": [1]}}')
    Path("c.jsonl").write_text("")
    dask = ["--dask", client.scheduler.address, "--on-error", "skip", "--out", "out"]
    report = job("facile", "*.jsonl", *dask).stderr
    assert f"warning: {Path('c.jsonl').absolute()} has no events" in report
    assert "events     4 (2 written, 0 dropped, 2 rejected)" in report
    assert "_a.parquet.rejects.jsonl and 1 more like it have the rejected events (2)" in report


def test_a_second_run_finishes_with_the_same_function_or_writes_nothing(client):
    def written():
        return {path.name: path.read_bytes() for path in Path("out").iterdir()}

    shutil.copytree(ROOT / "models/facile_all_v2", "repo/facile_all_v2")
    with Path("repo/facile_all_v2/config.pbtxt").open("a") as config:
        config.write("\nversion_policy { all {} }")
    Path("a.jsonl").write_text(f'{{"input": {[2] * 47}}}')
    # The workers are in another folder.
    args = ["facile", "a.jsonl", "b.jsonl", "--set", "models=repo", "--out", "out"]
    args += ["--dask", client.scheduler.address]
    assert "1 of 2 files failed" in job(*args, status=1).stderr

    shutil.copy("a.jsonl", "b.jsonl")
    shutil.copytree("repo/facile_all_v2/1", "repo/facile_all_v2/2")
    before = written()
    assert "it was version 1 and is version 2" in job(*args, status=1).stderr
    assert written() == before
    job(*args, "--model-version", "1")
    assert written()["b.parquet"] == before["a.parquet"]


@pytest.mark.parametrize("difference", ["version", "arithmetic"])
def test_a_later_file_is_never_answered_by_another_function(client, serve, difference):
    """The first server goes away once it has answered, so the later tasks meet only the second."""
    shutil.copytree(ROOT / "models/facile_all_v2", "newer/facile_all_v2")
    Path("newer/facile_all_v2/1").rename("newer/facile_all_v2/2")
    doomed, first = serve("facile_all_v2")
    _, second = {
        "version": lambda: serve("facile_all_v2", "newer"),
        "arithmetic": lambda: serve("facile_all_v2", flags=["--fpga=server"]),
    }[difference]()
    # Each of the two workers is held by a pipe, so the third task starts after the loss.
    names = [f"in{number}.jsonl" for number in range(3)]

    def feed(name):
        with suppress(BrokenPipeError), Path(name).open("w") as pipe:
            doomed.kill()
            doomed.wait()
            pipe.write(f'{{"input": {[2] * 47}}}')

    for name in names:
        os.mkfifo(name)
        threading.Thread(target=feed, args=[name], daemon=True).start()
    args = ["facile", *names, "--out", "{}.out", "--overwrite", "--model-version", "latest"]
    args += ["--dask", client.scheduler.address, "--server", first, "--server", second]
    args += ["--set", "retry_window=0.2", "--set", "allow_stand_in=true"]
    stderr = job(*args, status=1).stderr
    assert "3 of 3 files failed" in stderr
    assert {"version": "but not 1", "arithmetic": f"began on {first}"}[difference] in stderr


def test_urls_keep_their_tokens_and_their_files(client, web):
    for name in ["a", "a_out"]:
        with uproot.recreate(f"{name}.root") as file:
            file.mktree("Events", {"input": channels(1)})
    urls = [f"http://{web}/{name}.root?authz=sesame-seed" for name in ["a", "a_out", "gone"]]
    dask = ["facile", *urls, "--dask", client.scheduler.address, "--overwrite", "--out"]
    assert "a_out.root: it is also an input" in job(*dask, "{}_out.root", status=1).stderr
    ran = job(*dask, "results", status=1)
    assert "1 of 3 files failed" in ran.stderr
    assert "sesame" not in ran.stderr + str(client.get_worker_logs())


def test_each_worker_process_has_one_client(client):
    def task(facile, number):
        output = facile({"input": channels(number)})["output"][0, 0]
        # An address could be that of a client that has been freed.
        mark = vars(facile._client).setdefault("mark", number)
        return round(float(output)), os.getpid(), mark

    facile = on_stand_in(Facile)
    done = client.gather([client.submit(task, facile, number) for number in range(12)])
    assert [number for number, *_ in done] == list(range(12))
    assert len({(process, session) for _, process, session in done}) == len({d[1] for d in done})


def test_a_coffea_processor_calls_a_producer_on_nanoevents(client, cms, assert_met):
    class Met(processor.ProcessorABC):
        def __init__(self, deepmet):
            self.deepmet = deepmet

        def process(self, events):
            met = self.deepmet(events)
            return {"met": [(events.metadata["entrystart"], met.to_list())]}

        def postprocess(self, accumulator):
            return accumulator

    executor = processor.DaskExecutor(client=client, status=False)
    runner = processor.Runner(executor, schema=PFNanoAODSchema, chunksize=4)
    files = {"sample": [str(cms / "events/pfnano.root")]}
    found = runner(
        files, processor_instance=Met(DeepMetPfNano(models=cms / "models")), treename="Events"
    )
    assert len(found["met"]) > 1
    assert_met(ak.Array([met for _, chunk in sorted(found["met"]) for met in chunk]))
