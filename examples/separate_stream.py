"""Separate sound block by block, as it would arrive: `python examples/separate_stream.py audio/demo.flac`."""

import sys

import numpy as np
import soundfile

import streamsep

with soundfile.SoundFile(sys.argv[1]) as file:
    rate = file.samplerate
    separator = streamsep.StreamSeparator(rate)
    outputs, talkers = [], 0
    for block in file.blocks(rate // 50):  # any length will do
        tracks = separator.process(block)  # (samples, talkers so far), `latency` samples late
        if tracks.shape[1] > talkers:
            talkers = tracks.shape[1]
            print(f"{file.tell() / rate:.1f} s: talker {talkers} appears")
        outputs.append(tracks)
    outputs.append(separator.flush())

# Columns are only ever added, so a talker who came late has silence before.
talkers = outputs[-1].shape[1]
tracks = np.concatenate([np.pad(output, ((0, 0), (0, talkers - output.shape[1]))) for output in outputs])
for number, track in enumerate(tracks[separator.latency :].T, 1):
    soundfile.write(f"talker-{number}.wav", track, rate, "FLOAT")
