"""A separation's audio files, written into a result's draft under their final names."""

from pathlib import Path

from streamsep.files.folder import check_space
from streamsep.files.numbering import as_numbered_live
from streamsep.files.outputs import Outputs
from streamsep.files.per_microphone import by_microphone, write_originals
from streamsep.files.run import separate_input
from streamsep.io.inputs import InputSpec, OpenInput
from streamsep.io.metadata import read_chunks, timecode_chunks
from streamsep.io.names import named, rename_tracks
from streamsep.io.report import Report, name_files, track_files
from streamsep.io.stubs import without_stubs
from streamsep.io.tracks import TrackWriter, clipping_warnings, encoding_of
from streamsep.options import Options
from streamsep.progress import Progress
from streamsep.talkers.events import Events


def write_tracks(
    draft: Path,
    source: InputSpec,
    opened: OpenInput,
    options: Options,
    outputs: Outputs,
    progress: Progress,
    threads: int,
    events: Events | None,
) -> Report:
    recording, first = opened.recording, opened.channels[0].path
    encoding = encoding_of(outputs.format, outputs.bits, recording.channels)
    if outputs.format == "wav" and recording.seconds:
        channels = recording.channels + (recording.channels if outputs.per_microphone else options.sources or 1)
        check_space(draft, (outputs.bits or 32) / 8 * channels * recording.rate * recording.seconds)
    chunks = timecode_chunks(opened.timecode, recording.rate, read_chunks(first) if first else [])
    with TrackWriter(
        draft,
        recording.rate,
        format=outputs.format,
        bits=outputs.bits,
        chunks=chunks,
        are_drafts=outputs.per_microphone,
    ) as tracks:
        write = (lambda piece: tracks.write(by_microphone(piece))) if outputs.per_microphone else tracks.write
        report = separate_input(opened, options, write, progress, threads, events)
    clipped = tracks.clipped
    if outputs.per_microphone:
        entries, too_loud = write_originals(draft, tracks.files, opened, outputs)
        report["microphone_files"], clipped = entries, clipped + too_loud
        list(map(Path.unlink, tracks.files))
    else:
        report = name_files(report, tracks.files)
    report, too_loud = without_stubs(draft, report, encoding)
    report, clipped = as_numbered_live(source, report), [*dict.fromkeys(clipped + too_loud)]
    final = named(report, outputs.names or ())
    moved = rename_tracks(draft, track_files(report), track_files(final))
    final["warnings"] += clipping_warnings([moved.get(name, name) for name in clipped])
    return final
