"""CPU time and SDR beside the peers: warm, on one core, on the same fresh scenes, in one run."""

from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.common import fresh_scenes, main, measure, our_tracks, peer_tracks, row, scene_data, table

FILE_MODES = {"default": {}, "fast": {"fast": True}}
STREAM_MODES = {"stream": {"streaming": True}, "stream, fast": {"streaming": True, "fast": True}}
# A kind, its number of scenes, a peer, and the modes set against it.
CONTESTS = (
    ("room2", 3, "pyroomacoustics ILRMA", FILE_MODES),
    ("table2", 2, "oobss online AuxIVA", STREAM_MODES),
    ("table2", 3, "pyroomacoustics AuxIVA", FILE_MODES),
    ("array4", 2, "pyroomacoustics AuxIVA", FILE_MODES),
    ("room3", 2, "ssspy cACGMM", {"default": {}}),
    ("hosts2", 1, "pyroomacoustics AuxIVA", {"default": {}}),
)


def run(speech: Path, quick: bool) -> None:
    table("Side by side", "Scenes", "Ours", "CPU s/s", "SDR", "Peer", "CPU s/s", "SDR", "Times as fast")
    with scene_data(speech) as data, threadpool_limits(1):
        for kind, count, peer, modes in CONTESTS[: 2 if quick else None]:
            if not (made := fresh_scenes(kind, 1 if quick else count, data)):
                continue
            streaming = "online" in peer
            their_cpu, their_sdr = measure(partial(peer_tracks, peer, kind, streaming=streaming), made, streaming)
            for mode, options in modes.items():
                cpu, score = measure(partial(our_tracks, **options), made, streaming)
                ours, theirs = (f"{cpu:.4f}", f"{score:.1f}"), (f"{their_cpu:.3f}", f"{their_sdr:.1f}")
                row(f"{len(made)} {kind}", mode, *ours, peer, *theirs, f"{their_cpu / cpu:.1f}")


if __name__ == "__main__":
    main(run, __doc__)
