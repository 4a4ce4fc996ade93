"""Random scenes for the judge and the prior: people who take turns or talk at once, move, and are in noise."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import scipy.fft
import scipy.signal
import soxr
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from streamsep.evaluate.shoebox import Shoebox, on_circle
from training import rigs, sounds
from training.recordings import listed, read
from training.rooms import RATE, log_uniform, ripple


@dataclass(frozen=True)
class Material:
    speech: list[np.ndarray]
    others: list[np.ndarray]

    @classmethod
    @cache
    def read(cls, speech: tuple[Path, ...], others: tuple[Path, ...]) -> "Material":
        return cls(*([read(path) for path in listed(list(paths))] for paths in (speech, others)))


@dataclass(frozen=True)
class Syllabus:
    """What a network is to meet, where the judge and the prior differ."""

    seconds_at_once: tuple[int, int] = (5, 16)
    seconds_in_turns: tuple[int, int] = (15, 45)
    loud_noise_db: tuple[float, float] = (-30, -4)
    windy_share: float = 0.07
    longest_lag: float = 0.3  # in seconds
    drifting_share: float = 0.2  # of panned scenes
    apart_share: float = 0.3  # of podcasts of three or more, whose channels hardly hear each other
    sharing_share: float = 0.05  # of scenes: a podcast in which two may have one microphone between them
    music_share: float = 0.0  # of scenes in which instruments take the talkers' places


@dataclass(frozen=True)
class Conversation:
    parts: np.ndarray  # (1 + places, M, samples): the noise, and then each place's image
    talkers: int  # the first places; any other is a dog, a tune or the like
    panned: bool  # gains alone tell the channels apart

    @property
    def sound(self) -> np.ndarray:
        """(samples, M)."""
        return np.ascontiguousarray(self.parts.sum(axis=0).T)


def random_conversation(
    rng: np.random.Generator, material: Material, channels: int = 2, syllabus: Syllabus = Syllabus()
) -> Conversation:
    at_once = rng.random() < (0.42 if channels == 2 else 0.3)
    rig = rng.choice(
        ["panned", "pair", "own", "call"], p=[0.2, 0.5, 0.24, 0.06] if channels == 2 else [0, 0.55, 0.45, 0]
    )
    if sharing := rng.random() < syllabus.sharing_share:
        rig, at_once = "own", False
    samples = RATE * rng.integers(*(syllabus.seconds_at_once if at_once else syllabus.seconds_in_turns))
    counts = {"panned": [1, 1, 1, 2, 3, 3, 4, 4, 5, 5, 6], "pair": [1, 2, 2, 2, 3, 3, 4, 4, 4 + (not at_once)]}
    counts |= {"call": [2], "own": [1, 2, 2, 2, 2, 2, 2, 3] if channels == 2 else [1, 2, *[channels] * 5, channels + 1]}
    talkers = min(int(channels + rng.choice([0, 1, 1, 2]) if sharing else rng.choice(counts[rig])), 6)
    if rng.random() < syllabus.music_share:
        voices = [_other(rng, material, samples) for _ in range(talkers)]
    else:
        voices = [_voice(rng, material, samples) for _ in range(talkers)]
    dry = np.stack(voices) if at_once else _in_turns(rng, voices)
    dry *= 10 ** (rng.uniform(-1, 1, (talkers, 1)) * rng.choice([3, 3, 3, 5, 9]) / 20)
    if rig != "call" and talkers < 5 and rng.random() < (0.4 if rig == "own" else 0.2):
        other, lead = _other(rng, material, samples), np.arange(samples) < rng.uniform(-0.3, 0.35) * samples
        dry = np.r_[dry * ~lead, [other * np.where(lead, 1, 10 ** (rng.uniform(-14, 0) / 20))]].astype(np.float32)

    room, mouths = rigs.random_rig(rng, channels, len(dry), rig == "own")
    if sharing:
        mouths[:talkers] = rigs.sitting_back(rng, room, mouths[:talkers])
    if panned := rig == "panned" and rng.random() < 0.85:
        images = _panned(rng, dry, syllabus.drifting_share)
    elif rig == "panned":
        images = _with_effects(rng, room, _panned(rng, dry))
    else:
        restless = rng.random() < (0.35 if at_once else 0.8)
        images = np.stack([_seated(rng, room, *each, restless) for each in zip(dry, mouths, strict=True)])
    if rig == "call":  # the second talker comes down a line, and a loudspeaker may play them to the first's microphone
        images[0, 1], images[1, 1] = 0, dry[1] * images[0, 0].std() / dry[0].std()
        if rng.random() < 0.3:  # or each has a room and a recorder of their own
            images[1, 1] = _seated(rng, room, dry[1], mouths[1], False)[0]
        lag = rng.integers(RATE * syllabus.longest_lag)
        images[1, 0] = np.roll(images[1, 0], lag) * rng.choice([0, 0.1, 0.3, 0.7, 1])
    elif rig == "own" and 2 < channels <= talkers and rng.random() < 0.15:  # a remote guest
        images[:, 0], images[0] = 0, 0
        images[0, 0] = dry[0] * images[1].std() * channels**0.5
    apart = rig == "own" and channels > 2 and rng.random() < syllabus.apart_share
    if apart and rng.random() < 0.6:  # everyone is remote
        images *= np.eye(len(images), channels, dtype=np.float32)[..., None]
    if desk := rig == "own" and channels == 2 and len(dry) > talkers and rng.random() < 0.6:
        images[-1] = _panned(rng, dry[-1:])[0] * images[0].std() * 2

    level = images.sum(axis=0).std()
    noise = rng.standard_normal((channels, samples), np.float32) * 10 ** (rng.uniform(-65, -35) / 20)
    if rng.random() < (0.1 if rig in ("panned", "call") else 0.65):
        din, panned = _noise(rng, material, room, samples), False
        noise += (
            din / din.std() * 10 ** (rng.choice([rng.uniform(-45, -20), rng.uniform(*syllabus.loud_noise_db)]) / 20)
        )
    if rng.random() < syllabus.windy_share and rig != "panned":
        noise += _wind(rng, channels, samples) * 10 ** (rng.uniform(-15, 5) / 20)
    if rng.random() < 0.03:  # a voice from next door, before the talk and under it
        faint = _seated(rng, room, _voice(rng, material, samples), room.size / 3, False)
        noise = noise * log_uniform(rng, 0.01, 1) + faint / faint.std() * 10 ** (rng.uniform(-75, -45) / 20)
        images[..., : rng.integers(samples // 3)] = 0
    if rng.random() < 0.02:  # nobody is there
        images, talkers = images[:0], 0
    parts = np.concatenate([noise[None] * level, images], dtype=np.float32)
    if apart:  # each channel may have a gate, which its own talker opens
        speaking = uniform_filter1d(np.resize(dry**2, (channels, samples)), RATE // 4) > 0.02 * dry.var()
        parts *= np.maximum(speaking, rng.choice([0, 0.003, 0.05, 1])).astype(np.float32)
        parts[0] += 1e-7 * level * rng.standard_normal((channels, samples), np.float32)
    if rig != "panned" and not desk:
        parts = rigs.wired(rng, parts, 0.25 if rig == "own" and channels == 2 else 0.03, syllabus.longest_lag)
    return Conversation(rigs.processed(rng, parts), talkers, panned)


def _voice(rng: np.random.Generator, material: Material, samples: int) -> np.ndarray:
    clip, speed = sounds.drawn(rng, material.speech), log_uniform(rng, 0.85, 1.2)
    cut = clip.take(rng.integers(len(clip)) + np.arange(round(samples * speed) + 8), mode="wrap")
    colour = scipy.fft.irfft(ripple(rng, scipy.fft.rfftfreq(128, 1 / RATE), 3)).astype(np.float32)
    voice = scipy.signal.oaconvolve(soxr.resample(cut, RATE * speed, RATE, "LQ"), np.roll(colour, 64))[:samples]
    if rng.random() < 0.12:  # breath and thumps, which unlike wind come from the talker's own place
        rumble = scipy.signal.butter(2, log_uniform(rng, 8, 70), fs=RATE)
        rumble = scipy.signal.lfilter(*rumble, rng.standard_normal(samples) * abs(voice) ** rng.uniform(0, 1))
        voice += rumble * voice.std() / rumble.std() * 10 ** (rng.uniform(-22, 0) / 20)
    return voice / voice.std()


def _in_turns(rng: np.random.Generator, voices: list[np.ndarray]) -> np.ndarray:
    """Turns that may overlap, with a listener's odd word. Some people join late, and some say little."""
    count, seconds = len(voices), len(voices[0]) / RATE
    gates, time, who = np.zeros((count, round(100 * seconds))), rng.choice([0, 0.5, rng.uniform(0, 4)]), -1
    joins = np.r_[0, rng.uniform(0, 0.7 * seconds, count - 1) * (rng.random(count - 1) < 0.2)]
    usual = log_uniform(rng, 1.5, 5) * np.where(rng.random(count) < 0.1, 0.3, 1)
    gap, listening = rng.uniform(-0.4, 0.5), rng.random()
    while time < seconds:
        odds = (joins <= time) * (np.where(gates.any(axis=1), usual / usual.max(), 10) ** 2)
        odds[who] *= 1e-3 if who >= 0 else 1
        who = rng.choice(count, p=odds / odds.sum())
        length = np.clip(usual[who] * rng.lognormal(0, 0.6), 0.7, 12)
        gates[who, round(100 * time) : round(100 * (time + length))] = 1
        if length > 2 and rng.random() < listening:
            start = round(100 * (time + rng.uniform(0.5, length - 1)))
            gates[rng.choice(np.flatnonzero(joins <= time)), start : start + rng.integers(25, 70)] = 1
        time += max(0.7, length + rng.normal(gap, 0.5))
    return np.stack(voices) * _drawn_out(gates, len(voices[0]))


def _drawn_out(values: np.ndarray, samples: int) -> np.ndarray:
    """Rows of values, interpolated to this many samples."""
    at = np.linspace(0, values.shape[1] - 1, samples)
    return np.array([np.interp(at, np.arange(len(row)), row) for row in values], np.float32)


def _other(rng: np.random.Generator, material: Material, samples: int) -> np.ndarray:
    clip = sounds.drawn(rng, material.others)
    makers = (sounds.music, sounds.music, sounds.clatter, sounds.calls, *[lambda rng: sounds.recorded(rng, clip)] * 3)
    sound = np.resize(makers[rng.integers(len(makers))](rng), samples)
    return (sound / (sound.std() + 1e-12)).astype(np.float32)


def _panned(rng: np.random.Generator, dry: np.ndarray, drifting_share: float = 0.2) -> np.ndarray:
    count, drifting = len(dry), rng.random() < drifting_share and len(dry) < 5
    span, apart = (90, 12) if rng.random() < 0.5 and not drifting else (160, 40 if drifting else 16)
    degrees = np.linspace(0, 90, count) if rng.random() < 0.15 else rigs.spaced_out(rng, count, span, apart)
    drift = np.outer(rng.uniform(-15, 15, count) * drifting * (rng.random(count) < 0.7), [-1, 1])
    radians = np.deg2rad(_drawn_out(degrees[:, None] + drift, dry.shape[1]))
    return dry[:, None] * np.stack([np.cos(radians), np.sin(radians)], axis=1)


def _with_effects(rng: np.random.Generator, room: Shoebox, images: np.ndarray) -> np.ndarray:
    """Panned talkers (talkers, 2, samples) with a desk's delay in one channel, or its stereo reverberation."""
    if rng.random() < 0.4:
        for image in images:
            side = rng.integers(2)
            image[side] = np.roll(image[side], round(log_uniform(rng, 1, 200)))
        return images
    taps = rng.standard_normal((1, 2, RATE // 2), np.float32) * 10 ** (-3 * np.arange(RATE // 2) / RATE / room.rt60)
    taps *= 10 ** (rng.uniform(-25, -8) / 20) / np.linalg.norm(taps)
    return images + np.stack(
        [
            _heard(np.linalg.norm(image, axis=1)[None] @ image / (np.linalg.norm(image) + 1e-20), taps)
            for image in images
        ]
    )


def _seated(rng: np.random.Generator, room: Shoebox, dry: np.ndarray, mouth: np.ndarray, restless: bool) -> np.ndarray:
    """The image (M, samples) of a head that may sway and turn, or shift slowly along a longer way."""
    distance = np.linalg.norm(mouth - room.microphones, axis=1).min()
    poses, reach = (rng.integers(3, 5), rng.uniform(0.01, 0.06)) if restless else (1, 0.0)
    path = gaussian_filter1d(rng.standard_normal(len(dry) // 800 + 2), 20 * log_uniform(rng, 0.3, 2.5))
    path = np.tanh(0.8 * path / path.std())
    if restless and rng.random() < 0.08:
        poses, reach, path = 6, distance * rng.uniform(0.08, 0.2), np.sort(path) * rng.choice([-1, 1])
        if rng.random() < 0.3:  # on foot
            poses, reach = 14, distance * rng.uniform(0.2, 0.33)
    lean = on_circle(rng.uniform(0, 360), min(reach, distance / 3), reach * rng.uniform(-0.3, 0.3))
    taps = rigs.responses(rng, room, mouth + np.linspace(-1, 1, poses)[:, None] * lean)
    # A mouth is directional, so the reflections are weaker than the room makes them, by more or less as it turns.
    after = np.arange(taps.shape[2]) > np.abs(taps[0]).argmax(axis=1).min() + 32
    taps *= np.where(after, np.linspace(*rng.uniform(0.6, 1, 2), poses)[:, None, None], 1).astype(np.float32)
    shares = np.maximum(0, 1 - abs((path + 1) / 2 * (poses - 1) - np.arange(poses)[:, None]))
    return _heard(dry * _drawn_out(shares, len(dry)), taps)


def _heard(dry: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """The sum (M, samples) of sounds (places, samples) through their responses."""
    size = scipy.fft.next_fast_len(dry.shape[1] + taps.shape[2], real=True)
    spectra = scipy.fft.rfft(dry, size)[:, None] * scipy.fft.rfft(taps, size)
    return scipy.fft.irfft(spectra.sum(axis=0), size)[:, : dry.shape[1]]


def _noise(rng: np.random.Generator, material: Material, room: Shoebox, samples: int) -> np.ndarray:
    """A din that is nobody's: from all around, from several far places, or a steady machine's from one."""
    short, kind = sounds.SAMPLES, rng.random()
    if kind < 0.25:
        hertz = scipy.fft.rfftfreq(short, 1 / RATE)
        swell = _drawn_out(np.exp(rng.normal(0, rng.uniform(0, 0.6), (1, rng.choice([2, 10, 100])))), short)[0]
        spectra = room.diffuse(swell, RATE, rng).T * ripple(rng, hertz, 5) * (1 + hertz / 300) ** rng.uniform(-1.5, 0)
        din = scipy.fft.irfft(spectra)
    else:
        if kind < 0.35:
            colour = scipy.signal.butter(1, log_uniform(rng, 100, 4000), fs=RATE)
            sound, count = scipy.signal.lfilter(*colour, rng.standard_normal(short)), 1
        elif kind < 0.65:  # a crowd, with its cups and plates
            sound = sum(_voice(rng, material, short) * rng.lognormal(0, 0.5) for _ in range(rng.integers(3, 10)))
            clatter, count = sounds.clatter(rng), rng.integers(4, 8)
            sound = sound / sound.std() + clatter / (clatter.std() + 1e-12) * rng.uniform(0, 0.7)
        else:
            sound, count = _other(rng, material, short), rng.integers(4, 8)
            sound = sound + rng.uniform(0.2, 1) * (drone := sounds.drone(rng)) / drone.std()
        places = room.size / 2 + on_circle(rigs.spaced_out(rng, count, 330, 30), 2, rng.uniform(-1, 1, count))
        dry = np.stack([np.roll(sound, rng.integers(short)) for _ in places]).astype(np.float32)
        din = _heard(dry, rigs.responses(rng, room, places, 3))
    return np.stack([np.resize(channel, samples) for channel in din]).astype(np.float32)


def _wind(rng: np.random.Generator, channels: int, samples: int) -> np.ndarray:
    """Or handling, which comes in shorter bursts. Each microphone has its own."""
    knots = round(log_uniform(rng, 0.7, 6) * samples / RATE)
    gusts = np.exp(_drawn_out(rng.normal(0, rng.uniform(0.5, 1.4), (channels, knots)), samples))
    rumble = scipy.signal.butter(rng.choice([1, 2, 2, 3]), log_uniform(rng, 50, 300), fs=RATE)
    wind = gusts * scipy.signal.lfilter(*rumble, rng.standard_normal((channels, samples)))
    return wind / wind.std()
