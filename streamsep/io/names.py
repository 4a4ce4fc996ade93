"""The talkers' names in a report, and the files that are called after them. A name is text, and never a path."""

import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from pathvalidate import sanitize_filename

from streamsep.errors import InputError
from streamsep.io.report import Report
from streamsep.results import talker_name

REST_STEM, INPUT_NAME = "rest", "input.wav"  # only a live run keeps its input
_MOST_STEM_BYTES = 200
_SPARE = "There are more names than {what}, so these were not used: "


def check_names(names: Sequence[str]) -> None:
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise InputError(f"The names must be a list of texts, such as ['host', 'guest'], not {names!r}.")
    for name in names:
        if any(unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") for char in name):
            raise InputError(f"A name is one line of text, and {name!r} is not.")


def folded(name: object) -> str:
    """Most Mac and Windows disks ignore case, and how an accent is encoded."""
    return unicodedata.normalize("NFC", str(name)).casefold()


def file_names(wanted: Iterable[tuple[str, str]]) -> list[str]:
    """A name that any disk takes, and that no other has, for each stem and suffix."""
    taken, files = {REST_STEM, Path(INPUT_NAME).stem}, []
    for stem, suffix in wanted:
        safe = str(sanitize_filename(stem, "_", max_len=_MOST_STEM_BYTES, fs_encoding="utf-8")).lstrip(".") or "_"
        free = next(each for n in range(1, 999) if folded(each := safe if n == 1 else f"{safe}-{n}") not in taken)
        taken.add(folded(free))
        files.append(free + suffix)
    return files


def rename_tracks(folder: Path, old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    """In a folder that is streamsep's alone, and where they may swap names. Returns each new name by the old."""
    moved = {before: after for before, after in zip(old, new, strict=True) if before != after}
    aside = {before: (folder / before).rename(folder / f".{before}.moving") for before in moved}
    for before, file in aside.items():
        file.rename(folder / moved[before])
    return moved


def name_of(report: Report, talker: int) -> str:
    return str(report["sources"][talker].get("name") or talker_name((), talker))


def named(report: Report, names: Sequence[str]) -> Report:
    """The report with these names, and with the files that go with them. Any further talkers have their numbers."""
    sources = [
        source | {"name": talker_name(names, k, source.get("number"))} for k, source in enumerate(report["sources"])
    ]
    if "microphone_files" in report:
        report, count, what = *_by_microphone(report, sources, names), "microphones"
    else:
        with_file = [source for source in sources if source["file"]]
        files = file_names((source["name"], Path(source["file"]).suffix) for source in with_file)
        for source, file in zip(with_file, files, strict=True):
            source["file"] = file
        count, what = len(sources), "talkers"
    warnings = [warning for warning in report["warnings"] if not warning.startswith(_SPARE.partition("{")[0])]
    if spare := ", ".join(filter(None, names[count:])):
        warnings.append(f"{_SPARE.format(what=what)}{spare}.")
    return report | {"sources": sources, "warnings": warnings}


def _by_microphone(report: Report, sources: list[Report], names: Sequence[str]) -> tuple[Report, int]:
    """The names are those of the microphones' files, and of whoever speaks most into each."""
    entries = [dict(entry) for entry in report["microphone_files"]]
    used = {entry["microphone"]: entry for entry in entries if entry["microphone"]}
    given = {number: name for number, name in enumerate(names, 1) if name}
    stems = [given.get(entry["microphone"], entry["name"]) for entry in entries]
    files = file_names((stem, Path(entry["file"]).suffix) for stem, entry in zip(stems, entries, strict=True))
    for entry, file in zip(entries, files, strict=True):
        entry["file"] = file
    for talker, source in enumerate(sources):
        source |= {"name": talker_name((), talker, source["number"]), "file": used[source["microphone"]]["file"]}
    for number, entry in used.items():
        if own := [source for source in sources if source["microphone"] == number]:
            most = max(own, key=lambda source: sum(end - start for start, end in source["active"]))
            most["name"] = given.get(number, entry["name"])
    return report | {"microphone_files": entries}, len(used)
