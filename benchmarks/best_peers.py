"""The best of the peers for each kind of scene, from a file and in a stream. Each is told the count.

It takes hours, so it has scenes of its own, those of seed 0. `side_by_side` sets peers against us on the same scenes.
"""

from pathlib import Path

import numpy as np

from benchmarks.common import fresh_scenes, main, peer_tracks, row, scene_data, sdr, table
from benchmarks.scorecard import kinds
from benchmarks.scorecard.peers import peers_for


def best(kind: str, made: list, streaming: bool) -> str:
    names = peers_for(kind, len(made[0].images), streaming, made[0].mixture.shape[1]).keys() - {"untouched"}
    scores = {
        name: np.mean([sdr(peer_tracks(name, kind, scene, streaming), scene, streaming) for scene in made])
        for name in names
    }
    return next((f"{scores[name]:.1f}, {name}" for name in sorted(scores, key=scores.get, reverse=True)), "")


def run(speech: Path, quick: bool) -> None:
    table("SDR in dB", "Kind", "From a file", "In a stream")
    with scene_data(speech) as data:
        for kind in ["room2"] if quick else [kind for suite in kinds.SUITES.values() for kind in suite]:
            if made := fresh_scenes(kind, 1 if quick else 3, data, seed=0):
                row(kind, best(kind, made, False), best(kind, made, True))


if __name__ == "__main__":
    main(run, __doc__)
