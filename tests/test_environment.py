"""What a run leaves on the computer, and what it takes from earlier runs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import streamsep
from tests.scenes import DEMO

LIBRARY = f"import soundfile, streamsep; streamsep.separate(*soundfile.read({str(DEMO)!r}))"


@pytest.mark.parametrize("arguments", [["-m", "streamsep", "separate", DEMO], ["-c", LIBRARY]], ids=["cli", "library"])
def test_a_run_leaves_no_telemetry_in_a_new_home(tmp_path, arguments):
    (home := tmp_path / "home").mkdir()
    # ONNX Runtime keeps quiet by itself where it sees a CI variable, so only the least is passed on.
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
    subprocess.run([sys.executable, *arguments], env=environment, cwd=tmp_path, check=True)
    assert list(home.rglob("*")) == []


def test_a_kernel_is_compiled_again_when_a_file_that_it_uses_changes(tmp_path):
    package = tmp_path / "streamsep"
    shutil.copytree(Path(streamsep.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__", "*.onnx"))
    header = "from streamsep.dsp.compiled import kernel\n"
    (package / "inner.py").write_text(
        f"{header}from streamsep.tuning import answer\n@kernel\ndef inner():\n return answer.N"
    )
    (package / "outer.py").write_text(
        f"{header}from streamsep.inner import inner\n@kernel\ndef outer():\n return inner()"
    )

    def run(number):
        (package / "tuning" / "answer.py").write_text(f"N = {number}")
        script = "from streamsep.outer import outer; print(outer(), len(outer.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()

    assert [run(1), run(1), run(22)] == [["1", "0"], ["1", "1"], ["22", "0"]]


def test_a_thread_may_load_a_network_while_another_is_importing_the_runtime():
    program = """
import sys
from concurrent.futures import ThreadPoolExecutor
from streamsep.models.runtime import Network
first = ThreadPoolExecutor().submit(Network, "room")
while "onnxruntime" not in sys.modules and not first.done():
    pass
Network("room"), first.result()
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
