"""Transcribe a recording talker by talker: `python examples/transcribe.py audio/demo.flac [MODEL]`.

It needs `transformers` and `torch`, and fetches Whisper (openai/whisper-base unless you name another) on first use.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

from streamsep import separate_file

WHISPER_RATE, WHISPER_SECONDS = 16_000, 29.0
PAUSE_SECONDS, MARGIN_SECONDS = 1.0, 0.2


def turns(active: list[list[float]]) -> Iterator[tuple[float, float]]:
    """Join speech across short pauses, in lengths that Whisper can take."""
    joined: list[list[float]] = []
    for start, end in active:
        if joined and start - joined[-1][1] < PAUSE_SECONDS and end - joined[-1][0] < WHISPER_SECONDS:
            joined[-1][1] = end
        else:
            joined.append([start, end])
    for start, end in joined:
        for cut in np.arange(start, end, WHISPER_SECONDS):
            yield cut, min(cut + WHISPER_SECONDS, end)


def transcript(recording: str, recognise: Callable[[np.ndarray], str]) -> list[str]:
    outcome = separate_file(recording, Path("separated", Path(recording).stem))
    rate, lines = outcome.report["sample_rate"], []
    for talker in outcome.report["sources"]:
        track = outcome.folder / talker["file"]
        # Only where the talker speaks: given the rest, Whisper writes down the faint trace of the others.
        for start, end in turns(talker["active"]):
            first, last = max(0, round((start - MARGIN_SECONDS) * rate)), round((end + MARGIN_SECONDS) * rate)
            speech = soundfile.read(track, start=first, stop=last, dtype="float32")[0]
            lines.append((start, track.stem, recognise(soxr.resample(speech, rate, WHISPER_RATE)).strip()))
    return [f"[{start // 60:02.0f}:{start % 60:04.1f}] {name}: {words}" for start, name, words in sorted(lines)]


def main(recording: str, model: str = "openai/whisper-base") -> None:
    from transformers import pipeline

    whisper = pipeline("automatic-speech-recognition", model)
    print("\n".join(transcript(recording, lambda speech: whisper(speech)["text"])))


if __name__ == "__main__":
    main(*sys.argv[1:])
