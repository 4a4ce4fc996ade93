"""Random training scenes: varied voices, panned or in a room, with noise."""

from dataclasses import dataclass

import numpy as np
import scipy.fft
import soxr

from streamsep.evaluate.shoebox import SPEED_OF_SOUND, Shoebox
from streamsep.results import Layout, Source
from training.rooms import EARLY_ORDER, RATE, log_uniform, random_room, ripple, seats, spacing

SAMPLES = 10 * RATE
# Sounds are filtered in one transform, long enough for the reverberation not to wrap round.
SIZE = 180_000
HERTZ = scipy.fft.rfftfreq(SIZE, 1 / RATE)
MUSIC_SHARE, CONVERSATION_SHARE, NARROW_SHARE, NOISY_SHARE = 0.04, 0.25, 0.1, 0.3


@dataclass(frozen=True)
class TrainingScene:
    sound: np.ndarray  # (2, samples)
    images: np.ndarray  # (talkers, 2, samples)
    layout: Layout


def random_scene(rng: np.random.Generator, speech: list[np.ndarray], panned_share: float) -> TrainingScene:
    panned = rng.random() < panned_share
    talkers = int(rng.choice([3, 3, 4, 4, 5] if panned else [2, 2, 2, 3, 3, 3, 4]))
    dry = np.stack([_voice(rng, speech[clip]) for clip in rng.choice(len(speech), talkers, replace=False)])
    if rng.random() < MUSIC_SHARE:
        dry = np.stack([_tune(rng) if rng.random() < 0.8 else voice for voice in dry])
    spectra = scipy.fft.rfft(dry, SIZE) * np.stack([ripple(rng, HERTZ, 3.5) for _ in dry]).astype(np.float32)
    spectra /= np.sqrt(np.mean(np.abs(spectra) ** 2, axis=1, keepdims=True) / SAMPLES)
    if rng.random() < CONVERSATION_SHARE:
        spectra = scipy.fft.rfft(scipy.fft.irfft(spectra)[:, :SAMPLES] * [_turns(rng) for _ in dry], SIZE)
    spectra *= 10 ** (rng.uniform(-1, 1, (talkers, 1)) * rng.choice([3, 3, 4, 8]) / 20)

    room = random_room(rng)
    responses, layout = _panned(rng, talkers) if panned else _in_room(rng, talkers, room)
    images = spectra[:, None] * responses
    level = np.sqrt(np.mean(np.abs(images.sum(axis=0)) ** 2))
    noisy = rng.random() < (NOISY_SHARE / 3 if panned else NOISY_SHARE)
    noise = _noise(rng, room) if noisy else scipy.fft.rfft(rng.standard_normal((2, SIZE), np.float32))
    noise_db = rng.uniform(-28, -10) if noisy else rng.uniform(-70, -45) if panned else rng.uniform(-60, -32)
    noise *= level * 10 ** (noise_db / 20) / np.sqrt(np.mean(np.abs(noise) ** 2))
    parts = np.concatenate([images, noise[None]]).astype(np.complex64)
    if rng.random() < NARROW_SHARE:
        parts *= (rng.choice([0, 300]) < HERTZ) * (rng.choice([3400, 3900, 5500]) > HERTZ) + np.float32(1e-4)
    parts = scipy.fft.irfft(parts)[..., :SAMPLES]
    parts /= parts.sum(axis=0).std()
    return TrainingScene(parts.sum(axis=0), np.ascontiguousarray(parts[:-1]), layout)


def _spaced(rng: np.random.Generator, count: int, span: float, apart: float) -> np.ndarray:
    return np.sort(rng.uniform(0, span - apart * (count - 1), count)) + apart * np.arange(count)


def _panned(rng: np.random.Generator, talkers: int) -> tuple[np.ndarray, Layout]:
    degrees = _spaced(rng, talkers, 90, 10) if rng.random() < 0.5 else _spaced(rng, talkers, 165, 15)
    gains = np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=1)
    heard = degrees + rng.normal(0, log_uniform(rng, 0.02, 0.7), talkers)
    return gains[..., None], Layout("panned", tuple(Source(pan, 0, 1) for pan in heard))


def _in_room(rng: np.random.Generator, talkers: int, room: Shoebox) -> tuple[np.ndarray, Layout]:
    degrees, metres = 10 + _spaced(rng, talkers, 160, 24), rng.uniform(0.6, 1.3) * rng.uniform(0.75, 1.33, talkers)
    if talkers == 2 and spacing(room) > 0.4 and rng.random() < 0.7:  # each speaks into a microphone
        degrees, metres = rng.uniform(-10, 10, 2) + np.array([0, 180]), rng.uniform(0.15, 0.45, 2)
    mouths = seats(rng, room, degrees, metres)
    paths = np.linalg.norm(mouths[:, None] - room.microphones, axis=2)
    gains = 1 / paths
    if room.aims is not None:  # over the band of speech, a shadow has about 0.8 of its depth
        facing = np.einsum("tmx,mx->tm", mouths[:, None] - room.microphones, room.aims) / paths
        gains *= 1 - 0.8 * (np.linalg.norm(room.aims, axis=1) - facing)
    pans = np.degrees(np.arctan2(gains[:, 1], gains[:, 0]))
    delays = 1000 * (paths[:, 1] - paths[:, 0] + rng.normal(0, 0.02, talkers) * spacing(room)) / SPEED_OF_SOUND
    layout = Layout("room", tuple(Source(pan, delay, 1) for pan, delay in zip(pans, delays, strict=True)))
    mismatch = np.stack([ripple(rng, HERTZ, 0.5) * 10 ** rng.uniform(-0.1, 0.1) for _ in room.microphones])
    return _responses(rng, room, mouths) * mismatch.astype(np.float32), layout


def _responses(rng: np.random.Generator, room: Shoebox, sources: np.ndarray) -> np.ndarray:
    """Spectra (sources, 2, bins), each source's of unit energy."""
    taps = room.quick_responses(sources, RATE, EARLY_ORDER, rng).swapaxes(1, 2).astype(np.float32)
    return scipy.fft.rfft(taps / np.linalg.norm(taps, axis=(1, 2), keepdims=True), SIZE)


def _voice(rng: np.random.Generator, clip: np.ndarray) -> np.ndarray:
    clip = soxr.resample(clip, RATE * log_uniform(rng, 0.82, 1.22), RATE, "MQ")
    return np.resize(np.roll(clip, rng.integers(len(clip))), SAMPLES)


def _turns(rng: np.random.Generator) -> np.ndarray:
    """A gain that is on for one or two turns."""
    times, gain = np.arange(SAMPLES) / RATE, np.zeros(SAMPLES)
    for start in rng.uniform(-1, 8, rng.integers(1, 3)):
        gain += np.clip(np.minimum(times - start, start + rng.uniform(2.5, 5) - times) / 0.03, 0, 1)
    return np.minimum(gain, 1).astype(np.float32)


def ringing(hertz: np.ndarray, gains: np.ndarray, seconds: float, decay: float) -> np.ndarray:
    times = np.arange(round(seconds * RATE), dtype=np.float32) / RATE
    partials = np.sin((2 * np.pi * hertz[hertz < RATE / 2, None]).astype(np.float32) * times)
    return gains[hertz < RATE / 2] @ partials * np.exp(-times / decay) * np.clip((seconds - times) / 0.02, 0, 1)


def _tune(rng: np.random.Generator) -> np.ndarray:
    """Notes of a synthetic instrument, so that the prior does no harm to music."""
    tune, harmonics = np.zeros(SAMPLES + 2 * RATE, np.float32), np.arange(1, 17)
    lowest, beat, decay = log_uniform(rng, 50, 400), rng.uniform(0.12, 0.6), log_uniform(rng, 0.1, 3)
    timbre = rng.uniform(0.2, 1, len(harmonics)) / harmonics ** rng.uniform(0.5, 2)
    for start in np.arange(0, SAMPLES, beat * RATE).astype(int):
        note = ringing(lowest * 2 ** (rng.integers(18) / 12) * harmonics, timbre, beat * rng.integers(1, 4), decay)
        tune[start : start + len(note)] += note
    return tune[:SAMPLES] + 0.01 * rng.standard_normal(SAMPLES, np.float32)


def _noise(rng: np.random.Generator, room: Shoebox) -> np.ndarray:
    """Coloured noise from all around that may swell and rattle, and the odd clink."""
    knots = rng.choice([2, 10, 100, 400])
    swell = np.interp(np.arange(SIZE), np.linspace(0, SIZE, knots), np.exp(rng.normal(0, rng.uniform(0, 0.6), knots)))
    noise = room.diffuse(swell, RATE, rng).T * ripple(rng, HERTZ, 5) * (1 + HERTZ / 300) ** rng.uniform(-1.2, 0.4)
    noise /= np.sqrt(np.mean(np.abs(noise) ** 2))
    for _ in range(rng.integers(3)):
        clinks = np.zeros(SIZE, np.float32)
        for start in rng.integers(SAMPLES, size=rng.integers(3, 20)):
            clink = ringing(rng.uniform(300, 8000, 8), rng.uniform(0, 1, 8), 0.3, log_uniform(rng, 0.002, 0.1))
            clinks[start : start + len(clink)] += clink * rng.lognormal()
        place = seats(rng, room, rng.uniform(0, 360, 1), rng.uniform(1, 2, 1))
        heard = scipy.fft.rfft(clinks) * _responses(rng, room, place)[0]
        noise += heard * rng.uniform(0.1, 0.7) / np.sqrt(np.mean(np.abs(heard) ** 2))
    return noise
