"""SDR, the count and who spoke when, on fresh scenes of every kind, from the files that `separate` writes."""

import tempfile
from pathlib import Path

import numpy as np
from scipy.signal import butter, sosfiltfilt

from benchmarks.common import fresh_scenes, main, row, scene_data, sdr, separated, table
from benchmarks.scorecard import kinds, scenes
from benchmarks.scorecard.scoring import turn_error

MODES = {"Default": {}, "--streaming": {"streaming": True}}
FAST_MODES = {"--fast": {"fast": True}, "--streaming --fast": {"streaming": True, "fast": True}}
SCENES = 3
TREBLE_HZ = 8000


def figures(made: list[scenes.Scene], options: dict) -> str:
    """Mean SDR (scenes with the right count), and the diarisation error of conversations."""
    scores, counted, errors, treble = [], 0, [], []
    for scene in made:
        with tempfile.TemporaryDirectory() as folder:
            tracks, report = separated(scene, Path(folder, "scene"), **options)
        scores.append(sdr(tracks, scene, "streaming" in options))
        counted += len(tracks) == len(scene.images)
        if scene.voices is not None:
            errors.append(turn_error([source["active"] for source in report["sources"]], scene.voices, scene.rate))
        if scene.rate > 2 * TREBLE_HZ and scene.voices is not None:
            treble.append(treble_sdr(tracks, scene))
    extras = [f"{np.mean(errors):.0%}"] if errors else []
    extras += [f"treble {np.mean(treble):.1f}"] if treble else []
    return ", ".join([f"{np.mean(scores):.1f} ({counted}/{len(made)})", *extras])


def treble_sdr(tracks: np.ndarray, scene: scenes.Scene) -> float:
    high_pass = butter(8, TREBLE_HZ, "highpass", fs=scene.rate, output="sos")
    tracks, images = (sosfiltfilt(high_pass, sound, axis=1) for sound in (tracks, scene.images))
    return sdr(tracks, scenes.Scene(scene.mixture, images, scene.rate))


def run(speech: Path, quick: bool) -> None:
    with scene_data(speech) as data:
        for suite, names in kinds.SUITES.items():
            modes = MODES | FAST_MODES if suite == "lab" else MODES
            table(f"{suite}: SDR in dB (scenes with the right count), diarisation error", "Kind", "Untouched", *modes)
            for kind in names:
                if made := fresh_scenes(kind, 1 if quick else scenes.FIXED_SCENE_COUNTS.get(kind, SCENES), data):
                    untouched = np.mean([sdr(scene.mixture.T, scene) for scene in made])
                    row(kind, f"{untouched:.1f}", *(figures(made, options) for options in modes.values()))


if __name__ == "__main__":
    main(run, __doc__)
