import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from matplotlib.image import imread

from streamsep.tools.spectrogram import Spectrogram
from tests import scenes

RATE = scenes.RATE


@pytest.mark.parametrize(("seconds", "block"), [(2, 333), (70, 50_000)])
def test_a_tone_shows_at_its_time_and_pitch_in_a_bounded_picture(seconds, block):
    times = np.arange(seconds * RATE) / RATE
    tone = (np.sin(2 * np.pi * 1500 * times) * (times > 0.75 * seconds)).astype(np.float32)
    spectrogram = Spectrogram(RATE)
    for start in range(0, len(tone), block):
        spectrogram.update(tone[start : start + block])
    power = spectrogram.power
    band = power.sum(axis=1).argmax()
    onset = (power[band] > power.max() / 2).argmax() * spectrogram.column_seconds
    assert spectrogram.hertz[band] == pytest.approx(1500, rel=0.03) and power.shape[1] <= 3000
    assert onset == pytest.approx(0.75 * seconds, abs=0.04)


def test_inspect_draws_each_talker_and_takes_the_name_as_text(cli):
    name = r"$\broken{$ 会話.wav"
    soundfile.write(name, scenes.panned(degrees=[20, 70], seconds=4).mixture, RATE)
    assert cli("inspect", name, "--plot", "talk.svg").code == 0
    texts = re.findall(r"<!-- (.*?) -->", Path("talk.svg").read_text())
    assert {f"{name}: 2 talkers, panned", "20°", "70°", "input", "source-2"} <= set(texts)
    assert "--force" in cli("inspect", name, "--plot", "talk.svg").err
    assert ".png" in cli("inspect", name, "--plot", name).err


@pytest.mark.parametrize("sound", [scenes.panned(2, 4).mixture, np.zeros((100, 2))], ids=["talk", "silence"])
def test_a_plot_is_added_to_a_finished_result(cli, sound):
    soundfile.write("talk.wav", sound, RATE)
    cli("separate", "talk.wav", "--fast")
    ran = cli("separate", "talk.wav", "--fast", "--plot")
    assert ran.code == 0 and "Skipped" in ran.err
    picture = imread("separated/talk/plot.png")
    assert picture.shape[1] == 1300 and picture[..., :3].std() > 0.1
