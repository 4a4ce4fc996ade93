"""The one way through the stages: a recording is checked, a method gives its images, and those become tracks."""

from collections.abc import Callable, Iterator

from streamsep.health.recording import CheckedRecording
from streamsep.options import Options, check_microphones, check_rate
from streamsep.pipeline.overlap import separate_overlap
from streamsep.progress import Progress, reported, unreported
from streamsep.results import Images, Piece, Recording, Summary
from streamsep.talkers.events import Events
from streamsep.talkers.tracks import Tracks

Method = Callable[[Recording, Options, Progress, int], Iterator[Images]]
"""Yields the images of a recording from its start to its end, on up to so many threads."""


def separate_recording(
    recording: Recording,
    options: Options,
    write: Callable[[Piece], None],
    *,
    overlap: range | None = None,
    progress: Progress = unreported,
    threads: int = 1,
    events: Events | None = None,
) -> Summary:
    """Pass `write` the result in pieces that, joined, line up with the recording and are as long.

    A stream reads the recording once, and keeps any `events` up to date. The other modes read it
    several times. `overlap` is the samples that two microphones or more cover, if that is not all of them.
    """
    check_rate(recording.rate)
    check_microphones(recording.channels, options.method)
    warnings: list[str] = []
    if options.streaming:
        from streamsep.pipeline.causal import AlignedStream

        stream = AlignedStream(recording.rate, recording.channels, options, events)
        tracks = stream.tracks
    else:
        tracks = Tracks(recording.rate, recording.channels, options)

    def separated(sound: Recording) -> Iterator[Images]:
        checked = CheckedRecording(sound)
        if options.streaming:
            yield from stream.images(reported(checked, progress))
        else:
            yield from _method(options)(checked, options, progress, threads)
        warnings.extend(checked.warnings)

    blocks = separated(recording) if overlap is None else separate_overlap(recording, overlap, separated)
    for piece in map(tracks.process, blocks):
        write(piece)
        del piece  # a segment is large, and the next is being made
    summary = tracks.summary()
    summary.warnings.extend(warnings)
    progress(1.0)
    return summary


def _method(options: Options) -> Method:
    """Each is imported here, so that a run loads only its own."""
    if options.method == "icalae":
        from streamsep.icalae.recording import separate_icalae

        return separate_icalae
    if options.method == "geometric":
        from streamsep.pipeline.geometric import separate_geometric

        return separate_geometric
    from streamsep.pipeline.offline import separate_offline

    return separate_offline
