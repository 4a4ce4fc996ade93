"""A broadcast WAV's metadata (EBU Tech 3285, and iXML), which is copied chunk by chunk so that none of it is lost."""

import os
import struct
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

Chunks = list[tuple[bytes, bytes]]  # each one's name and content

_HEADER = struct.Struct("<4sI")
# The other chunks describe the samples' format or their waveform, or belong to one editor's session.
_COPIED = {b"bext", b"iXML", b"cue ", b"LIST", b"smpl", b"plst", b"cart", b"_PMX", b"id3 ", b"ID3 "}
_MOST_CHUNK_BYTES = 1 << 24
_BEXT_BYTES, _TIME_REFERENCE = 602, slice(338, 346)
_DS64_RIFF_SIZE, _DS64_DATA_SIZE = 20, 28


def read_chunks(path: Path) -> Chunks:
    """Nothing, unless it is a WAV file."""
    chunks = []
    with suppress(OSError), path.open("rb") as file:
        head = file.read(_DS64_DATA_SIZE + 8)
        file.seek(12)
        while head[8:12] == b"WAVE" and len(header := file.read(_HEADER.size)) == _HEADER.size:
            name, size = _HEADER.unpack(header)
            if name == b"data" and head[12:16] == b"ds64":
                size = int.from_bytes(head[_DS64_DATA_SIZE:], "little")
            end = file.tell() + size + size % 2
            if not name.isascii() or not name.decode().isprintable():  # past a stale header's end come samples
                break
            if name in _COPIED and size < _MOST_CHUNK_BYTES and len(content := file.read(size)) == size:
                chunks.append((name, content))
            file.seek(min(end, 1 << 62))
    return chunks


def append_chunks(path: Path, chunks: Chunks) -> None:
    """Add them to a finished WAV or RF64 file."""
    with path.open("r+b") as file:
        is_rf64 = file.read(4) == b"RF64"
        file.write(bytes(file.seek(0, os.SEEK_END) % 2))
        for name, content in chunks:
            file.write(_HEADER.pack(name, len(content)) + content + bytes(len(content) % 2))
        size, width = file.tell() - 8, 8 if is_rf64 else 4
        file.seek(_DS64_RIFF_SIZE if is_rf64 else 4)
        file.write(min(size, 256**width - 1).to_bytes(width, "little"))


def timecode_chunks(seconds: float | None, rate: int, like: Chunks) -> Chunks:
    """A bext chunk that starts so many seconds after midnight, with the description of any among `like`."""
    if seconds is None:
        return []
    bext = bytearray(dict(like).get(b"bext", b"").ljust(_BEXT_BYTES, b"\0"))
    bext[_TIME_REFERENCE] = round(seconds * rate).to_bytes(8, "little")
    return [(b"bext", bytes(bext))]


def track_name(chunks: Chunks, channel: int) -> str | None:
    """What the recorder calls a channel, counted from 0."""
    _, tracks = _track_list(chunks)
    return (tracks[channel].findtext("NAME") or "").strip() or None if channel in tracks else None


def for_one_channel(chunks: Chunks, channel: int) -> Chunks:
    """The chunks of a poly WAV, for a mono file of one of its channels."""
    root, tracks = _track_list(chunks)
    if root is None or (listed := root.find("TRACK_LIST")) is None:
        return chunks
    listed.clear()
    ElementTree.SubElement(listed, "TRACK_COUNT").text = str(int(channel in tracks))
    if channel in tracks:
        listed.append(tracks[channel])
        for index in tracks[channel].iter("INTERLEAVE_INDEX"):
            index.text = "1"
    ixml = ElementTree.tostring(root, "UTF-8", xml_declaration=True)
    return [(name, ixml if name == b"iXML" else content) for name, content in chunks]


def _track_list(chunks: Chunks) -> tuple[ElementTree.Element | None, dict[int, ElementTree.Element]]:
    with suppress(ElementTree.ParseError, ValueError, LookupError):
        root = ElementTree.fromstring(dict(chunks)[b"iXML"].strip(b"\0 \r\n"))
        tracks = enumerate(root.iterfind("TRACK_LIST/TRACK"), 1)
        return root, {int(track.findtext("INTERLEAVE_INDEX") or number) - 1: track for number, track in tracks}
    return None, {}
