"""Random rigs: how some channels come to hear some places, and what is done to them after."""

import io

import numpy as np
import scipy.fft
import soundfile
import soxr
from scipy.ndimage import uniform_filter1d

from streamsep.evaluate.shoebox import Shoebox, on_circle
from training.rooms import RATE, log_uniform, ripple

# Up to here reflections are traced, so that they change with a head's position as real ones do.
TRACED_ORDER = 6


def spaced_out(rng: np.random.Generator, count: int, span: float, apart: float) -> np.ndarray:
    """Values from 0 to `span`, at least `apart` if that fits, in random order."""
    apart = min(apart, span / max(count, 1))
    return rng.permutation(np.sort(rng.uniform(0, span - apart * (count - 1), count)) + apart * np.arange(count))


def random_rig(rng: np.random.Generator, channels: int, places: int, close: bool) -> tuple[Shoebox, np.ndarray]:
    """A room with microphones, which may be `close` to their talkers, and the positions (places, 3) of mouths in it."""
    size = rng.uniform([4.6, 4.6, 2.4], [7.5, 6.5, 3.3])
    rt60 = rng.uniform(0.16, 0.6) if rng.random() < 0.9 else rng.uniform(0.6, 1.0)
    middle, turn = np.r_[size[:2] / 2 + rng.uniform(-0.3, 0.3, 2), rng.uniform(0.8, 1.4)], rng.uniform(0, 360)
    if channels > 2:
        microphones, aims, mouths = (_round_table if close else _array)(rng, channels, places, turn)
        order = rng.permutation(channels)
        return Shoebox(size, rt60, middle + microphones[order], aims[order] if aims.any() else None), middle + mouths
    ends, pattern, shadow_hz = turn + np.array([180.0, 0.0]), 0.0, 0.0
    if rng.random() < 0.6:  # all on one side of the pair
        degrees = turn + 10 + spaced_out(rng, places, 160, rng.uniform(25, 40))
    else:
        degrees = turn + rng.uniform(0, 360) + spaced_out(rng, places, 320, 40)
    if rng.random() < 0.08:  # anywhere, even one behind another
        degrees = rng.uniform(0, 360, places)
    if facing := places > 1 and rng.random() < 0.16:  # across a table, with one delay
        degrees = turn + np.r_[(bearing := rng.uniform(60, 120)), -bearing, 180 * np.arange(places - 2)][:places]
        degrees[4:] += 30
    metres = log_uniform(rng, 0.6, 1.5) * rng.uniform(0.7, 1.3, places)
    heights, aimed = rng.uniform(0, 0.4, places), ends
    if close:
        half, pattern = rng.uniform(0.2, 0.8, 2), rng.choice([0, 0.5, 0.5, 0.63])
        ends = aimed = turn + np.array([rng.choice([180, rng.uniform(60, 180)]), 0])
        degrees = np.r_[ends + rng.normal(0, 4, 2), turn + 215 + spaced_out(rng, max(places - 2, 0), 110, 40)][:places]
        metres[:2], heights[:2] = (half + rng.uniform(0.04, 0.3, 2))[:places], rng.uniform(0, 0.2)
    elif (kind := rng.random() * (0.6 if facing else 1)) < 0.45:  # a phone, a laptop or spaced omnis
        half = log_uniform(rng, 0.015, 0.12) if rng.random() < 0.85 else log_uniform(rng, 0.12, 0.6)
        metres += half
    elif kind < 0.8:  # XY, Blumlein and ORTF
        half, pattern = rng.choice([0.002, 0.005, 0.01, 0.085, 0.1]), rng.choice([0.5, 0.5, 0.5, 0.63, 1])
        aimed = turn + 90 + np.array([1, -1]) * (45 if pattern == 1 else rng.uniform(40, 65))
    elif kind < 0.9:  # mid and side
        half, pattern, aimed = 0.001, np.array([rng.choice([0, 0.5, 0.5]), 1]), turn + np.array([90.0, 180.0])
    else:  # a head
        half, pattern, shadow_hz = rng.uniform(0.08, 0.12), rng.uniform(0.2, 0.45), log_uniform(rng, 300, 1250)
    aims = on_circle(aimed, pattern) if np.any(pattern) else None
    room = Shoebox(size, rt60, middle + on_circle(ends, half), aims, shadow_hz)
    return room, middle + on_circle(degrees, metres.clip(max=1.85), heights)


def sitting_back(rng: np.random.Generator, room: Shoebox, mouths: np.ndarray) -> np.ndarray:
    """The `mouths` at close microphones, at arm's length instead. Those who have none sit beside one who has."""
    moved, channels = mouths.copy(), len(room.microphones)
    for channel, microphone in enumerate(room.microphones[: len(mouths)]):
        (x, y, _), count = mouths[channel] - microphone, len(mouths[channel::channels])
        sides = (2 * np.arange(count) - count + 1) * rng.uniform(25, 60) + rng.normal(0, rng.choice([3, 15]), count)
        metres = rng.uniform(0.25, 0.6) * rng.uniform(0.9, 1.1, count)
        moved[channel::channels] = microphone + on_circle(np.degrees(np.arctan2(y, x)) + sides, metres, 0.1)
    return moved


def _round_table(rng: np.random.Generator, channels: int, places: int, turn: float) -> tuple[np.ndarray, ...]:
    """The offsets of microphones, their aims, and the mouths. Some seats may have no talker, or no microphone."""
    seats = max(channels, places)
    degrees, reach = turn + spaced_out(rng, seats, 310, 55), rng.uniform(0.7, 1.3, seats) * rng.uniform(0.3, 0.9)
    mouths = on_circle(degrees + rng.normal(0, 3, seats), reach + rng.uniform(0.05, 0.32, seats), rng.uniform(0, 0.15))
    aims = on_circle(degrees, rng.choice([0, 0.5, 0.5, 0.63]))[:channels]
    microphones = on_circle(degrees, reach)[:channels]
    if places < channels and rng.random() < 0.4:  # one or two are for the room
        microphones[places:][:2] = on_circle(turn + np.array([0, 180]), 0.05)[: channels - places]
    return microphones, aims, mouths[:places]


def _array(rng: np.random.Generator, channels: int, places: int, turn: float) -> tuple[np.ndarray, ...]:
    """As `_round_table`, for a ring, a line, crossed capsules, or phones here and there."""
    ring, kind, span = turn + np.arange(channels) * 360 / channels, rng.random(), 320
    aims = np.zeros((channels, 3))
    if kind < 0.42:
        microphones = on_circle(ring, log_uniform(rng, 0.02, 0.12))
    elif kind < 0.7:
        along = (np.arange(channels) - (channels - 1) / 2) * log_uniform(rng, 0.06, 0.6) / (channels - 1)
        microphones, span = on_circle(np.full(channels, turn), along), rng.choice([160, 160, 320])
    elif kind < 0.82:
        microphones, aims = on_circle(ring, log_uniform(rng, 0.01, 0.1)), on_circle(ring, 0.5)
    else:
        microphones = on_circle(ring + rng.normal(0, 30, channels), rng.uniform(0.1, 0.55, channels))
    degrees = turn + 10 + spaced_out(rng, places, span, rng.uniform(25, 45))
    metres = np.linalg.norm(microphones, axis=1).max() + log_uniform(rng, 0.5, 1.5) * rng.uniform(0.7, 1.3, places)
    return microphones, aims, on_circle(degrees, metres.clip(max=1.85), rng.uniform(0, 0.4, places))


def responses(rng: np.random.Generator, room: Shoebox, positions: np.ndarray, order: int = TRACED_ORDER) -> np.ndarray:
    """(positions, M, taps)."""
    inside = np.clip(positions, 0.1, room.size - 0.1)
    return room.quick_responses(inside, RATE, order, rng).swapaxes(1, 2).astype(np.float32)


def wired(rng: np.random.Generator, sounds: np.ndarray, late_share: float, longest_lag: float) -> np.ndarray:
    """Sounds (..., M, samples) after the preamps and the wiring, which treat them all alike."""
    channels, size = sounds.shape[-2], scipy.fft.next_fast_len(sounds.shape[-1] + RATE // 2, real=True)
    hertz = np.linspace(0, RATE / 2, 2049)
    gains = np.stack([ripple(rng, hertz, rng.choice([0, 0.5, 0.5, 3])) for _ in range(channels)]).astype(np.complex64)
    levels_db = rng.uniform(-1, 1, (channels - 1, 1)) * rng.choice([1, 3, 6, 6, 52 / channels])
    gains[1:] *= 10 ** (levels_db / 20) * np.where(rng.random(levels_db.shape) < 0.08, -1, 1)
    if rng.random() < 0.1:  # one channel has its low cut on
        gains[rng.integers(channels)] *= (1j * hertz / (log_uniform(rng, 60, 300) + 1j * hertz)) ** 2
    if rng.random() < 0.1:
        gains *= (rng.choice([0, 300]) < hertz) * (rng.choice([3400, 3900, 5500]) > hertz) + 1e-4
    taps = np.roll(scipy.fft.irfft(gains), 2048, axis=1) * np.hanning(4096).astype(np.float32)
    if rng.random() < late_share:
        lags = (np.arange(channels) == rng.integers(channels)) * round(RATE * log_uniform(rng, 0.002, longest_lag))
        taps = np.stack([np.pad(each, (lag, lags.max() - lag)) for each, lag in zip(taps, lags, strict=True)])
    spectra = scipy.fft.rfft(sounds, size) * scipy.fft.rfft(taps, size)
    sounds = scipy.fft.irfft(spectra, size)[..., 2048 : 2048 + sounds.shape[-1]]
    if rng.random() < late_share / 3:  # two clocks
        drifted = soxr.resample(np.pad(sounds[:, 1], ((0, 0), (0, 256))).T, 1, 1 + rng.normal(0, 4e-5), "LQ")
        sounds[:, 1] = drifted[: sounds.shape[-1]].T
    return np.array([[1, 1], [1, -1]], np.float32) @ sounds if channels == 2 and rng.random() < 0.06 else sounds


def processed(rng: np.random.Generator, parts: np.ndarray) -> np.ndarray:
    """The parts (1 + places, M, samples) of a mixture as it may be saved: compressed, gated, clipped or coded.

    The mixture's peak is about a half. Any distortion goes to the first part, which is the noise.
    """
    parts, treatment = parts / np.abs(parts.sum(axis=0)).max() / 2, rng.random()
    sound = parts.sum(axis=0)
    if treatment < 0.1:
        level = uniform_filter1d(sound**2, round(log_uniform(rng, 0.03, 1) * RATE)).clip(0)
        level /= level.mean(axis=1, keepdims=True) + 1e-20
        if treatment < 0.06:
            parts *= (1 + level / log_uniform(rng, 0.1, 2)) ** -rng.uniform(0.15, 0.4)
        else:
            parts *= 1 - 1 / (1 + (level / log_uniform(rng, 0.003, 0.05)) ** 2) * rng.choice([0.9, 1])
    elif treatment < 0.13:
        most = 0.5 / rng.uniform(1, 5)
        parts[0] += sound.clip(-most, most) - sound
    elif treatment < 0.2 and len(sound) == 2:
        kind, subtype = (("MP3", None), ("OGG", "OPUS"), ("OGG", "VORBIS"))[rng.integers(3)]
        with soundfile.SoundFile(
            coded := io.BytesIO(), "w", RATE, 2, subtype, format=kind, compression_level=rng.uniform(0.2, 0.8)
        ) as file:
            for start in range(0, sound.shape[1], RATE):  # the Vorbis coder's stack overflows on more
                file.write(sound[:, start : start + RATE].T)
        decoded = soundfile.read(io.BytesIO(coded.getvalue()), dtype="float32")[0]
        parts[0] += np.resize(decoded, sound.shape[::-1]).T - sound
    elif 0.2 < treatment < 0.23:  # someone turns a knob
        parts[:, rng.integers(len(sound)), rng.integers(sound.shape[1]) :] *= 10 ** (rng.uniform(-6, 4) / 20)
    return parts
