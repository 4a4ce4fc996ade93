"""What the benchmarks share: the command line, tables, scenes from any folder of speech, and timing."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr

import streamsep
from benchmarks.hard_scenes import readers
from benchmarks.scorecard import kinds, scenes
from benchmarks.scorecard.scoring import at_loudest_microphone, mean_sdr

# Nothing is fitted to the scenes of this seed.
FRESH_SEED = 204
SETTLING_SECONDS = 4
_NEEDED_BY = {
    "rooms": ("head", "office"),
    "noise": ("noisy", *(kinds.SUITES["field"].keys() - {"sway2"}), *kinds.SUITES["rigs"]),
    "sisec": ("sisec",),
}


def main(run: Callable[[Path, bool], None], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("speech", type=Path, help="a folder of speech, one talker a file, 14 s or longer")
    parser.add_argument("--quick", action="store_true", help="fewer and shorter inputs")
    asked = parser.parse_args()
    run(asked.speech, asked.quick)


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


@contextmanager
def scene_data(speech: Path) -> Iterator[Path]:
    """A folder laid out as the scorecard's scenes need: the speech's own if it is a `speech/clips`, or a new one."""
    if speech.resolve().parts[-2:] == ("speech", "clips"):
        yield speech.resolve().parents[1]
        return
    with tempfile.TemporaryDirectory() as data:
        clips = Path(data, "speech", "clips")
        clips.mkdir(parents=True)
        clips.with_name("long").symlink_to(clips)
        for number, path in enumerate(readers(speech)[:100]):
            voice, rate = soundfile.read(path, always_2d=True)
            soundfile.write(clips / f"{number}.flac", soxr.resample(voice[:, 0], rate, scenes.RATE) / 2, scenes.RATE)
        yield Path(data)


def fresh_scenes(kind: str, count: int, data: Path, seed: int = FRESH_SEED) -> list[scenes.Scene]:
    """None, if the kind needs recordings that do not lie beside the speech."""
    needed = [folder for folder, users in _NEEDED_BY.items() if kind.startswith(users)]
    if not all((data / folder).exists() for folder in needed):
        return []
    return [kinds.make(kind, number, seed, data) for number in range(count)]


def separated(scene: scenes.Scene, folder: Path, **options) -> tuple[np.ndarray, dict]:
    """The tracks (talkers, samples) and the report that `streamsep separate` leaves in `folder`."""
    soundfile.write(recording := folder.with_suffix(".wav"), scene.mixture, scene.rate, subtype="PCM_24")
    streamsep.separate_file(recording, folder, streamsep.Options(**options), force=True)
    report = json.loads((folder / "report.json").read_bytes())
    tracks = [soundfile.read(folder / source["file"])[0] for source in report["sources"]]
    return np.reshape(tracks, (-1, len(scene.mixture))), report


def peer_tracks(name: str, kind: str, scene: scenes.Scene, streaming: bool = False) -> np.ndarray:
    """A peer's tracks (talkers, samples). It is told the count."""
    from benchmarks.scorecard.peers import peers_for

    peer = peers_for(kind, len(scene.images), streaming, scene.mixture.shape[1])[name]
    return np.nan_to_num(at_loudest_microphone(peer(scene.mixture, scene.rate, len(scene.images))))


def our_tracks(scene: scenes.Scene, **options) -> np.ndarray:
    return streamsep.separate(scene.mixture, scene.rate, **options).tracks.T.astype(float)


def sdr(tracks: np.ndarray, scene: scenes.Scene, streaming: bool = False) -> float:
    start = SETTLING_SECONDS * scene.rate * streaming
    return mean_sdr(tracks[:, start:], scene.images[:, start:])


def timed(work: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    started = time.process_time()
    return work(), time.process_time() - started


def measure(separate, made: list[scenes.Scene], streaming: bool) -> tuple[float, float]:
    """CPU seconds for a second of audio, and the mean SDR."""
    first = made[0]
    separate(scenes.Scene(first.mixture[: 4 * first.rate], first.images, first.rate))
    results = [timed(partial(separate, scene)) for scene in made]
    seconds = sum(len(scene.mixture) / scene.rate for scene in made)
    scores = [sdr(tracks, scene, streaming) for (tracks, _), scene in zip(results, made, strict=True)]
    return sum(cpu for _, cpu in results) / seconds, float(np.mean(scores))
