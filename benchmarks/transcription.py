"""Speaker-attributed word error (cpWER) of `streamsep transcribe`, beside the same model without separation.

That model is given the mixture and the true turns. The reference is no true text, but Whisper's transcript of each
talker alone. WHISPER_MODEL and WHISPER_REFERENCE, each a name or a folder, replace the default model in those roles.
"""

import os
import re
import tempfile
from pathlib import Path

import jiwer
import numpy as np
import soundfile
from scipy.ndimage import binary_closing, find_objects, label
from scipy.optimize import linear_sum_assignment

from benchmarks.common import fresh_scenes, main, row, scene_data, separated, table
from benchmarks.scorecard import scenes
from benchmarks.scorecard.scoring import STEPS_PER_SECOND
from streamsep.files.transcription import finished_transcript, transcribe_result
from streamsep.io.reader import FileReader
from streamsep.models.whisper import DEFAULT_MODEL, Whisper
from streamsep.talkers.words import PackedTurns

KINDS = ("table3", "hosts2", "cafe1", "cafe2", "windy2", "household2")
Words = list[tuple[str, int]]  # each with the step of its middle


def speaking(scene: scenes.Scene) -> np.ndarray:
    """(talkers, steps), by the scorecard's rule for true turns."""
    power = (scene.voices.reshape(len(scene.voices), -1, scene.rate // STEPS_PER_SECOND) ** 2).mean(axis=2)
    return binary_closing(power > 1e-3 * power.max(axis=1, keepdims=True), np.ones((1, STEPS_PER_SECOND // 2), bool))


def words_of(lines: list[dict]) -> Words:
    return [
        (text, int((word["start"] + word["end"]) / 2 * STEPS_PER_SECOND))
        for line in lines
        for word in line["words"]
        for text in re.findall(r"[\w']+", word["word"].lower())
    ]


def heard_in(sound: np.ndarray, rate: int, speaks: np.ndarray, whisper: Whisper, folder: Path) -> Words:
    turns = [[run.start / STEPS_PER_SECOND, run.stop / STEPS_PER_SECOND] for (run,) in find_objects(label(speaks)[0])]
    level_db = 10 * np.log10(np.mean(sound.reshape(len(speaks), -1)[speaks] ** 2))
    soundfile.write(folder / "one.wav", sound, rate, subtype="FLOAT")
    packed = PackedTurns(FileReader(folder / "one.wav"), turns, level_db)
    return words_of(packed.lines(whisper.words(packed.speech(), "en")))


def error_steps(heard: Words, said: Words) -> list[int]:
    """When each substitution, deletion and insertion happens."""
    if not (heard and said):
        return [step for _, step in heard + said]
    steps = []
    for part in jiwer.process_words(*(" ".join(text for text, _ in words) for words in (said, heard))).alignments[0]:
        if part.type == "insert":
            steps += heard[part.hyp_start_idx : part.hyp_end_idx]
        elif part.type != "equal":
            steps += said[part.ref_start_idx : part.ref_end_idx]
    return [step for _, step in steps]


def attributed_errors(heard: list[Words], said: list[Words]) -> list[int]:
    """Under the best match of tracks to talkers. Every word of an unmatched talker or track is an error."""
    size = max(len(heard), len(said))
    heard, said = ([*words, *[[]] * (size - len(words))] for words in (heard, said))
    steps = [[error_steps(track, talker) for talker in said] for track in heard]
    pairs = zip(*linear_sum_assignment([[len(each) for each in track] for track in steps]), strict=True)
    return [step for track, talker in pairs for step in steps[track][talker]]


def tally(scene: scenes.Scene, whisper: Whisper, reference: Whisper, folder: Path) -> np.ndarray:
    """Words said, the mixture's errors and ours: each where nobody, one and several speak."""
    speaks, nearest = speaking(scene), (scene.images**2).sum(axis=1).argmax(axis=1)
    said, mixed = [], []
    for image, own, microphone in zip(scene.images, speaks, nearest, strict=True):
        said.append(heard_in(image[:, microphone], scene.rate, own, reference, folder))
        mixed.append(heard_in(scene.mixture[:, microphone], scene.rate, own, whisper, folder))
    _, report = separated(scene, result := folder / "scene")
    report = transcribe_result(result, report, whisper, "en", lambda _: None)
    lines = finished_transcript(result, report, None, None)["lines"]
    ours = [words_of([line for line in lines if line["source"] == each["number"]]) for each in report["sources"]]
    steps = [step for words in said for _, step in words], attributed_errors(mixed, said), attributed_errors(ours, said)
    crowd = speaks.sum(axis=0).clip(max=2)
    return np.array([np.bincount(crowd.take(np.array(each, int), mode="clip"), minlength=3) for each in steps])


def run(speech: Path, quick: bool) -> None:
    names = (os.environ.get(f"WHISPER_{role}", DEFAULT_MODEL) for role in ("MODEL", "REFERENCE"))
    models, count = [Whisper(name, "en", 1, print) for name in names], 1 if quick else 3
    columns = ("Words", "Overlapped: mixture", "ours", "Alone: mixture", "ours", "Our errors where nobody speaks")
    table(f"cpWER over {count} scenes", "Kind", *columns)
    with scene_data(speech) as data, tempfile.TemporaryDirectory() as folder:
        for kind in KINDS:
            if made := fresh_scenes(kind, count, data):
                said, mixed, ours = sum(tally(scene, *models, Path(tempfile.mkdtemp(dir=folder))) for scene in made)
                rates = [f"{each[k] / said[k]:.0%}" if said[k] else "" for k in (2, 1) for each in (mixed, ours)]
                row(kind, said.sum(), *rates, ours[0])


if __name__ == "__main__":
    main(run, __doc__)
