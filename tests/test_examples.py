import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests import scenes

EXAMPLES = Path(__file__).parent.parent / "examples"
SCENE = scenes.panned(2, 6, turns=[[(0.2, 3.0)], [(2.5, 6)]])


@pytest.fixture(autouse=True)
def talk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", "talk.wav"])
    soundfile.write("talk.wav", SCENE.mixture, SCENE.rate, "FLOAT")


@pytest.mark.parametrize(("example", "least_sdr"), [("separate_array.py", 20), ("separate_stream.py", 5)])
def test_the_api_examples_write_the_talkers(example, least_sdr):
    runpy.run_path(str(EXAMPLES / example))
    tracks = np.stack([soundfile.read(path)[0] for path in Path().glob("talker-*.wav")], axis=1)
    assert tracks.shape == (len(SCENE.mixture), 2) and scenes.sdr(tracks, SCENE) > least_sdr


def test_the_corpus_example_runs_on_a_local_cluster(capsys):
    from dask.distributed import LocalCluster

    for site in "ab":
        Path("corpus", site).mkdir(parents=True)
        shutil.copy("talk.wav", f"corpus/{site}")
    Path("corpus/bad.wav").write_text("not sound")
    main = runpy.run_path(str(EXAMPLES / "dask_corpus.py"))["main"]
    with LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster:
        assert main("corpus", "results", cluster.scheduler_address) == 1
    printed = capsys.readouterr().out
    assert printed.count("2 talkers") == 2 and printed.count("failed") == 1
    assert scenes.sdr(soundfile.read("results/b/talk/source-1.wav", always_2d=True)[0], SCENE) > 10
