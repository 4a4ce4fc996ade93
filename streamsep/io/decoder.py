"""One pass over one sound track, through FFmpeg's decoders, on the container's clock.

Silence stands in for the time before a track starts, and for gaps in it, so that its sound stays in time with the
picture and the other tracks. Timestamps also jitter, but jitter comes back and a gap does not.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Disposition, Stream

from streamsep.dsp.recordings import silence
from streamsep.results import Audio
from streamsep.tuning import synchronisation as tuning

_MOST_PADDING_SAMPLES = 4096  # an AAC encoder fills up its last frames


class Decoder:
    """After `blocks`, `gaps` has the start and length of each gap in seconds, `reached` is the latest time in any
    track that was read, and `broken_end` says whether the last packet was damaged."""

    def __init__(self, container: InputContainer, stream: AudioStream) -> None:
        self.container, self.stream, self._codec = container, stream, stream.codec_context
        self._rate, self._layout = self._codec.rate, self._codec.layout
        self.channels: int = self._layout.nb_channels
        self._tick = max(2 * float(stream.time_base or 0), tuning.LEAST_GAP_SECONDS)
        self._longest_gap = max((container.duration or 0) / av.time_base, tuning.CLOCK_RESET_SECONDS)
        self._lead = 0.0
        self.gaps: list[tuple[float, float]] = []
        self.reached, self.broken_end = 0.0, False

    def blocks(self, samples: int) -> Iterator[Audio]:
        """Float32 blocks (samples, channels) of about `samples`, or as they come if that is 0."""
        blocks = self._converted(self._with_gaps(self._frames()), samples)
        if self.container.format.name.startswith("mov") and self.stream.duration and self.stream.time_base:
            blocks = _without_padding(blocks, round(self.stream.duration * self.stream.time_base * self._rate))
        first = next(blocks, None)  # only then is the track's start known
        if first is not None:
            lead = round(self._lead * self._rate)
            yield from silence(lead, self.channels)
            for block in chain([first], blocks):
                if len(block) > -lead:  # a negative lead is the codec's priming, which is dropped
                    yield block[max(0, -lead) :]
                lead = min(0, lead + len(block))

    def _frames(self) -> Iterator[tuple[av.AudioFrame, float]]:
        """Each frame, with how many seconds later it is stamped than the frames before it add up to."""
        zero, first, elapsed, late = _clock_zero(self.container), None, 0.0, 0.0
        # Matroska states only its longest track's length, so it takes them all to tell whether it is whole.
        wanted = self.container.streams if "matroska" in self.container.format.name else [self.stream]
        try:
            for packet in self.container.demux(*wanted):
                if packet.pts is not None:
                    self.reached = max(self.reached, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
                if packet.stream.index != self.stream.index:
                    continue
                try:
                    frames = self._codec.decode(packet)
                except av.FFmpegError:
                    self.broken_end = True
                    continue
                for frame in frames:
                    if frame.time is not None:
                        if first is None:
                            first = frame.time - elapsed
                            if zero is not None and self._tick / 2 < abs(first - zero) < self._longest_gap:
                                self._lead = first - zero
                        late = frame.time - first - elapsed
                    elapsed += frame.samples / frame.sample_rate
                    self.broken_end = packet.is_corrupt
                    yield frame, late
        except (av.InvalidDataError, av.EOFError):
            self.broken_end = True

    def _with_gaps(self, frames: Iterator[tuple[av.AudioFrame, float]]) -> Iterator[av.AudioFrame | float]:
        """The frames, and between them the seconds of any gap."""
        ahead: deque[tuple[av.AudioFrame, float]] = deque()
        past = deque([0.0], tuning.JITTER_FRAMES)
        elapsed = filled = 0.0
        while timed := ahead.popleft() if ahead else next(frames, None):
            frame, late = timed
            step = late - past[-1]
            if not -tuning.MOST_JITTER_SECONDS < step < self._longest_gap:
                past.clear()  # a new clock
                filled = late
            elif step > self._tick and late - max(past) > self._tick:
                ahead.extend(islice(frames, tuning.JITTER_FRAMES - len(ahead)))
                if self._is_lasting(list(past), [late, *(later for _, later in ahead)]):
                    # Each gap makes up for the rounding of those before it.
                    gap = float(np.clip(late - filled, step - self._tick, step + self._tick))
                    self.gaps.append((self._lead + elapsed + filled, gap))
                    filled += gap
                    past.clear()
                    yield gap
            past.append(late)
            elapsed += frame.samples / frame.sample_rate
            yield frame

    def _is_lasting(self, before: list[float], after: list[float]) -> bool:
        """Whether the frames' lateness steps up for good, by more than it ever falls back around there."""
        around = np.array(before + after)
        jitter = (np.maximum.accumulate(around) - around).max()
        return bool(min(after) - max(before) > min(self._tick + 2 * jitter, tuning.MOST_JITTER_SECONDS))

    def _converted(self, frames: Iterable[av.AudioFrame | float], samples: int) -> Iterator[Audio]:
        def kind(frame: av.AudioFrame | float) -> object:
            return None if isinstance(frame, float) else (frame.format.name, frame.layout.nb_channels, frame.rate)

        def arrays(frames: list[av.AudioFrame]) -> Iterator[Audio]:
            return (frame.to_ndarray().reshape(-1, self.channels).astype(np.float32) for frame in frames)

        # Files that were joined end to end may change their format midway, and a resampler takes only one.
        for _, run in groupby(frames, kind):
            resampler = av.AudioResampler("flt", self._layout, self._rate, samples)
            for frame in run:
                if isinstance(frame, float):
                    yield from silence(round(frame * self._rate), self.channels)
                else:
                    yield from arrays(resampler.resample(frame))
            yield from arrays(resampler.resample(None))


def stated_seconds(container: InputContainer, stream: AudioStream) -> float | None:
    """When the track is said to end, on the container's clock."""
    if stream.duration and stream.time_base:
        zero, start = _clock_zero(container), _start_of(stream)
        late = 0.0 if zero is None or start is None else max(0.0, start - zero)
        return late + float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration else None


def timecode(container: InputContainer, rate: int) -> float | None:
    """The second after midnight at which a broadcast WAV or a video says that it starts. Zero is only a default."""
    tags = {name.lower(): text for part in (*container.streams, container) for name, text in part.metadata.items()}
    if re.fullmatch(r"[0-9]{1,15}", reference := tags.get("time_reference", "")):
        return int(reference) / rate or None
    speed = container.streams.video[0].average_rate if container.streams.video else None
    if not speed or not (found := re.fullmatch(r"(\d\d):(\d\d):(\d\d)([:;])(\d+)", tags.get("timecode", ""))):
        return None
    minutes = 60 * int(found[1]) + int(found[2])
    frames = (60 * minutes + int(found[3])) * round(speed) + int(found[5])
    dropped = round(speed / 15) * (minutes - minutes // 10) * (found[4] == ";")  # SMPTE's drop-frame count
    return float((frames - dropped) / speed) or None


def _start_of(stream: Stream) -> float | None:
    """The timestamp of a track's start, in seconds."""
    return None if stream.start_time is None or not stream.time_base else float(stream.start_time * stream.time_base)


def _clock_zero(container: InputContainer) -> float | None:
    """The timestamp at which a player starts: that of the first picture or sound. None if there is only one track."""
    pictures = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    starts = [start for start in map(_start_of, [*pictures, *container.streams.audio]) if start is not None]
    if len(starts) < 2:
        return None
    return 0.0 if -tuning.MOST_PRIMING_SECONDS < min(starts) < 0 else min(starts)


def _without_padding(blocks: Iterable[Audio], length: int) -> Iterator[Audio]:
    """Stop at `length`, unless so much follows that it must be sound."""
    beyond: list[Audio] = []
    position = 0
    for block in blocks:
        inside = max(0, length - position)
        position += len(block)
        if inside:
            yield block[:inside]
        if position > length:
            beyond.append(block[inside:])
        if position > length + _MOST_PADDING_SAMPLES:
            yield from beyond
            beyond.clear()
