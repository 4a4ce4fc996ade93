"""Random sounds for the speech detector: voices and non-voices of more kinds than any small collection holds."""

from collections.abc import Sequence

import numpy as np
import scipy.fft
import scipy.signal
import soxr

from streamsep.dsp.stft import STFT
from streamsep.evaluate.shoebox import Shoebox
from training.rooms import EARLY_ORDER, RATE, log_uniform, random_room, ripple, seats

SECONDS = 10
SAMPLES = SECONDS * RATE
VOCODER = STFT.symmetric(RATE, 0.032, 2)
ENVELOPE_QUEFRENCY = 36  # samples: shorter than any pitch period
SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 6, 7, 10), (0, 2, 4, 7, 9), tuple(range(12)))
WAVETABLE = 2048


def response(rng: np.random.Generator) -> np.ndarray:
    """An impulse response of anything from a booth to a hall, from near by or across it."""
    room, scale = random_room(rng), rng.choice([1, 1, 1, 1.5, 2.2])
    mouth = seats(rng, room, rng.uniform(0, 360, 1), np.array([log_uniform(rng, 0.3, 3)]))
    hall = Shoebox(room.size * scale, room.rt60 * scale, room.microphones * scale)
    return hall.quick_responses(mouth * scale, RATE, EARLY_ORDER, rng)[0, :, 0].astype(np.float32)


def excerpt(rng: np.random.Generator, clip: np.ndarray, speed: float) -> np.ndarray:
    """A stretch of `clip`, played that much faster and higher."""
    cut = clip.take(rng.integers(len(clip)) + np.arange(round(SAMPLES * speed) + 8), mode="wrap")
    return soxr.resample(cut, RATE * speed, RATE, "LQ")[:SAMPLES]


def voice(rng: np.random.Generator, clip: np.ndarray) -> np.ndarray:
    """Speech as it is, as a child's, whispered, or at a new pitch that may be flat or lively."""
    sound = excerpt(rng, clip, log_uniform(rng, 1.2, 1.7) if rng.random() < 0.15 else log_uniform(rng, 0.8, 1.2))
    if (style := rng.random()) < 0.15:
        thin = scipy.signal.butter(2, log_uniform(rng, 150, 900), "highpass", fs=RATE)
        return scipy.signal.lfilter(*thin, _vocoded(sound, _white(rng)))
    if style < 0.27:
        pitch = log_uniform(rng, 70, 450) * _wander(rng, rng.uniform(2, 8), rng.uniform(0.03, 0.25))
        return _vocoded(sound, _tone(pitch, np.ones(100)) + rng.uniform(0, 4) * _white(rng))
    return np.tanh(sound / sound.std() * rng.uniform(0.3, 3)) if style < 0.32 else sound


def laughter(rng: np.random.Generator, clip: np.ndarray) -> np.ndarray:
    """Bouts of one breathy vowel that falls in pitch, and breaths and coughs in the same throat."""
    sound, events = excerpt(rng, clip, log_uniform(rng, 0.9, 1.3)), []
    for start in rng.uniform(0, SECONDS, 4):
        at = np.abs(sound[:-RATE] * rng.random(SAMPLES - RATE)).argmax()
        vowel, beat, pitch = sound[at : at + RATE // 16], rng.uniform(0.16, 0.26), log_uniform(rng, 150, 500)
        breathy, laughing = log_uniform(rng, 1, 20), rng.random() < 0.6
        for call in range(rng.integers(3, 9) if laughing else rng.integers(1, 3)):
            count = round(RATE * (beat * 0.7 if laughing else rng.uniform(0.2, 0.7)))
            source = _tone(pitch * 0.95**call * np.linspace(1.1, 0.9, count), np.ones(100)) * laughing
            burst = _vocoded(np.resize(vowel, count), source + breathy * _white(rng, count))
            events.append((start + call * beat, burst * _envelope(count, 0.02, rng.uniform(0.05, 0.3))))
    return _placed(events)


def recorded(rng: np.random.Generator, clip: np.ndarray) -> np.ndarray:
    """A recording of something else, as a larger or smaller one of its kind."""
    sound = excerpt(rng, clip, np.exp(rng.normal(0, 0.35)))
    return sound[::-1] if rng.random() < 0.1 else sound


def music(rng: np.random.Generator) -> np.ndarray:
    """One to four instruments in a key and a tempo, with or without drums."""
    beat, swing = log_uniform(rng, 0.1, 0.4), rng.choice([0, 0, 0.33])
    times = (np.arange(SECONDS / beat) + swing * (np.arange(SECONDS / beat).astype(int) % 2)) * beat
    scale = np.add.outer(12 * np.arange(3), SCALES[rng.integers(len(SCALES))]).ravel() + rng.uniform(0, 12)
    parts = [_instrument(rng, times, scale) for _ in range(rng.integers(1, 5))]
    for _ in range(rng.choice([0, 0, 2, 3])):
        hit, pattern = _impact(rng), np.resize(rng.random(8) < rng.uniform(0.2, 0.9), len(times))
        parts.append(0.6 * _unit(_placed([(time, hit * rng.uniform(0.5, 1)) for time in times[pattern]])))
    return sum(part * rng.lognormal(0, 0.6) for part in parts)


def clatter(rng: np.random.Generator) -> np.ndarray:
    """Dishes, keys, steps, drips and ticks: a few objects, struck at random or in time."""
    hits, gap, jitter = [_impact(rng) for _ in range(rng.integers(1, 8))], log_uniform(rng, 0.06, 1), rng.random() ** 2
    times, spread = np.cumsum(gap * rng.lognormal(0, 1.2 * jitter, round(SECONDS / gap))), rng.uniform(0.1, 1)
    return _placed([(time, hits[rng.integers(len(hits))] * rng.lognormal(0, spread)) for time in times])


def drawn(rng: np.random.Generator, clips: Sequence[np.ndarray]) -> np.ndarray:
    """Long recordings come up more often, but do not crowd out the short ones."""
    odds = np.sqrt([len(clip) for clip in clips])
    return clips[rng.choice(len(clips), p=odds / odds.sum())]


def calls(rng: np.random.Generator) -> np.ndarray:
    """Barks, crows, whistles and alarms: one throat that, unlike a talker's, keeps its shape from call to call."""
    pitch, seconds, rough = log_uniform(rng, 200, 1800), log_uniform(rng, 0.08, 1.5), log_uniform(rng, 0.01, 1.5)
    timbre = rng.lognormal(0, 0.7, 30) / np.arange(1, 31) ** rng.uniform(0, 3)
    contour, events, start = rng.normal(0, rng.uniform(0, 0.2), 5) + rng.uniform(0, 0.4) * np.hanning(5), [], 0.0
    while start < SECONDS:
        count = round(RATE * seconds * rng.uniform(0.7, 1.3))
        glide = np.exp(np.interp(np.linspace(0, 4, count), range(5), contour + rng.normal(0, 0.04, 5)))
        call = _unit(_tone(pitch * glide * (1 + 0.1 * rough * _white(rng, count)), timbre)) + rough * _white(rng, count)
        events.append((start, call * _envelope(count, seconds / 8, seconds * rng.uniform(0.3, 2))))
        start += count / RATE + rng.lognormal(-1.3, 1)
    return _resonant(rng, _placed(events))


def drone(rng: np.random.Generator) -> np.ndarray:
    """Fans, taps, wind, traffic and hum: noise that may gust, over a motor that may change its speed."""
    sound = sum(
        _unit(_resonant(rng, _white(rng))) * _wander(rng, log_uniform(rng, 0.3, 40), rng.random() ** 2)
        for _ in range(rng.integers(1, 4))
    )
    if rng.random() < 0.4:
        speed = log_uniform(rng, 25, 400) * _wander(rng, log_uniform(rng, 0.2, 2), 0.25 * rng.random() ** 4)
        sound += log_uniform(rng, 0.3, 30) * _unit(_tone(speed, rng.lognormal(0, 1, 60) / np.arange(1, 61)))
    return sound


def ringing(hertz: np.ndarray, gains: np.ndarray, seconds: float, decay: float) -> np.ndarray:
    times = np.arange(round(seconds * RATE), dtype=np.float32) / RATE
    partials = np.sin((2 * np.pi * hertz[hertz < RATE / 2, None]).astype(np.float32) * times)
    return gains[hertz < RATE / 2] @ partials * np.exp(-times / decay) * np.clip((seconds - times) / 0.02, 0, 1)


def _instrument(rng: np.random.Generator, times: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """A line or chords: plucked, bowed or blown, with its own vibrato and scoop, or struck like a bar."""
    lowest, attack, decay = log_uniform(rng, 35, 450), log_uniform(rng, 0.002, 0.08), log_uniform(rng, 0.08, 4)
    timbre = rng.lognormal(0, 0.7, 40) / np.arange(1, 41) ** rng.uniform(0.3, 2.5)
    vibrato, scoop, bright = rng.choice([0, 0, 0.006, 0.02]), rng.choice([0, 0, 0, 0.06]), log_uniform(rng, 0.03, 3)
    modes = np.r_[1, np.cumsum(rng.uniform(1, 4, 3)) + 1] if rng.random() < 0.15 else None
    onsets = times[rng.random(len(times)) < rng.uniform(0.3, 1)]
    onsets = onsets + rng.uniform(0, rng.choice([0, 0.03, 0.06]), len(onsets))  # players are not clocks
    chord, legato, step, events = rng.choice([1, 1, 1, 2, 3]), rng.choice([0.6, 1, 1, 2]), rng.integers(8), []
    for start, gap in zip(onsets, np.diff(onsets, append=SECONDS + 0.1).clip(0.05, 1), strict=True):
        step, clock = abs(step + rng.integers(-3, 4)) % (len(scale) - 4), np.arange(round(gap * legato * RATE)) / RATE
        bend = 1 + vibrato * np.sin(rng.uniform(30, 40) * clock) - scoop * np.exp(-clock / 0.04)
        bend += scoop * rng.normal(0, 0.5) * clock
        envelope = _envelope(len(clock), attack, decay) * rng.lognormal(0, 0.3)
        for hertz in lowest * 2 ** (scale[step : step + 2 * chord : 2] / 12):
            if modes is None:  # the upper partials die first
                note = _tone(hertz * bend, timbre[:2]) + _tone(hertz * bend, timbre) * np.exp(-clock / bright)
            else:
                note = ringing(hertz * modes, timbre[:4], len(clock) / RATE, decay)
            events.append((start, note * envelope))
    sound = _placed(events)
    return _unit(_resonant(rng, sound) if rng.random() < 0.4 else sound)


def _impact(rng: np.random.Generator) -> np.ndarray:
    top, count = log_uniform(rng, 150, 8000), RATE // 2
    ring = ringing(top * rng.uniform(0.15, 1, 8), rng.lognormal(0, 1, 8), 0.5, log_uniform(rng, 0.004, 0.25))
    rattle = _resonant(rng, _white(rng, count)) * _envelope(count, 0.001, log_uniform(rng, 0.003, 0.12))
    return _unit(_unit(ring) + _unit(rattle) * log_uniform(rng, 0.1, 10))


def _vocoded(sound: np.ndarray, source: np.ndarray) -> np.ndarray:
    """The spectral envelope of `sound`, excited by a flat `source`."""
    power = np.square(VOCODER.analyse(sound[None].astype(np.float32))).sum(axis=1)
    cepstrum = scipy.fft.dct(np.log(power + np.float32(1e-12)))[:, :ENVELOPE_QUEFRENCY]
    envelope = np.exp(scipy.fft.idct(cepstrum, n=VOCODER.bins) / 2)
    return VOCODER.synthesise([VOCODER.analyse(source[None].astype(np.float32)) * envelope[:, None]], len(sound))[0]


def _tone(hertz: np.ndarray, timbre: np.ndarray) -> np.ndarray:
    """Harmonics with the amplitudes `timbre`, of a pitch that is given for each sample."""
    table = scipy.fft.irfft(np.r_[0, timbre[: max(1, int(RATE / 2 / hertz.mean()))]], WAVETABLE) * WAVETABLE / 2
    return table[(np.cumsum(hertz) * (WAVETABLE / RATE)).astype(int) & (WAVETABLE - 1)]


def _resonant(rng: np.random.Generator, sound: np.ndarray) -> np.ndarray:
    hertz = scipy.fft.rfftfreq(len(sound), 1 / RATE)
    gain = ripple(rng, hertz, 6) * (1 + hertz / 300) ** rng.uniform(-1.5, 0.3)
    for centre in rng.uniform(200, 3500, rng.integers(4)):
        gain *= 1 + rng.uniform(1, 8) / (1 + ((hertz - centre) / rng.uniform(40, 300)) ** 2)
    return scipy.fft.irfft(scipy.fft.rfft(sound.astype(np.float32)) * gain.astype(np.float32), len(sound))


def _wander(rng: np.random.Generator, per_second: float, depth: float) -> np.ndarray:
    knots = rng.normal(0, depth, 2 + round(per_second * SECONDS))
    return np.interp(np.linspace(0, len(knots) - 1, SAMPLES), range(len(knots)), np.exp(knots))


def _envelope(count: int, attack: float, decay: float) -> np.ndarray:
    clock = np.arange(count, dtype=np.float32) / RATE
    return np.minimum(np.minimum(clock / attack, clock[::-1] / 0.02), 1) * np.exp(-clock / decay)


def _placed(events: list[tuple[float, np.ndarray]]) -> np.ndarray:
    sound = np.zeros(SAMPLES, np.float32)
    for seconds, event in events:
        span = sound[round(seconds * RATE) :][: len(event)]
        span += event[: len(span)]
    return sound


def _white(rng: np.random.Generator, count: int = SAMPLES) -> np.ndarray:
    return rng.standard_normal(count, np.float32)


def _unit(sound: np.ndarray) -> np.ndarray:
    return sound / (sound.std() + 1e-12)
