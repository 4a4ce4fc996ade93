"""What each added microphone gains and costs: the same meetings of four, through 2, 3, 4 and 8 of one array's."""

from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import FRESH_SEED, main, measure, our_tracks, row, scene_data, table
from benchmarks.scorecard import field, scenes

# Of eight on a circle. Each set holds the one before.
CHOSEN = ([0, 4], [0, 4, 2], [0, 4, 2, 6], list(range(8)))
RADIUS_M, TALKERS = 0.05, 4


def meeting(number: int, data: Path) -> scenes.Scene:
    material = scenes.Material(data, number, np.random.default_rng([FRESH_SEED, number]))
    rng, circle = material.rng, [(field.at(degrees, RADIUS_M), 0, field.OMNI) for degrees in range(0, 360, 45)]
    room = field.Room(material, circle, rng.uniform(0.3, 0.6))
    seats = field.chairs(material, rng.uniform(0, 360) + material.angles(TALKERS, 0, 310, 50))
    images = [room.seated(voice, seat) for voice, seat in zip(field.talk(material, TALKERS), seats, strict=True)]
    return material.record(np.stack(images), noise_db=-35)


def run(speech: Path, quick: bool) -> None:
    with scene_data(speech) as data, threadpool_limits(1):
        made = [meeting(number, data) for number in range(1 if quick else 3)]
        columns = ("Default: SDR", "CPU s/s", "--streaming: SDR", "CPU s/s")
        table(f"SDR in dB and CPU time, the mean of {len(made)} scenes", "Microphones", *columns)
        for chosen in CHOSEN:
            heard = [scenes.Scene(scene.mixture[:, chosen], scene.images[..., chosen], scene.rate) for scene in made]
            results = [measure(partial(our_tracks, streaming=each), heard, each) for each in (False, True)]
            row(len(chosen), *(cell for cpu, score in results for cell in (f"{score:.1f}", f"{cpu:.3f}")))


if __name__ == "__main__":
    main(run, __doc__)
