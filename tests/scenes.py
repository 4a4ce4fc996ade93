"""Seeded scenes with known talkers, made from the shipped voices. Talkers are in order from left to right."""

from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr

from benchmarks.scorecard.scoring import mean_sdr
from streamsep.evaluate.scene import Room, Scene, pan, record, reverberate, spread
from streamsep.evaluate.shoebox import Shoebox, convolve, on_circle

AUDIO = Path(__file__).parent.parent / "audio"
DEMO = AUDIO / "demo.flac"
VOICES = sorted((AUDIO / "voices").glob("*.flac"))
RATE = 16_000


def voices(talkers, seconds=6.0, *, rate=RATE, seed=0, turns=None):
    """Up to six dry voices (samples, talkers) of equal level, looped past 15 s.

    All talk at once, unless `turns` gives each talker's list of (start, end) seconds.
    """
    rng = np.random.default_rng(seed)
    times = np.arange(round(seconds * rate)) / rate
    columns = []
    for talker, choice in enumerate(rng.permutation(len(VOICES))[:talkers]):
        voice, voice_rate = soundfile.read(VOICES[choice], dtype="float32")
        voice = soxr.resample(voice, voice_rate, rate)
        voice = np.resize(np.roll(voice, rng.integers(len(voice))), len(times))
        voice *= 0.05 / voice.std()
        if turns is not None:
            voice *= sum(np.clip(np.minimum(times - start, end - times) / 0.02, 0, 1) for start, end in turns[talker])
        columns.append(voice)
    return np.stack(columns, axis=1)


def panned(talkers=3, seconds=6.0, *, degrees=None, rate=RATE, seed=0, turns=None, noise_db=-60) -> Scene:
    """Gains only. `degrees` gives each talker's pan, and then their number."""
    degrees = spread(talkers, 10, 80) if degrees is None else degrees
    dry = voices(len(degrees), seconds, rate=rate, seed=seed, turns=turns)
    return record(pan(dry, degrees), rate, noise_db=noise_db, seed=seed)


def room(talkers=2, seconds=6.0, *, bearings=None, rate=RATE, seed=0, turns=None, noise_db=-40, **shape) -> Scene:
    """A simulated room. `bearings` run from -90 (left) to 90; `shape` takes spacing, distance and rt60."""
    bearings = spread(talkers, -55, 50) if bearings is None else bearings
    dry = voices(len(bearings), seconds, rate=rate, seed=seed, turns=turns)
    return record(reverberate(dry, rate, bearings, Room(**shape)), rate, noise_db=noise_db, seed=seed)


def podcast(seconds=12.0, *, rate=RATE, seed=0, turn_seconds=3.0) -> Scene:
    """Two hosts who take turns with some overlap, each 25 cm from their own microphone."""
    starts = np.arange(0, seconds, turn_seconds)
    turns = [[(start, start + 1.15 * turn_seconds) for start in starts[host::2]] for host in range(2)]
    return room(
        seconds=seconds, bearings=[-88, 86], rate=rate, seed=seed, turns=turns, noise_db=-50, spacing=0.9, distance=0.7
    )


def in_turns(talkers, seconds, turn_seconds=2.5):
    """For `turns`: each in order, with some overlap."""
    starts = np.arange(0.3, seconds, turn_seconds)
    return [[(start, start + 1.1 * turn_seconds) for start in starts[talker::talkers]] for talker in range(talkers)]


@cache
def hosts(talkers=3, seconds=15.0, *, microphones=None, rate=RATE, seed=0, noise_db=-50) -> Scene:
    """A podcast round a table, where each sits 20 cm from a microphone. Further microphones have empty seats."""
    degrees, middle = np.arange(microphones or talkers) * 340 / (microphones or talkers), np.array([3.1, 2.4, 1.1])
    box = Shoebox(np.array([6.0, 5.0, 2.8]), 0.25, middle + on_circle(degrees, 0.55))
    dry = voices(talkers, seconds, rate=rate, seed=seed, turns=in_turns(talkers, seconds))
    responses = box.responses(middle + on_circle(degrees[:talkers], 0.75, 0.05), rate, 12)
    return record(convolve(dry.T.astype(np.float32), responses), rate, noise_db=noise_db, seed=seed)


def sdr(tracks, scene: Scene) -> float:
    """The scorecard's score of mono `tracks` (samples, talkers), in dB."""
    never_exact = np.asarray(tracks, np.float64).T + 1e-12  # a perfect track would score infinity
    return mean_sdr(never_exact, scene.images.astype(np.float64))
