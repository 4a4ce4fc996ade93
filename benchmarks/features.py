"""CPU time, wall time and peak memory of every feature, through the command line and through Python.

Each figure is one process. `long_files` times an hour, and `endurance` live use, block by block.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr

import streamsep
from benchmarks.common import FRESH_SEED, main, row, table, timed
from benchmarks.hard_scenes import RATE, Draw, readers, turns
from streamsep.evaluate.scene import Room, pan, record, reverberate, spread
from streamsep.io.reader import FileReader

DEMO = Path(__file__).parent.parent / "audio" / "demo.flac"
MODES = {
    "default": {},
    "fast": {"fast": True},
    "stream": {"streaming": True},
    "stream, fast": {"streaming": True, "fast": True},
    "geometric": {"method": "geometric"},
    "icalae": {"method": "icalae"},
}
# Run in a small process of its own, since a child's peak memory starts from that of its parent.
_MEASURE = """
import os, subprocess, sys, time
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
started = time.perf_counter()
child = subprocess.Popen(sys.argv[2:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(status, usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss / 1024)
"""


def command(label: str, *arguments: object, cores: int = 2, **environment: str) -> None:
    line = [sys.executable, "-c", _MEASURE, str(cores), sys.executable, "-m", "streamsep", *map(str, arguments)]
    status, cpu, wall, memory = map(float, subprocess.check_output(line, env=os.environ | environment).split())
    if status:
        raise SystemExit(f"streamsep {arguments} failed")
    row(label, f"{cpu:.2f}", f"{wall:.2f}", f"{memory:.0f}")


def looped(path: Path, sound: np.ndarray, minutes: float) -> Path:
    """A 48 kHz file of that length."""
    with soundfile.SoundFile(path, "w", 48_000, sound.shape[1], "PCM_24") as file:
        while (left := round(minutes * 60 * 48_000) - file.frames) > 0:
            file.write(sound[:left])
    return path


def mixture(draw: Draw, mixing: str, talkers: int, rate: int, seconds: int, microphones: int = 2) -> np.ndarray:
    dry = turns(draw, talkers, seconds) if mixing == "podcast" else draw.voices(talkers, seconds * RATE)
    dry = soxr.resample(dry.T.astype(np.float32), RATE, rate)
    if mixing == "panned":
        return record(pan(dry, spread(talkers, 8, 82)), rate, noise_db=-60).mixture
    bearings, room = spread(talkers, -65, 60), Room(0.3 / microphones, microphones=microphones)
    if mixing == "podcast":
        bearings, room = [-88, 86], Room(0.9, 0.7, 0.35)
    return record(reverberate(dry, rate, bearings, room), rate, noise_db=-45).mixture


def through_python(draw: Draw, quick: bool) -> None:
    table("`streamsep.separate`, warm, on one core: CPU seconds for a second of audio", "Input", *MODES)
    # One panned talker alone is one signal on both channels, which is refused.
    inputs = [("panned", count, RATE, 10, 2) for count in (2, 3, 5)] + [("panned", 3, 48_000, 20, 2)]
    inputs += [("room", count, RATE, 10, 2) for count in range(1, 6)] + [("room", 3, 48_000, 20, 2)]
    inputs += [("room", 3, rate, 10, microphones) for microphones in (4, 8) for rate in (RATE, 48_000)]
    for mixing, talkers, rate, seconds, microphones in inputs[1::6] if quick else inputs:
        sound, cells = mixture(draw, mixing, talkers, rate, seconds, microphones), []
        for options in MODES.values():
            suits = "method" not in options or (mixing == "panned" and (talkers == 2 or options["method"] != "icalae"))
            if suits:
                streamsep.separate(sound[: 2 * rate], rate, **options)
            work = partial(streamsep.separate, sound, rate, **options)
            cells.append(f"{timed(work)[1] / seconds:.3f}" if suits else "")
        row(f"{mixing}, {talkers} talking, {microphones} channels, {rate // 1000} kHz, {seconds} s", *cells)


def decoding(sound: np.ndarray, rate: int, folder: Path) -> None:
    table("Decoding a 48 kHz stereo file", "Format", "Times real time")
    for suffix, codec in (("wav", "pcm_s24le"), ("flac", "flac"), ("mp3", "mp3"), ("m4a", "aac"), ("opus", "libopus")):
        path = folder / f"coded.{suffix}"
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(sound.T), "fltp", "stereo")
        frame.sample_rate = rate
        with av.open(path, "w") as file:
            stream = file.add_stream(codec, rate=rate, layout="stereo")
            file.mux([*stream.encode(frame), *stream.encode(None)])
        started = time.process_time()
        samples = sum(len(block) for block in FileReader(path).blocks())
        row(suffix, f"{samples / rate / (time.process_time() - started):.0f}")


def through_the_command(draw: Draw, podcast: np.ndarray, folder: Path, quick: bool) -> None:
    table("The command line, start-up included", "Command", "CPU s", "Wall s", "Peak MiB")
    out = ("-o", folder / "out", "--force")
    command("`--help`", "--help")
    if not quick:
        command("`separate`, demo, first run", "separate", DEMO, *out, NUMBA_CACHE_DIR=str(folder / "cache"))
    for flags in ("", "--fast", "--streaming", "--plot"):
        command(f"`{f'separate {flags}'.strip()}`, demo", "separate", DEMO, *out, *flags.split())
    command("`inspect`, demo", "inspect", DEMO)
    command("`mix`, three voices", "mix", *draw.files[:3], "-o", folder / "mixed.wav")
    command("`separate`, that mix", "separate", folder / "mixed.wav", *out)
    command("`score`, that mix", "score", folder / "out" / "mixed", folder / "mixed-references")

    panned = mixture(draw, "panned", 2, 48_000, 60)
    for minutes in (5 / 60,) if quick else (5 / 60, 6):
        length, path = f"{minutes:g} min" if minutes > 1 else "5 s", looped(folder / "long.wav", podcast, minutes)
        for words in ("separate", "separate --fast", "inspect"):
            command(f"`{words}`, podcast, {length}", *words.split(), path, *out * (words != "inspect"))
        looped(path, panned, minutes)
        for method in ("geometric", "icalae"):
            command(f"`separate --method {method}`, two panned, {length}", "separate", path, *out, "--method", method)


def run(speech: Path, quick: bool) -> None:
    draw = Draw(readers(speech), np.random.default_rng(FRESH_SEED))
    podcast = mixture(draw, "podcast", 2, 48_000, 20 if quick else 100)
    through_python(draw, quick)
    with tempfile.TemporaryDirectory() as folder:
        decoding(podcast, 48_000, Path(folder))
        through_the_command(draw, podcast, Path(folder), quick)


if __name__ == "__main__":
    main(run, __doc__)
