"""Many recordings: which files a folder holds, and where each result goes."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from streamsep.errors import InputError, StreamsepError
from streamsep.files.folder import result_files
from streamsep.files.numbering import live_report
from streamsep.io.inputs import STDIN
from streamsep.io.names import INPUT_NAME, REST_STEM, folded
from streamsep.io.reader import FileReader
from streamsep.io.report import REPORT_NAME

# A file named like these is reported if it cannot be read. Any other is taken if it can, and else passed over.
_SOUND_SUFFIXES = {".wav", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".caf", ".mp3", ".ogg", ".opus", ".m4a", ".aac"}
_SOUND_SUFFIXES |= {".mp4", ".mov", ".mkv", ".webm"}
_RAW_SUFFIXES = {".raw", ".pcm"}
_TRACK_NAME = re.compile(rf"(source-\d+|{REST_STEM})\.(wav|flac)")


def find_recordings(named: Iterable[str | os.PathLike[str]], *, raw: bool = False) -> dict[str, Path]:
    """Find the recordings among files and folders, and give each a name of its own for its result.

    Parameters
    ----------
    named : list of paths
        A file is taken as it is. A folder is searched with its subfolders, linked ones too. Hidden files, pipes,
        files without sound and the tracks of earlier results are passed over.
    raw : bool
        Look for bare samples (.raw and .pcm) instead.

    Returns
    -------
    dict
        From each recording's path to its result's folder, relative to wherever the results go. That is the file's
        name without its suffix, under the subfolders in which it was found. Where two would collide, it takes in
        the folders that tell them apart, or else the suffix.

    Examples
    --------
    >>> [place.as_posix() for place in find_recordings(["may/talk.wav", "june/talk.wav", "june/vote.mp3"]).values()]
    ['may/talk', 'june/talk', 'vote']
    """
    found: dict[str, tuple[str, Path]] = {}
    paths = [named] if isinstance(named, str | os.PathLike) else named
    for name in [os.fspath(path) for path in paths]:
        if name != STDIN and os.path.isdir(name):
            files = [(str(path), path.relative_to(name)) for path in _sound_files(Path(name), raw)]
            if not files:
                raise InputError(f"There is no audio file in {name}, or in any folder under it.")
        else:
            files = [(name, Path("stdin" if name == STDIN else Path(name).name or "input"))]
        for path, place in files:
            whole, stem = Path(os.path.abspath(path)), _stem_and_suffix(place.name)[0]
            if str(place) == INPUT_NAME and (whole.parent.name.startswith("live-") or live_report(whole)):
                stem = f"{whole.parent.name}-{stem}"  # every live run has a file of that name
            found.setdefault(str(whole), (path, place.with_name(stem)))
    places = _distinct({whole: place for whole, (_, place) in found.items()})
    return {found[whole][0]: place for whole, place in places.items()}


def find_takes(folders: Sequence[str], *, raw: bool = False) -> dict[str, tuple[list[str], Path]]:
    """For folders whose files are the microphones of one recording: each one's files, and its result's folder.

    A folder with no sound of its own stands for those under it.
    """
    found: dict[str, tuple[str, list[str], Path]] = {}
    for name in folders:
        top, within = Path(name), dict[Path, list[str]]()
        for path in sorted(_sound_files(top, raw), key=natural_order):
            within.setdefault(path.parent, []).append(str(path))
        if not within:
            raise InputError(f"There is no audio file in {name}, or in any folder under it.")
        for folder in [top] if top in within else within:
            place = Path(Path(os.path.abspath(top)).name or "input") if folder == top else folder.relative_to(top)
            found.setdefault(os.path.abspath(folder), (str(folder), within[folder], place))
    places = _distinct({whole: place for whole, (*_, place) in found.items()})
    return {found[whole][0]: (found[whole][1], place) for whole, place in places.items()}


def natural_order(name: object) -> str:
    """A key by which 2 comes before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(9), str(name))


def _distinct(places: dict[str, Path]) -> dict[str, Path]:
    """The results' folders, by their inputs' whole paths, changed so that no two collide."""
    for group in _collisions(places):
        shared = os.path.commonpath([os.path.dirname(whole) for whole in group])
        for whole in group:
            if os.path.dirname(whole) != shared:
                places[whole] = Path(whole).relative_to(shared).with_name(places[whole].name)
    for group in _collisions(places):
        for whole in group:
            suffix = _stem_and_suffix(Path(whole).name)[1]
            places[whole] = places[whole].with_name(places[whole].name + suffix.replace(".", "-"))
    while groups := _collisions(places):
        for number, whole in enumerate(sorted(groups[0])[1:], 2):
            places[whole] = places[whole].with_name(f"{places[whole].name}-{number}")
    return places


def _sound_files(top: Path, raw: bool) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        logging.getLogger(__name__).warning(
            "Warning: The folder %r was passed over: %s.", error.filename, error.strerror
        )

    # A link may lead back up, or to a folder that is met under its own name too.
    home = top.resolve()
    entered = set(home.parents)
    for parent, folders, files in os.walk(top, onerror=unreadable, followlinks=True):
        folder = Path(parent)
        real = folder.resolve()
        is_alias = real.is_relative_to(home) and real != home / folder.relative_to(top)
        if real in entered or (is_alias and not any(part[0] == "." for part in real.relative_to(home).parts)):
            folders.clear()
            continue
        entered.add(real)
        folders[:] = sorted(name for name in folders if name[0] != ".")
        for name in sorted(set(files) - _tracks_among(files, folder)):
            path = folder / name
            if name[0] == "." or (path.exists() and not path.is_file()):  # opening a pipe would wait for ever
                continue
            suffix = path.suffix.lower()
            if suffix in _RAW_SUFFIXES if raw else suffix in _SOUND_SUFFIXES or _has_sound(path):
                yield path


def _tracks_among(files: list[str], folder: Path) -> set[str]:
    """What an earlier run wrote in `folder`. Names must tell if its report is damaged, or a live run was killed."""
    with suppress(StreamsepError):
        if written := result_files(folder):
            return {file.name for file in written}
    tracks = set(filter(_TRACK_NAME.fullmatch, files))
    has_rest = any(name.startswith(REST_STEM) for name in tracks)
    return tracks if has_rest and {REPORT_NAME, INPUT_NAME} & set(files) else set()


def _has_sound(path: Path) -> bool:
    try:
        return FileReader(path).channels > 0
    except InputError:
        return False


def _stem_and_suffix(name: str) -> tuple[str, str]:
    """Not pathlib's, whose rule changed in Python 3.14: a result's name must not depend on the Python."""
    stem, dot, suffix = name.rpartition(".")
    stem, suffix = (stem, dot + suffix) if stem and suffix else (name, "")
    return stem if stem.strip(".") else "input", suffix


def _collisions(places: dict[str, Path]) -> list[list[str]]:
    keys = {whole: folded(place) for whole, place in places.items()}
    repeated = [key for key, count in Counter(keys.values()).items() if count > 1]
    return [[whole for whole in keys if keys[whole] == key] for key in repeated]
