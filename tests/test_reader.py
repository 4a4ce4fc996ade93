"""Every ordinary way of saving sound reads back as the sound that was saved."""

import io
import json
import os
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from streamsep.dsp.recordings import LazyRecording, chunks, delayed, stacked
from streamsep.errors import InputError
from streamsep.io.container import Pipe
from streamsep.io.inputs import InputSpec, open_input
from streamsep.io.reader import FileReader, PipeReader, RawFormat
from streamsep.io.spool import Spooled
from streamsep.options import Options
from tests import scenes

pytestmark = pytest.mark.filterwarnings("error")

RATE = 48_000
SOUND = soxr.resample(scenes.panned(2, 2.5).mixture, scenes.RATE, RATE)[:-123]


def read(recording):
    return np.concatenate(list(recording.blocks()))


def error_db(got, wanted):
    return 10 * np.log10(np.square(got - wanted).sum() / np.square(wanted).sum() + 1e-30)


def encode(path, codec, tracks=(SOUND,), *, rate=RATE, video=False, **options):
    with av.open(str(path), "w", options=options) as file:
        picture = file.add_stream("mpeg4", 2, width=32, height=32) if video else None
        streams = [file.add_stream(codec, rate, layout=["mono", "stereo"][sound.shape[1] - 1]) for sound in tracks]
        for stream in streams:
            stream.codec_context.bit_rate = 192_000
        for _ in range(5 if video else 0):
            file.mux(picture.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
        for stream, sound in zip(streams, tracks, strict=True):
            layout = stream.codec_context.layout.name
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(sound).reshape(1, -1), "flt", layout)
            frame.sample_rate, frame.pts = rate, 0
            file.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def save(path, kind):
    if kind == "M4A":
        return encode(path.with_suffix(".m4a"), "aac", movflags="faststart").rename(path)
    if kind == "video":
        return encode(path.with_suffix(".mp4"), "aac", video=True, movflags="faststart").rename(path)
    container, subtype = kind.split()
    soundfile.write(path, SOUND, RATE, subtype, format=container)
    return path


KINDS = {
    "WAV PCM_U8": -15,
    "WAV ULAW": -30,
    "WAV PCM_16": -60,
    "WAVEX PCM_24": -110,
    "WAV PCM_32": -120,
    "WAV FLOAT": -200,
    "WAV DOUBLE": -200,
    "RF64 PCM_24": -110,
    "W64 PCM_16": -60,
    "AIFF PCM_24": -110,
    "CAF PCM_16": -60,
    "FLAC PCM_24": -110,
    "OGG VORBIS": -15,
    "OGG OPUS": -12,
    "MP3 MPEG_LAYER_III": -15,
    "M4A": -20,
    "video": -20,
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_format_keeps_its_timing_and_length_under_a_misleading_name(tmp_path, kind):
    reader = FileReader(save(tmp_path / "misnamed.txt", kind))
    sound = read(reader)
    assert (reader.rate, sound.dtype, reader.warnings) == (RATE, np.float32, [])
    slack = RATE // 1000 if kind in ("M4A", "video") else 0  # MP4 states its length in milliseconds
    assert abs(len(sound) - len(SOUND)) <= slack
    assert error_db(sound[: len(SOUND)], SOUND[: len(sound)]) < KINDS[kind]
    assert np.array_equal(read(reader), sound)


@pytest.mark.parametrize("kind", KINDS)
def test_a_truncated_file_gives_what_it_holds_and_says_so(tmp_path, kind):
    path = save(tmp_path / "talk", kind)
    whole = read(FileReader(path))
    os.truncate(path, path.stat().st_size * 3 // 4 + 1)
    reader = FileReader(path)
    sound = read(reader)
    assert 0.3 * len(whole) < len(sound) < 0.85 * len(whole)
    assert error_db(sound[:-4096], whole[: len(sound) - 4096]) < -80
    assert len(reader.warnings) == 1 and "truncated" in reader.warnings[0]


@pytest.mark.parametrize(("kind", "marker", "size"), [("CAF PCM_16", b"data", 8), ("AU PCM_16", b".snd\0\0\0\x18", 4)])
def test_a_file_that_was_written_to_a_pipe_is_not_called_truncated(tmp_path, kind, marker, size):
    path = save(tmp_path / "talk", kind)
    before, _, after = path.read_bytes().partition(marker)
    path.write_bytes(data := before + marker + b"\xff" * size + after[size:])
    for sound, warnings in both_ways(path, data):
        assert len(sound) == len(SOUND) and not warnings


@pytest.mark.parametrize("kind", ["CAF PCM_16", "W64 PCM_16"])
def test_the_headers_that_sox_repeats_in_a_pipe_are_not_sound(tmp_path, kind):
    path = save(tmp_path / "talk", kind)
    whole, data = read(FileReader(path)), path.read_bytes()
    soundfile.write(path, SOUND[:0], RATE, "PCM_16", format=kind[:3])
    header = path.read_bytes()
    path.write_bytes(data := 2 * header + data[len(header) :] + header)
    for sound, warnings in both_ways(path, data):
        assert np.array_equal(sound, whole) and not warnings


@pytest.mark.parametrize("name", ["10:30.wav", "concat:a|b", "100%d.wav", "-x", "naïve 会話.wav", "bad\udcff.wav"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    path = save(tmp_path / "talk", "WAV FLOAT").rename(name)
    assert np.array_equal(read(FileReader(path)), SOUND)


def test_a_tag_need_not_be_utf_8(tmp_path):
    with soundfile.SoundFile(path := tmp_path / "talk.wav", "w", RATE, 2, "FLOAT") as file:
        file.title = "cafe"
        file.write(SOUND)
    path.write_bytes(data := path.read_bytes().replace(b"cafe", "café".encode("latin-1"), 1))
    assert np.array_equal(read(FileReader(path)), SOUND)
    assert np.array_equal(read(PipeReader(Pipe(io.BytesIO(data)), name="stdin")), SOUND)


def test_sound_after_a_damaged_stretch_keeps_its_time(tmp_path):
    path = save(tmp_path / "talk.flac", "FLAC PCM_24")
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 30_000] = bytes(30_000)
    path.write_bytes(data)
    reader = FileReader(path)
    sound = read(reader)
    assert len(sound) == len(SOUND) and error_db(sound[-RATE // 2 :], SOUND[-RATE // 2 :]) < -100
    assert "damaged" in reader.warnings[0]


class Trickle(io.BytesIO):
    """A pipe that brings a few bytes at a time."""

    def read1(self, size):
        return super().read1(61 if len(self.getbuffer()) - self.tell() < 5000 else size - 5000)


def both_ways(path, data):
    """What a file and a pipe of these bytes give, with their warnings."""
    path.write_bytes(data)
    return [(read(reader), reader.warnings) for reader in (FileReader(path), PipeReader(Pipe(Trickle(data)), name="-"))]


def with_sizes(data, size):
    """The bytes of a file, as if its header had last been written when it held `size` bytes of samples."""
    data = bytearray(data)
    name, skip, width, order = {
        b"RIFF": (b"data", 4, 4, "little"),
        b"RF64": (b"ds64", 16, 8, "little"),
        b"riff": (b"data", 16, 8, "little"),
        b"FORM": (b"SSND", 4, 4, "big"),
    }[bytes(data[:4])]
    for at in (data.index(name) + skip, {b"RF64": 20, b"riff": 16}.get(bytes(data[:4]), 4)):
        data[at : at + width] = (size % 256**width).to_bytes(width, order)
    return bytes(data)


TRAILERS = {
    "none": b"",
    "INFO": b"LIST\x10\0\0\0INFOISFT\4\0\0\0abc\0",
    "ID3v1": b"TAG" + b"A title".ljust(125, b"\0"),
    "ID3v2": b"ID3\3\0\0\0\0\x10\0TIT2\0\0\0\2\0\0\0x".ljust(2058, b"\0"),
    "iXML": b"iXML\x0c\0\0\0<BWFXML/>\n\n\n",
}


@pytest.mark.parametrize("trailer", TRAILERS)
@pytest.mark.parametrize("size", [0, 1200, 600_000, 0x7FFFF000, -1])
@pytest.mark.parametrize("kind", ["WAV FLOAT", "RF64 PCM_24", "W64 PCM_24", "AIFF PCM_24"])
def test_a_stale_header_hides_no_sound_and_a_tag_adds_none(tmp_path, kind, size, trailer):
    whole = read(FileReader(path := save(tmp_path / "talk", kind)))
    for sound, warnings in both_ways(path, with_sizes(path.read_bytes(), size) + TRAILERS[trailer]):
        assert np.array_equal(sound, whole) and not warnings


@pytest.mark.parametrize(
    "trailer", [*TRAILERS.values(), b"afsp\4\0\0\0abcd", b"JUNK\0\0\x20\0" + b"x" * (1 << 21)], ids=len
)
def test_what_is_appended_to_a_whole_file_is_not_sound(tmp_path, trailer):
    data = save(path := tmp_path / "talk", "WAV FLOAT").read_bytes() + trailer
    if trailer.startswith(b"JUNK"):
        data = data[:4] + (len(data) - 8).to_bytes(4, "little") + data[8:]
    for sound, warnings in both_ways(path, data):
        assert np.array_equal(sound, SOUND) and not warnings


def test_sound_that_spells_a_tag_s_name_is_still_sound(tmp_path):
    samples = bytearray((SOUND[:40_000] * 2**15).astype("<i2").tobytes())
    for at, name in enumerate([b"LIST", b"TAG", b"ID3", b"cue "], 1):
        samples[-1000 * at : -1000 * at + len(name)] = name
    soundfile.write(path := tmp_path / "talk.wav", wanted := np.frombuffer(samples, "<i2").reshape(-1, 2), RATE)
    for sound, _ in both_ways(path, with_sizes(path.read_bytes(), 0)):
        assert np.array_equal(sound * 2**15, wanted)


def test_a_wav_whose_size_wrapped_at_4_gib_is_as_long_as_its_file(tmp_path):
    path = save(tmp_path / "talk", "WAV FLOAT")
    os.truncate(path, path.stat().st_size + (1 << 32))
    assert FileReader(path).seconds == pytest.approx((len(SOUND) + (1 << 32) / 8) / RATE)


def test_tags_after_the_samples_are_not_sound_in_a_pipe(tmp_path):
    data = bytearray(save(tmp_path / "talk", "WAV FLOAT").read_bytes() + b"LIST\x10\0\0\0INFOISFT\4\0\0\0abc\0")
    data[4:8] = (len(data) - 8).to_bytes(4, "little")
    assert np.array_equal(read(PipeReader(Pipe(io.BytesIO(data)), name="stdin")), SOUND)


@pytest.mark.parametrize(("level", "warns"), [(0.0, False), (0.99, True)])
def test_heavy_compression_is_named(tmp_path, level, warns):
    soundfile.write(path := tmp_path / "talk.mp3", SOUND, RATE, compression_level=level, bitrate_mode="CONSTANT")
    read(reader := FileReader(path))
    assert ["kbit/s" in warning for warning in reader.warnings] == [True] * warns


def test_joined_mp3_files_may_change_their_rate(tmp_path):
    parts = [encode(tmp_path / f"{rate}.mp3", "libmp3lame", rate=rate).read_bytes() for rate in (48_000, 32_000)]
    (joined := tmp_path / "joined.mp3").write_bytes(b"".join(parts))
    reader = FileReader(joined)
    assert len(read(reader)) / reader.rate == pytest.approx(len(SOUND) / 48_000 + len(SOUND) / 32_000, abs=0.2)


@pytest.mark.parametrize(("encoding", "dtype", "scale"), [("s16le", "<i2", 2**15), ("f32be", ">f4", 1)])
def test_raw_samples(encoding, dtype, scale):
    three = np.c_[SOUND, -SOUND[:, 0]]
    pipe = Pipe(io.BytesIO((three * scale).astype(dtype).tobytes()))
    reader = PipeReader(pipe, name="stdin", raw=RawFormat(encoding, 22_050, 3))
    assert reader.rate == 22_050 and error_db(read(reader), three) < -60 and not reader.warnings


def microphones(path, **choice):
    with open_input(InputSpec((str(path),), **choice), Options(), path.parent, lambda _: None) as opened:
        return read(opened.recording), opened.details["channels"]


def film(path, tracks, picture_seconds=5.0):
    """A video whose picture starts at 0. Each track is a list of (seconds, samples) packets."""
    with av.open(str(path), "w") as file:
        picture = file.add_stream("mpeg4", 2, width=32, height=32)
        layouts = [["mono", "stereo"][track[0][1].shape[1] - 1] for track in tracks]
        streams = [file.add_stream("pcm_f32le", RATE, layout=layout) for layout in layouts]
        for _ in range(round(2 * picture_seconds)):
            file.mux(picture.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
        for stream, track in zip(streams, tracks, strict=True):
            for seconds, samples in track:
                packet = av.Packet(samples.astype("<f4").tobytes())
                packet.stream, packet.time_base, packet.duration = stream, Fraction(1, RATE), len(samples)
                packet.pts = packet.dts = round(seconds * RATE)
                file.mux(packet)
    return path


def packets(sound, start=0.0, samples=1000):
    return [(start + at / RATE, sound[at : at + samples]) for at in range(0, len(sound), samples)]


@pytest.mark.parametrize("suffix", ["mov", "mkv", "nut"])
@pytest.mark.parametrize("start", [0, 0.04, 1.5])
def test_sound_keeps_its_time_against_a_longer_picture(tmp_path, suffix, start):
    reader = FileReader(film(tmp_path / f"film.{suffix}", [packets(SOUND, start)]))
    sound, lead = read(reader), round(start * RATE)
    assert len(sound) >= lead + len(SOUND) - RATE // 1000 and not sound[:lead].any() and not reader.warnings
    assert np.array_equal(sound[lead:], SOUND[: len(sound) - lead])


def test_a_matroska_file_that_was_cut_is_still_called_truncated(tmp_path):
    path = film(tmp_path / "film.mkv", [packets(np.tile(SOUND, (2, 1)))])
    os.truncate(path, path.stat().st_size // 2)
    read(reader := FileReader(path))
    assert "truncated" in reader.warnings[0]


@pytest.mark.parametrize("samples", [240, 1000])
def test_each_lost_packet_leaves_silence(tmp_path, samples):
    kept = [packet for index, packet in enumerate(packets(SOUND, samples=samples)) if index % 9 != 5]
    path = film(tmp_path / "film.mkv", [kept])
    for sound, warnings in both_ways(path, path.read_bytes()):
        assert abs(len(sound) - len(SOUND)) <= RATE / 1000 and "damaged" in warnings[0]
        assert np.array_equal(sound[sound.any(axis=1)], np.concatenate([part for _, part in kept]))


@pytest.mark.parametrize("seed", range(5))
def test_timestamps_that_jitter_and_drift_leave_no_gaps(tmp_path, seed):
    rng = np.random.default_rng(seed)
    stamped = [(1.002 * time + (time > 0) * rng.uniform(0, 0.02), part) for time, part in packets(SOUND)]
    reader = FileReader(film(tmp_path / "film.mkv", [stamped]))
    assert np.array_equal(read(reader), SOUND) and not reader.warnings


@pytest.mark.parametrize(
    "playlist", ["#EXTM3U\n#EXT-X-TARGETDURATION:10\n#EXTINF:10,\n", "ffconcat version 1.0\nfile "]
)
def test_a_playlist_is_refused(tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "part.ts", "aac")
    (path := tmp_path / "list.m3u8").write_text(playlist + "part.ts\n")
    with pytest.raises(InputError, match="is a playlist"):
        FileReader(path)


@pytest.mark.parametrize(("scale", "value"), [(1, 1e30), (1, -300), (2**15, 1e9)])
def test_a_wild_sample_is_silenced_and_named(tmp_path, scale, value):
    spiked, wanted = scale * SOUND, scale * SOUND
    spiked[2 * RATE, 1], wanted[2 * RATE, 1] = value, 0
    soundfile.write(path := tmp_path / "talk.wav", spiked, RATE, "FLOAT")
    for sound, (warning,) in both_ways(path, path.read_bytes()):
        assert np.array_equal(sound, wanted) and "a wild sample at 2.00 s" in warning


def test_ctrl_c_is_not_lost_inside_ffmpeg(tmp_path):
    class Interrupted(io.BytesIO):
        def read1(self, size):
            if self.tell() > 600_000:
                raise KeyboardInterrupt
            return super().read1(1000)

    with pytest.raises(KeyboardInterrupt):
        read(PipeReader(Pipe(Interrupted(save(tmp_path / "talk", "WAV FLOAT").read_bytes())), name="stdin"))


def test_a_camera_with_a_track_for_each_microphone(tmp_path):
    path = encode(tmp_path / "camera.mov", "pcm_s24le", [SOUND[:, :1], SOUND[:, 1:]], video=True)
    assert error_db(microphones(path)[0], SOUND) < -100


def test_mono_tracks_keep_their_own_starts(tmp_path):
    path = film(tmp_path / "film.mkv", [packets(SOUND[:, :1]), packets(SOUND[RATE:, 1:], 1.0)])
    assert np.array_equal(microphones(path)[0], SOUND * (np.arange(len(SOUND))[:, None] >= [0, RATE]))


@pytest.mark.parametrize(
    ("first", "choice", "used", "told"),
    [
        ("silent", [], 2, False),
        ("mono mix", [], 2, True),
        ("swapped", [], 1, True),
        ("swapped", ["--track", 2], 2, False),
    ],
)
@pytest.mark.parametrize("command", ["separate", "inspect"])
def test_the_sound_track_with_the_microphones_is_used(cli, command, first, choice, used, told):
    other = {"silent": 0 * SOUND, "mono mix": SOUND[:, [0, 0]], "swapped": SOUND[:, ::-1]}[first]
    film("film.mov", [packets(other), packets(SOUND)])
    report = json.loads(cli(command, "film.mov", "--method", "geometric", "--json", *choice).out)
    assert report["sound_tracks"] == [used] and len(report["sources"]) == 2
    assert [f"Sound track {used} of film.mov was used" in warning for warning in report["warnings"]] == [True] * told


def test_unused_and_copied_channels_are_passed_over(tmp_path):
    hiss = np.random.default_rng(0).normal(0, 1e-5, len(SOUND))
    columns = [hiss, SOUND[:, 0], 0.5 * SOUND[:, 0], np.full(len(SOUND), 0.2), SOUND[:, 1], *np.zeros((7, len(SOUND)))]
    soundfile.write(path := tmp_path / "desk.wav", np.stack(columns, axis=1), RATE, "FLOAT")
    sound, channels = microphones(path)
    assert channels == [2, 5] and np.array_equal(sound, SOUND)
    assert np.array_equal(microphones(path, channels=(4, 1))[0], SOUND[:, ::-1])


def test_nine_microphones_need_a_choice(tmp_path):
    soundfile.write(
        path := tmp_path / "desk.wav", np.transpose([np.roll(SOUND[:, 0], 999 * k) for k in range(9)]), RATE
    )
    with pytest.raises(InputError, match=r"limit is 8. .* channels 1 \(-\d+ dB\), 2 .*, 9 .* --channels 1,2"):
        microphones(path)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(*[st.integers(1, 150_000)] * 2, st.integers(0, 70_000), *[st.integers(500, 100_000)] * 2)
def test_views_lose_no_sample_at_any_block_size(left, right, delay, block, chunk):
    def ramp(length):
        samples = np.arange(1, length + 1, dtype=np.float32)[:, None]
        return LazyRecording(
            RATE, 1, None, lambda: (samples[start : start + block] for start in range(0, length, block))
        )

    wanted = np.zeros((max(left, delay + right), 2), np.float32)
    wanted[:left, 0], wanted[delay : delay + right, 1] = np.arange(1, left + 1), np.arange(1, right + 1)
    spooled = Spooled(stacked([ramp(left), delayed(ramp(right), delay)]), None)
    next(spooled.blocks())  # a pass that is given up must not count as the whole
    for _ in range(2):
        pieces = list(chunks(spooled, chunk))
        assert np.array_equal(np.concatenate(pieces), wanted) and all(len(piece) == chunk for piece in pieces[:-1])
    spooled.close()
