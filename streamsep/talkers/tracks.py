"""The last stage of every method: from images to the tracks, the rest and the summary that users get."""

from collections.abc import Sequence

import numpy as np

from streamsep.options import Options
from streamsep.results import Images, Layout, Piece, Summary
from streamsep.talkers.activity import ActivityMeter, with_floor
from streamsep.talkers.room_tone import RoomTone

NO_TALKER = "No talker was found, so there are no tracks. All of the sound is in the rest."


class Tracks:
    """A stage from images to a piece. `activity` follows who speaks."""

    def __init__(self, rate: int, channels: int, options: Options) -> None:
        self._rate, self._options, self.activity = rate, options, ActivityMeter(rate)
        self._tone = None if options.reduce_db is None else RoomTone(rate, channels, options.reduce_db)
        self.layout, self._position = Layout("room"), 0

    @property
    def seconds(self) -> float:
        return self._position / self._rate

    def process(self, images: Images) -> Piece:
        before, self.layout = self.layout.arrivals, images.layout
        arrivals = {
            talker: round(second * self._rate) - self._position
            for talker, second in enumerate(self.layout.arrivals)
            if (second,) != before[talker : talker + 1]
        }
        channels = [source.channel for source in self.layout.sources]
        tracks, rest, tone = images.at(channels), images.rest(), None
        self.activity.process(with_floor(tracks, rest, channels), arrivals, images.other_sounds)
        self._position += len(rest)
        tracks = images.whole() if self._options.stereo else tracks
        if self._tone:
            tone = self._tone.process(images.mixture, rest)
            tracks, rest = (
                tracks + (tone[:, None] if tracks.ndim > 2 else tone[:, channels]),
                rest - len(channels) * tone,
            )
        return Piece(tracks, rest, tuple(channels), tone, arrivals)

    def summary(self) -> Summary:
        """What was found so far."""
        layout, sources = self.layout, self.activity.describe(self.layout.sources)
        warnings = list(layout.warnings) or ([] if sources else [NO_TALKER])
        latency_ms = self._options.true_latency_ms(self._rate) if self._options.streaming else None
        return Summary(self._rate, self._options.method, layout.mixing, latency_ms, sources, warnings, layout.heirs)


def joined(pieces: Sequence[Piece]) -> Piece:
    """One or more pieces end to end, with their tone left unsaid. A talker who joins late has silence before."""
    if len(pieces) == 1:
        return pieces[0]
    rest, start = np.concatenate([piece.rest for piece in pieces]), 0
    tracks = np.zeros((len(rest), *pieces[-1].tracks.shape[1:]), np.float32)
    arrivals: dict[int, int] = {}
    for piece in pieces:
        arrivals |= {talker: start + sample for talker, sample in piece.arrivals.items()}
        tracks[start : start + len(piece.rest), : piece.tracks.shape[1]] = piece.tracks
        start += len(piece.rest)
    return Piece(tracks, rest, pieces[-1].channels, None, arrivals)
