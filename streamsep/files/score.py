"""Scoring what is on disk: which files or channels are the tracks, and which the references."""

from pathlib import Path

from streamsep.dsp.recordings import picked
from streamsep.errors import InputError
from streamsep.evaluate.score import Score, score_tracks
from streamsep.files.batch import find_recordings, natural_order
from streamsep.io.reader import FileReader
from streamsep.io.report import read_report, track_files
from streamsep.progress import Progress
from streamsep.results import Recording
from streamsep.tuning import scoring as tuning

MAX_FILES = 16


def score_files(
    tracks_path: Path, references_path: Path, progress: Progress
) -> tuple[list[Score], list[str], list[str]]:
    """A score for each reference, the names of any tracks left over, and warnings."""
    files: list[FileReader] = []
    tracks, references = _sounds(tracks_path, files), _sounds(references_path, files)
    if len({reference.channels for reference in references.values()}) > 1:
        raise InputError(f"The references in {references_path} must all have the same number of channels.")
    scores = score_tracks(tracks, references, progress)

    warnings = []
    seconds = {file.path: file.seconds or 0.0 for file in files}  # exact, now that they have been read
    shortest, longest = min(seconds, key=seconds.__getitem__), max(seconds, key=seconds.__getitem__)
    if seconds[longest] - seconds[shortest] > tuning.SAME_LENGTH_SECONDS:
        warnings.append(
            f"The lengths differ: {shortest} lasts {seconds[shortest]:.3f} s, and {longest} {seconds[longest]:.3f} s. "
            "All are taken to start together, and what is missing at an end counts as silence."
        )
    if missing := [score.reference for score in scores if score.track is None]:
        warnings.append(f"No track is left for {', '.join(missing)}, which the mean leaves out.")
    if spare := [name for name in tracks if name not in {score.track for score in scores}]:
        warnings.append(f"No reference is left for {', '.join(spare)}.")
    return scores, spare, warnings


def _sounds(path: Path, opened: list[FileReader]) -> dict[str, Recording]:
    """A result's tracks, each file of any other folder, or each channel of one file. `opened` gains the files."""
    if not path.is_dir():
        opened.append(file := FileReader(path))
        names = [f"{path.name}:{number + 1}" for number in range(file.channels)] if file.channels > 1 else [path.name]
        sounds = {name: picked(file, [channel]) for channel, name in enumerate(names)}
    else:
        if report := read_report(path):
            names = track_files(report)
        else:
            names = [str(Path(name).relative_to(path)) for name in sorted(find_recordings([path]), key=natural_order)]
        opened += (files := [FileReader(path / name) for name in names])
        sounds = dict(zip(names, files, strict=True))
    if not 1 <= len(sounds) <= MAX_FILES:
        raise InputError(f"{path} holds {len(sounds)} tracks, and scoring takes 1 to {MAX_FILES}.")
    return sounds
