"""Settings, and a producer among threads, processes and signals."""

import ast
import multiprocessing
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
import sonic_producers
from conftest import ROOT, channels, job, on_stand_in
from sonic_producers import DeepMet, Error, Facile, SettingsError

PACKAGE = Path(sonic_producers.__file__).parent


def energy(facile, number):
    return round(float(facile({"input": channels(number)})["output"][0, 0]))


def test_the_wheel_has_its_own_models_and_warns_through_logging(caplog):
    assert ROOT not in PACKAGE.resolve().parents
    assert (PACKAGE / "models/facile_all_v2/1/model.onnx").is_file()
    assert energy(on_stand_in(Facile, timeout=timedelta(minutes=7)), 4) == 4
    assert any("stand-in" in text for name, _, text in caplog.record_tuples if name == PACKAGE.name)


def test_a_traceback_shows_a_file_of_the_wheel():
    with pytest.raises(SettingsError) as raised:
        Facile(rejects="rejects.jsonl")
    last = traceback.extract_tb(raised.tb)[-1]
    assert Path(last.filename) == PACKAGE / "_sonic/producer.py"
    assert last.line in Path(last.filename).read_text()


FORKED = """
import os, sys, numpy, sonic_producers
if os.fork() == 0:
    sys.exit()
os.wait()
print(sonic_producers.Facile(allow_stand_in=True)({"input": numpy.ones((1, 47))})["output"].size)
"""


def test_a_wheel_without_the_python_files_works_and_leaves_nothing_behind(monkeypatch):
    """The `pyproject.toml` of 0.1.1 makes such a wheel."""
    missing = shutil.ignore_patterns("_sonic", "__main__.py")
    shutil.copytree(PACKAGE, PACKAGE.name, ignore=missing)
    Path("temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("temporary").absolute()))

    where = "import sonic_producers._sonic as half; print(half.__file__)"
    assert os.environ["TMPDIR"] in subprocess.check_output([sys.executable, "-c", where], text=True)
    assert subprocess.check_output([sys.executable, "-c", FORKED], text=True) == "1\n"
    assert '"output":[' in job("facile").stdout
    assert not list(Path("temporary").iterdir())


def test_a_scaffolds_wheel_has_the_python_files():
    import particlenet_ak4_producer as scaffold

    [folder] = map(Path, scaffold.__path__)
    assert (folder / "__main__.py").is_file()
    assert (folder / "_sonic/trees.py").read_text() == (PACKAGE / "_sonic/trees.py").read_text()


def test_a_stand_in_answers_no_call_unless_that_is_allowed(serve):
    for settings in [{}, {"models": ROOT / "models"}, {"servers": [serve("facile_all_v2")[1]]}]:
        with pytest.raises(Error, match="allow_stand_in"):
            energy(Facile(**settings), 4)


def test_keyword_arguments_are_the_settings_and_the_parameters(serve):
    muon = {"pt": 10.0, "eta": 0.0, "phi": 0.0, "mass": 0.0, "dxy": 0.0, "dz": 0.0}
    muon |= {"puppi_weight": 0.5, "charge": 1, "pdg_id": 13, "from_pv": 3}
    _, address = serve("deepmet")
    Path("job.toml").write_text("[producer]\nignore_leptons = true")
    for settings, px in [
        ({"servers": [{"address": address, "use_ssl": False, "name": None}], "use_ssl": True}, -5),
        ({"ignore_leptons": True}, -10),
        ({"config": "job.toml"}, -10),
    ]:
        assert on_stand_in(DeepMet, **settings)({"event": [1], "pf": [[muon]]})[
            "px"
        ] == pytest.approx([px])

    for settings, cause in [
        ({"timeuot": 1}, "did you mean `timeout`"),
        ({"ignore_leptons": 3}, "expected a boolean"),
        ({"servers": {address}}, "servers: it cannot have a value of type set"),
        ({"rejects": "rejects.jsonl"}, "only a job has a rejects file"),
        ({"columns": {"pff": "a"}}, "no field `pff`"),
    ]:
        with pytest.raises(SettingsError, match=cause):
            on_stand_in(DeepMet, **settings)


def test_a_server_that_stays_down_is_an_error(serve):
    server, address = serve("facile_all_v2")
    facile = on_stand_in(Facile, servers=[address], retry_window=0.2)
    assert energy(facile, 1) == 1
    server.kill()
    server.wait()
    with pytest.raises(Error, match=address):
        energy(facile, 2)


def test_it_can_be_pickled_shared_by_threads_and_used_after_a_fork():
    facile = on_stand_in(Facile, max_in_flight=7)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(energy, [facile] * 20, range(20))) == list(range(20))
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.starmap_async(energy, [(facile, 5), (facile, 6)]).get(120) == [5, 6]
    assert energy(facile, 7) == 7


def test_a_repr_has_no_token():
    server = {"address": "gpu", "headers": {"x-ticket": "sesame"}}
    shown = repr(Facile(servers=[server], bearer_token={"env": "sesame"}))
    assert "gpu" in shown
    assert "sesame" not in shown


def test_a_pickle_has_the_settings_that_were_given():
    keep = ["run"]
    facile = on_stand_in(Facile, keep=keep)
    keep.append("lumi")
    assert pickle.loads(pickle.dumps(facile)).columns == ["event", "input", "run"]


def test_a_new_producer_loads_a_network_that_has_been_replaced():
    shutil.copytree(PACKAGE / "models/facile_all_v2", "models/facile_all_v2")
    Path("job.toml").write_text('models = "models"')
    earlier = on_stand_in(Facile, config="job.toml")
    assert energy(earlier, 1) == 1
    Path("models/facile_all_v2/1/model.onnx").write_text("no network")
    with pytest.raises(Error, match=r"model\.onnx"):
        energy(on_stand_in(Facile, config="job.toml"), 1)
    assert energy(earlier, 2) == 2


WAITING = """
import sys, threading, numpy, sonic_producers
threading.Thread(target=lambda: print(input(), flush=True), daemon=True).start()
facile = sonic_producers.Facile(servers=[sys.argv[1]], timeout=0, connect_timeout=0)
try:
    facile({"input": numpy.ones((1, 47))})
except KeyboardInterrupt:
    print("interrupted")
"""


def test_other_threads_run_during_a_call_and_ctrl_c_ends_it():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        command = [sys.executable, "-c", WAITING, f"127.0.0.1:{silent.getsockname()[1]}"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as python, silent.accept()[0]:
            print("echo", file=python.stdin, flush=True)
            assert python.stdout.readline() == "echo\n"
            python.send_signal(signal.SIGINT)
            assert python.communicate(timeout=300)[0] == "interrupted\n"
            assert python.returncode == 0


def test_the_stubs_are_fresh_and_have_every_setting():
    stub = (PACKAGE / "__init__.pyi").read_text()
    assert job("--stubs", flags=[]).stdout == stub
    classes = {node.name: node for node in ast.parse(stub).body if isinstance(node, ast.ClassDef)}
    tables = [classes[name] for name in ["Settings", "ModelSettings", "_EveryServer", "Server"]]
    typed = {item.target.id for table in tables for item in table.body}
    # A call has no rejects file, is never resumed, and its results are always aligned.
    only_in_jobs = {"rejects", "aligned", "resume_tolerance"}
    assert typed ^ set(Facile._description["settings"]) == {"config", *only_in_jobs}
    assert "input: shape [47]" in ast.get_docstring(classes["Facile"])


def test_mypy_accepts_the_examples_and_refuses_mistakes():
    manual = (ROOT / "docs/python.md").read_text() + (ROOT / "docs/machines.md").read_text()
    examples = [block.partition("```")[0] for block in manual.split("```python\n")[1:]]
    assert len(examples) >= 3
    for number, example in enumerate(examples):
        Path(f"example{number}.py").write_text(example)
    Path("wrong.py").write_text(
        "import numpy, particlenet_ak4_producer as scaffold, sonic_producers as sonic\n"
        "sonic.Facile(timeuot=1)\n"
        "sonic.DeepMet(ignore_leptons='yes')\n"
        "sonic.Facile()({'input': numpy.ones(1)})['outptu']\n"
        "scaffold.ParticlenetAk4(server=['a'])\n"
    )
    mypy = [sys.executable, "-m", "mypy", "--ignore-missing-imports", "--check-untyped-defs", "."]
    lines = subprocess.run(mypy, capture_output=True, text=True).stdout.splitlines()
    places = {line.partition(": error")[0] for line in lines if ": error" in line}
    assert places == {f"wrong.py:{line}" for line in range(2, 6)}, lines
