"""Separate a recording that fits in memory: `python examples/separate_array.py audio/demo.flac`."""

import sys

import soundfile

import streamsep

audio, rate = soundfile.read(sys.argv[1])  # (samples, 2)
result = streamsep.separate(audio, rate)

for number, (track, source) in enumerate(zip(result.tracks.T, result.sources, strict=True), 1):
    soundfile.write(f"talker-{number}.wav", track, rate, "FLOAT")
    spoken = sum(end - start for start, end in source.active)
    print(f"talker-{number}.wav: pan {source.pan_degrees:.0f} deg, delay {source.delay_ms:+.2f} ms, {spoken:.1f} s")
for warning in result.warnings:
    print(warning, file=sys.stderr)
