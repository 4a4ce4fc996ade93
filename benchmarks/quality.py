"""SDR, the count and who spoke when, on fresh scenes of every kind, from the files that `separate` writes."""

import tempfile
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.signal import butter, sosfilt

from benchmarks.common import fresh_scenes, main, row, scene_data, sdr, separated, table
from benchmarks.newcomers import Newcomer, newcomers, summary
from benchmarks.scorecard import kinds, scenes
from benchmarks.scorecard.scoring import turn_error

MODES = {"Default": {}, "--streaming": {"streaming": True}}
FAST_MODES = {"--fast": {"fast": True}, "--streaming --fast": {"streaming": True, "fast": True}}
SCENES = 10
TREBLE_HZ = 8000
HARM_DB = 0.5
CONFIDENCE_EDGES = (0, 0.5, 0.85, 0.95, np.inf)


class Outcome(NamedTuple):
    sdr: float
    untouched: float
    is_counted: bool
    is_doubted: bool
    turn_error: float | None
    treble: float | None
    newcomers: list[Newcomer]
    beliefs: list[tuple[float, bool]]  # each track's confidence, and whether it is the best one of some talker


def outcome(scene: scenes.Scene, options: dict) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        tracks, report = separated(scene, Path(folder, "scene"), **options)
    sources, in_turns = report["sources"], scene.voices is not None
    return Outcome(
        *(sdr(each, scene, "streaming" in options) for each in (tracks, scene.mixture.T)),
        len(tracks) == len(scene.images),
        bool(report["warnings"]) or any(source["confidence"] < 0.5 for source in sources),
        turn_error([source["active"] for source in sources], scene.voices, scene.rate) if in_turns else None,
        treble_sdr(tracks, scene) if in_turns and scene.rate > 2 * TREBLE_HZ and not options else None,
        newcomers(tracks, scene) if in_turns and options and len(tracks) else [],
        list(zip((source["confidence"] for source in sources), are_talkers(tracks, scene), strict=True)),
    )


def are_talkers(tracks: np.ndarray, scene: scenes.Scene) -> list[bool]:
    shared = ((tracks @ scene.images) ** 2 / ((scene.images**2).sum(axis=(1, 2))[:, None, None])).max(axis=2)
    return np.isin(range(len(tracks)), linear_sum_assignment(shared, maximize=True)[1]).tolist()


def calibration(beliefs: list[tuple[float, bool]]) -> None:
    confidences, truths = np.transpose(beliefs)
    table("Confidence", "From", "Tracks", "Mean confidence", "A talker of their own")
    for low, high in pairwise(CONFIDENCE_EDGES):
        if (own := (low <= confidences) & (confidences < high)).any():
            row(low, own.sum(), f"{confidences[own].mean():.2f}", f"{truths[own].mean():.0%}")


def treble_sdr(tracks: np.ndarray, scene: scenes.Scene) -> float:
    high_pass = butter(8, TREBLE_HZ, "highpass", fs=scene.rate, output="sos")
    tracks, images = (sosfilt(high_pass, sound, axis=1) for sound in (tracks, scene.images))
    return sdr(tracks, scenes.Scene(scene.mixture, images, scene.rate))


def cell(outcomes: list[Outcome]) -> str:
    """The mean SDR and its standard deviation (scenes with the right count), the diarisation error and the treble."""
    scores, _, counted, _, errors, treble, *_ = zip(*outcomes, strict=True)
    extras = [] if None in errors else [f"{np.mean(errors):.0%}"]
    extras += [] if None in treble else [f"treble {np.mean(treble):.1f}"]
    return ", ".join([f"{np.mean(scores):.1f} ± {np.std(scores):.1f} ({sum(counted)}/{len(scores)})", *extras])


def totals(outcomes: list[Outcome]) -> list[str]:
    right, wrong = ([each.is_doubted for each in outcomes if each.is_counted == wanted] for wanted in (True, False))
    harmed = sum(each.sdr < each.untouched - HARM_DB for each in outcomes)
    return [
        f"{len(right)} of {len(outcomes)}",
        f"{sum(wrong)} of {len(wrong)}",
        f"{sum(right)} of {len(right)}",
        harmed,
    ]


def run(speech: Path, quick: bool) -> None:
    everything: dict[tuple[str, str], list[Outcome]] = {}
    with scene_data(speech) as data:
        for suite, names in kinds.SUITES.items():
            modes = MODES | FAST_MODES if suite == "lab" else MODES
            table(f"{suite}: SDR in dB (scenes with the right count), diarisation error", "Kind", "Untouched", *modes)
            for kind in names:
                if made := fresh_scenes(kind, 1 if quick else scenes.FIXED_SCENE_COUNTS.get(kind, SCENES), data):
                    results = {mode: [outcome(scene, options) for scene in made] for mode, options in modes.items()}
                    untouched = np.mean([each.untouched for each in results["Default"]])
                    row(kind, f"{untouched:.1f}", *map(cell, results.values()))
                    for mode in MODES:
                        everything.setdefault((suite, mode), []).extend(results[mode])
    columns = ("Counted right", "Wrong counts doubted", "Right counts doubted", f"Over {HARM_DB} dB under untouched")
    table("All scenes", "Suite", "Mode", *columns)
    for names, outcomes in everything.items():
        row(*names, *totals(outcomes))
    pooled = [each for outcomes in everything.values() for each in outcomes]
    calibration([belief for each in pooled for belief in each.beliefs])
    summary([newcomer for each in pooled for newcomer in each.newcomers])


if __name__ == "__main__":
    main(run, __doc__)
