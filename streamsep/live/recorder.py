"""A live recording's folder: the input, the tracks and the report."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import Self

from streamsep.errors import StreamsepError
from streamsep.io.capture import Chunk
from streamsep.io.labels import write_labels
from streamsep.io.names import INPUT_NAME, named, rename_tracks
from streamsep.io.report import Report, name_files, track_files, write_report
from streamsep.io.tracks import AudioFile, TrackWriter
from streamsep.results import Piece


class Recorder:
    """Makes a new folder under `parent`, named for the time. If no sound ever comes, it is removed again."""

    def __init__(self, parent: Path, rate: int) -> None:
        self._made = [folder for folder in (parent, *parent.parents) if not os.path.exists(folder)]
        self.folder = _new_folder(parent)
        self._made.insert(0, self.folder)
        self._rate = rate
        self._input: AudioFile | None = None
        self._open_files = ExitStack()
        self._tracks = self._open_files.enter_context(TrackWriter(self.folder, rate))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open_files.close()
        with suppress(OSError):  # only an empty folder can be removed
            for folder in self._made:
                folder.rmdir()

    def write_input(self, chunk: Chunk) -> None:
        if self._input is None:
            self._input = AudioFile(self.folder / INPUT_NAME, self._rate, chunk.samples.shape[1])
            self._open_files.callback(self._input.close)
        if chunk.lost:
            self._input.write_silence(len(chunk.samples))
        else:
            self._input.write(chunk.samples)

    def write(self, piece: Piece) -> None:
        self._tracks.write(piece)

    def finish(self, report: Report, names: Sequence[str] = ()) -> Report:
        """Close the files, give them their names and write the report."""
        self._open_files.close()
        report = name_files(report, self._tracks.files)
        try:
            write_report(self.folder, report)  # already now, as what follows may take seconds
            if "merged" in report:
                from streamsep.io.stubs import without_stubs

                report, _ = without_stubs(self.folder, report)
            final = named(report, names)
            rename_tracks(self.folder, track_files(report), track_files(final))
            write_report(self.folder, final)
            write_labels(self.folder, final, self.folder.name)
        except OSError as error:
            raise StreamsepError(f"Cannot write the report in {self.folder}: {error.strerror}.") from error
        return final


def _new_folder(parent: Path) -> Path:
    name = time.strftime("live-%Y-%m-%d-%H%M%S")
    try:
        parent.mkdir(parents=True, exist_ok=True)
        for attempt in count(1):
            folder = parent / (name if attempt == 1 else f"{name}-{attempt}")
            with suppress(FileExistsError):
                folder.mkdir()
                break
    except OSError as error:
        raise StreamsepError(f"Cannot make a folder in {parent}: {error.strerror}. Choose another with -o.") from error
    return folder
