"""One recording on its way through the separation, and the two runs that keep no folder: a pipe and a look."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import gettempdir

from streamsep.files.folder import draft_beside, explaining_writes
from streamsep.io.inputs import InputSpec, OpenInput, open_input
from streamsep.io.names import named
from streamsep.io.pipe import PipeWriter
from streamsep.io.report import Report, build_report
from streamsep.options import MAX_TALKERS, Options
from streamsep.progress import Progress, divided, unreported
from streamsep.results import Piece
from streamsep.talkers.events import Events, event

_PAIRING_COST, _DRAWING_COST = 0.12, 0.2  # against separating, for the progress bar


def separate_input(
    opened: OpenInput,
    options: Options,
    write: Callable[[Piece], None],
    progress: Progress,
    threads: int,
    events: Events | None = None,
) -> Report:
    """Pass `write` the result, and return a report that names no files."""
    from streamsep.pipeline.recording import separate_recording

    samples = 0

    def counted(piece: Piece) -> None:
        nonlocal samples
        samples += len(piece.rest)
        write(piece)

    if events:
        rate = opened.recording.rate
        events.tell(event("begin", 0.0, sample_rate=rate, latency_ms=options.true_latency_ms(rate)))
    summary = separate_recording(
        opened.recording, options, counted, overlap=opened.overlap, progress=progress, threads=threads, events=events
    )
    summary.warnings[:0] = opened.warnings
    return build_report(summary, **opened.details, seconds=round(samples / summary.sample_rate, 3))


def stages(source: InputSpec, plot: bool, progress: Progress) -> list[Progress]:
    """The progress of lining up several files, of separating, and of drawing."""
    return divided(progress, _PAIRING_COST * (len(source.paths) > 1), 1.0, _DRAWING_COST * plot)


def separate_to_pipe(source: InputSpec, options: Options, *, raw: bool, threads: int, events: Events | None) -> Report:
    """Send the tracks to stdout as one stream, a channel for each talker that there is or may yet be."""
    with explaining_writes(Path(gettempdir())), open_input(source, options, None, unreported) as opened:
        talkers = options.sources or (MAX_TALKERS if options.streaming else None)
        pipe = PipeWriter(opened.recording.rate, talkers, is_live=options.streaming, raw=raw)
        return separate_input(opened, options, pipe.write, unreported, threads, events)


def inspect_file(
    source: InputSpec,
    options: Options,
    *,
    plot: Path | None,
    threads: int,
    progress: Progress,
    names: Sequence[str] = (),
    events: Events | None = None,
) -> Report:
    """Find who speaks, from where and when, and keep no audio."""
    pairing, separating, drawing = stages(source, plot is not None, progress)
    with explaining_writes(Path(gettempdir())), open_input(source, options, None, pairing) as opened:
        if plot is None:
            return named(separate_input(opened, options, lambda piece: None, separating, threads, events), names)

        from streamsep.evaluate.plot import draw
        from streamsep.evaluate.spectrogram import TrackSpectrograms

        with explaining_writes(plot), draft_beside(plot) as draft:
            spectrograms = TrackSpectrograms(opened.recording)
            report = named(separate_input(opened, options, spectrograms.write, separating, threads), names)
            draw(draft / plot.name, opened, report, spectrograms.tracks, drawing)
            (draft / plot.name).replace(plot)
    return report
