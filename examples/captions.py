"""Captions from a stream, as each turn ends: `python examples/captions.py audio/demo.flac [MODEL]`.

It needs the extra streamsep[transcribe], and downloads Whisper (base, unless you name another) on first use. The
blocks could as well come from a sound card or a socket.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import soundfile
import soxr

from streamsep import StreamSeparator


def captions(recording: str, recognise: Callable[[np.ndarray], str]) -> Iterator[str]:
    rate, heard = soundfile.info(recording).samplerate, defaultdict(list)
    for turn in StreamSeparator(rate).turns(soundfile.blocks(recording, rate // 10)):
        heard[turn.source].append(turn.audio)
        if turn.kind == "stop":
            speech = np.concatenate(heard.pop(turn.source))
            start = (turn.sample - len(speech)) / rate
            yield f"{start:6.1f} s, talker {turn.source}: {recognise(soxr.resample(speech, rate, 16_000))}"


def main(recording: str, model: str = "base") -> None:
    from faster_whisper import WhisperModel

    whisper = WhisperModel(model, "cpu", compute_type="int8")

    def recognise(speech: np.ndarray) -> str:
        return "".join(segment.text for segment in whisper.transcribe(speech, "en")[0]).strip()

    for line in captions(recording, recognise):
        print(line, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
