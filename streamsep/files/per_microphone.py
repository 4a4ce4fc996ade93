"""`--per-microphone`: each input channel with only those who speak into it, as a stand-in for its original."""

from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import soundfile

from streamsep.dsp.recordings import LazyRecording, picked, silence
from streamsep.files.outputs import Outputs
from streamsep.io import metadata
from streamsep.io.clock import clock_of
from streamsep.io.inputs import InputChannel, OpenInput
from streamsep.io.reader import FileReader
from streamsep.io.report import Report
from streamsep.io.tracks import AudioFile, Encoding, encoding_of
from streamsep.results import Piece, Recording

_KEPT_CONTAINERS = {"WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "FLAC"}
_MOST_WAV_BYTES = 4e9


def by_microphone(piece: Piece) -> Piece:
    """A piece whose tracks are the microphones'. Each has the room tone once, however many talk into it."""
    tracks = np.zeros_like(piece.rest) if piece.tone is None else piece.tone.copy()
    for talker, channel in enumerate(piece.channels):
        tracks[:, channel] += piece.tracks[:, talker] - (0 if piece.tone is None else piece.tone[:, channel])
    return Piece(tracks, piece.rest)


def write_originals(
    folder: Path, aligned: Sequence[Path], opened: OpenInput, outputs: Outputs
) -> tuple[list[Report], list[str]]:
    """Turn each microphone's `aligned` track into a file like its original.

    A channel that served as no microphone gets a silent file. Returns the report's `microphone_files`, and the names
    of those that were clipped.
    """
    entries, clipped, timeline = [], [], FileReader(aligned[0])
    rate, samples = timeline.rate, round((timeline.seconds or 0) * timeline.rate)
    for number, channel in enumerate(opened.channels):
        chunks = metadata.read_chunks(channel.path) if channel.path else []
        name = _name(channel, chunks, opened)
        encoding, suffix = _encoding(channel, outputs)
        sound: Recording = LazyRecording(rate, 1, None, lambda: silence(samples, 1))
        if channel.microphone is not None:
            sound = FileReader(aligned[channel.microphone])
        if outputs.aligned:
            length, chunks = samples, metadata.timecode_chunks(opened.timecode, rate, chunks)
        else:
            length = samples if channel.samples is None else channel.samples
            sound = channel.clock.restored(sound, channel.rate, length)
            chunks = metadata.for_one_channel(chunks, channel.index) if channel.among > 1 else chunks
            if b"bext" not in dict(chunks):
                chunks += metadata.timecode_chunks(channel.timecode, channel.rate, [])
        if encoding.container.startswith("WAV") and 8 * length > _MOST_WAV_BYTES:
            encoding = encoding._replace(container="RF64")
        path = folder / f".microphone-{number}{suffix}"
        with closing(AudioFile(path, sound.rate, 1, encoding, chunks=chunks)) as file:
            list(map(file.write, sound.blocks()))
        clipped += [path.name] * file.clipped
        entries.append(
            {
                "file": path.name,
                "name": name,
                "input": channel.file + 1,
                "channel": channel.index + 1,
                "microphone": None if channel.microphone is None else channel.microphone + 1,
                "seconds": round(length / sound.rate, 3),
            }
        )
    return entries, clipped


def aligned_track(folder: Path, report: Report, talker: int) -> Recording:
    """The file that holds a talker, on the report's timeline."""
    sound = FileReader(folder / (file := report["sources"][talker]["file"]))
    entry = next((entry for entry in report.get("microphone_files", ()) if entry["file"] == file), None)
    if entry is None or "recorders" not in report or report["made_from"]["options"]["aligned"]:
        return picked(sound, [report["sources"][talker].get("microphone", 1) - 1]) if sound.channels > 1 else sound
    return clock_of(report["recorders"][entry["input"] - 1]).placed(sound, sound.rate)


def _name(channel: InputChannel, chunks: metadata.Chunks, opened: OpenInput) -> str:
    if channel.path and channel.among == 1:
        return channel.path.stem
    is_alone = all(other.file == channel.file for other in opened.channels)
    numbered = (
        f"mic-{channel.index + 1}" if is_alone or not channel.path else f"{channel.path.stem}-{channel.index + 1}"
    )
    return metadata.track_name(chunks, channel.index) or numbered


def _encoding(channel: InputChannel, outputs: Outputs) -> tuple[Encoding, str]:
    """The original's, with its suffix, if that is lossless and no other was asked for."""
    asked = encoding_of(outputs.format, outputs.bits), f".{outputs.format}"
    if not channel.path or outputs.format != "wav":
        return asked
    with (
        suppress(OSError, soundfile.LibsndfileError),
        channel.path.open("rb") as stream,
        soundfile.SoundFile(stream) as own,
    ):
        if own.format in _KEPT_CONTAINERS and own.subtype.startswith(("PCM", "FLOAT", "DOUBLE")):
            subtype = asked[0].subtype if outputs.bits else own.subtype
            if soundfile.check_format(own.format, subtype):
                return Encoding(own.format, subtype), channel.path.suffix or ".wav"
    return asked
