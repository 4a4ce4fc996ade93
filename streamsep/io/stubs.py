"""When a stream has ended, each track that proved to be nobody of its own is added to the one that it belongs to."""

from contextlib import closing
from pathlib import Path

from streamsep.dsp.recordings import stacked
from streamsep.io.metadata import read_chunks
from streamsep.io.names import REST_STEM
from streamsep.io.reader import FileReader
from streamsep.io.report import Report
from streamsep.io.tracks import AudioFile, Encoding


def without_stubs(folder: Path, report: Report, encoding: Encoding | None = None) -> tuple[Report, list[str]]:
    """Carry out the report's `merged`, in any files that it names. Also returns the names of those that clip."""
    sources, clipped = {source["number"]: dict(source) for source in report["sources"]}, []
    for merger in report.get("merged", ()):
        if (stub := sources.pop(merger["number"], None)) is None:
            continue
        if heir := sources.get(merger["into"]):
            heir["active"] = _united(heir["active"] + stub["active"])
        if stub["file"]:
            target = folder / (heir["file"] if heir else REST_STEM + Path(stub["file"]).suffix)
            clipped += [target.name] * _add(folder / stub["file"], target, stub["microphone"] - 1, encoding)
    return report | {"sources": list(sources.values())}, clipped


def _add(stub: Path, target: Path, channel: int, encoding: Encoding | None) -> bool:
    old, extra = FileReader(target), FileReader(stub)
    columns = slice(None) if old.channels == extra.channels else slice(channel, channel + 1)
    draft = target.with_name(f".{target.name}")
    try:
        with closing(AudioFile(draft, old.rate, old.channels, encoding, chunks=read_chunks(target))) as file:
            for block in stacked([old, extra]).blocks():
                sound = block[:, : old.channels]
                sound[:, columns] += block[:, old.channels :]
                file.write(sound)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    stub.unlink()
    return file.clipped


def _united(turns: list[list[float]]) -> list[list[float]]:
    united: list[list[float]] = []
    for start, end in sorted(turns):
        if united and start <= united[-1][1]:
            united[-1][1] = max(end, united[-1][1])
        else:
            united.append([start, end])
    return united
