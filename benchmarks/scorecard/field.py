"""Scenes as people really record them: heads that move, natural turns, directional microphones, real noise.

The scenes of scenes.py hold everything still, which flatters any filter with a long window. Here a talker
sways and turns, says "mm" while another speaks, and may sit anywhere. Some kinds have over two microphones.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pyroomacoustics as pra
import soundfile as sf
import soxr
from pyroomacoustics.directivities import CardioidFamily, DirectionVector
from scipy.ndimage import gaussian_filter1d
from scipy.signal import oaconvolve

from benchmarks.scorecard.scenes import RATE, Material, Scene

SECONDS = 60
# A seated head sways 8 cm and turns 40 degrees in all, through this many poses, over a second or two.
POSES, SWAY_M, TURN_DEGREES, SWAY_SECONDS = 5, 0.08, 40, 0.6
# Shares of an omnidirectional pattern: a voice is 6 dB weaker from behind.
OMNI, CARDIOID, VOICE = 1.0, 0.5, 0.75
# Reflections past this order are too late and too faint to matter, and cost most of the time.
MOST_REFLECTIONS = 32

Microphones = list[tuple[np.ndarray, float, float]]
"""For each: its position from the room's middle, the degrees that it points to, and its pattern."""


def at(degrees: float, metres: float, height: float = 0.0) -> np.ndarray:
    return np.array([metres * np.cos(np.deg2rad(degrees)), metres * np.sin(np.deg2rad(degrees)), height])


def _pattern(degrees: float, share: float) -> CardioidFamily | None:
    return None if share == OMNI else CardioidFamily(DirectionVector(degrees % 360, 90), p=share)


class Room:
    def __init__(self, m: Material, microphones: Microphones, rt60: float, rate: int = RATE) -> None:
        self.m, self.microphones, self.rate = m, microphones, rate
        self.size = m.rng.uniform([5, 4.6, 2.6], [7, 6, 3.2])
        self.absorption, order = pra.inverse_sabine(rt60, self.size)
        self.order = min(order, MOST_REFLECTIONS)
        self.middle = np.array([*(self.size[:2] / 2 + m.rng.uniform(-0.3, 0.3, 2)), 1.0])

    def still(self, sound: np.ndarray, place: np.ndarray, facing: float = 0, pattern: float = OMNI) -> np.ndarray:
        """The image [sample, microphone] of a sound from one place."""
        room = pra.ShoeBox(self.size, fs=self.rate, materials=pra.Material(self.absorption), max_order=self.order)
        for position, degrees, share in self.microphones:
            room.add_microphone(self.middle + position, directivity=_pattern(degrees, share))
        room.add_source(self.middle + place, directivity=_pattern(facing, pattern))
        room.compute_rir()
        return np.stack([oaconvolve(sound, taps[0])[: len(sound)] for taps in room.rir], axis=-1)

    def seated(self, voice: np.ndarray, seat: np.ndarray) -> np.ndarray:
        """The image of a talker who faces the middle, more or less, and is never quite still."""
        rng = self.m.rng
        path = gaussian_filter1d(rng.standard_normal(len(voice) * 50 // self.rate + 2), 50 * SWAY_SECONDS)
        path = np.interp(np.arange(len(voice)) * 50 / self.rate, np.arange(len(path)), np.tanh(0.8 * path / path.std()))
        lean, inward = at(rng.uniform(0, 360), SWAY_M / 2), np.rad2deg(np.arctan2(-seat[1], -seat[0]))
        return sum(
            self.still(
                voice * np.maximum(0, 1 - np.abs(path - pose) * (POSES - 1) / 2),
                seat + pose * lean,
                inward + pose * TURN_DEGREES / 2,
                VOICE,
            )
            for pose in np.linspace(-1, 1, POSES)
        )

    def ambience(self, samples: int) -> np.ndarray:
        """A recorded background, played from five places near the walls."""
        sound = _noise(self.m, "ambience", self.rate)
        places = [at(degrees, 1.9, np.cos(degrees)) for degrees in self.m.rng.uniform(0, 72) + np.arange(0, 360, 72)]
        start = self.m.rng.integers(len(sound))
        return sum(
            self.still(np.resize(np.roll(sound, start + k * len(sound) // 5), samples), place) for k, place in enumerate(places)
        )


def _noise(m: Material, folder: str, rate: int) -> np.ndarray:
    files = sorted((m.data / "noise" / folder).glob("*.flac"))
    return soxr.resample(sf.read(files[m.number % len(files)])[0], RATE, rate)


def talk(m: Material, talkers: int, *, folder: str = "long", cameo: bool = False) -> np.ndarray:
    """A conversation [talker, sample]: turns of 1 to 8 s that sometimes overlap, and a listener's odd word.

    With `cameo` the last talker says three things of about a second, and no more.
    """
    files = m.rng.choice(sorted((m.data / "speech" / folder).glob("*.flac")), talkers, replace=False)
    rate, rng = sf.info(files[0]).samplerate, m.rng
    voices = [m._level(sf.read(f)[0]) for f in files]
    tracks, used = np.zeros((talkers, SECONDS * rate)), [rng.integers(len(voice)) for voice in voices]

    def say(who: int, start: float, seconds: float) -> None:
        first, length = int(start * rate), int(min(seconds, SECONDS - start) * rate)
        loud = 0.5 * voices[who].std()
        while voices[who].take(range(used[who], used[who] + rate // 4), mode="wrap").std() < loud:
            used[who] += rate // 20
        fade = np.minimum(1, np.minimum(np.arange(length), np.arange(length)[::-1]) / (0.025 * rate))
        tracks[who, first : first + length] = fade * voices[who].take(range(used[who], used[who] + length), mode="wrap")
        used[who] += length

    regulars, time, who = talkers - cameo, 0.5, -1
    waiting = list(rng.permutation(regulars))
    while time < SECONDS - 1:
        others = [k for k in range(regulars) if k != who] or [0]
        who, seconds = waiting.pop() if waiting else rng.choice(others), np.clip(rng.lognormal(1.1, 0.6), 1, 8)
        say(who, time, seconds)
        if regulars > 1 and seconds > 3 and time + seconds < SECONDS:
            say(rng.choice([k for k in range(regulars) if k != who]), time + rng.uniform(1, seconds - 2), rng.uniform(0.3, 0.7))
        time += max(1, seconds + rng.normal(0, 0.6))
    for start in (10, 28, 46) * cameo:
        say(talkers - 1, start + rng.uniform(0, 8), rng.uniform(0.8, 1.3))
    return tracks


def _recorder(m: Material) -> Microphones:
    """A handheld recorder that points to 90 degrees: spaced omnis, an ORTF pair or an XY pair, in turn."""
    half, splay, pattern = ((m.rng.uniform(0.04, 0.08), 0, OMNI), (0.085, 55, CARDIOID), (0.01, 45, CARDIOID))[m.number % 3]
    return [(at(180, half), 90 + splay, pattern), (at(0, half), 90 - splay, pattern)]


def chairs(m: Material, degrees: np.ndarray) -> list[np.ndarray]:
    return [at(each, m.rng.uniform(0.6, 1.2), m.rng.uniform(0.2, 0.35)) for each in degrees]


def conversation(m: Material, room: Room, voices: np.ndarray, seats: list[np.ndarray], noise_db: float = -28) -> Scene:
    images = np.stack([room.seated(voice, seat) for voice, seat in zip(voices, seats, strict=True)])
    return with_noise(m, room, voices, images, room.ambience(voices.shape[1]), noise_db)


def with_noise(m: Material, room: Room, voices: np.ndarray, images: np.ndarray, noise: np.ndarray, noise_db: float) -> Scene:
    hiss = m.rng.standard_normal(noise.shape) * 10 ** ((-50 - noise_db) / 20)
    return replace(m.record(images, noise_db, room.rate, noise / noise.std() + hiss), voices=voices)


def table(m: Material, talkers: int, noise_db: float = -28, cameo: bool = False) -> Scene:
    """A conversation in front of a handheld recorder, RT60 0.3 to 0.6 s."""
    room = Room(m, _recorder(m), m.rng.uniform(0.3, 0.6))
    return conversation(m, room, talk(m, talkers, cameo=cameo), chairs(m, m.angles(talkers, 15, 165, 35)), noise_db)


def sway(m: Material) -> Scene:
    """As room2, but the heads move."""
    half = m.rng.uniform(0.02, 0.10)
    room = Room(m, [(at(180, half), 0, OMNI), (at(0, half), 0, OMNI)], m.rng.uniform(0.15, 0.4))
    voices, seats = m.overlapped(2), chairs(m, m.angles(2, 20, 160, 30))
    return m.record(np.stack([room.seated(voice, seat) for voice, seat in zip(voices, seats, strict=True)]), noise_db=-40)


def facing(m: Material) -> Scene:
    """An interview across a table, with a phone between the two: both reach its microphones with one delay."""
    half, bearing = m.rng.uniform(0.04, 0.08), m.rng.uniform(70, 110)
    room = Room(m, [(at(180, half), 0, OMNI), (at(0, half), 0, OMNI)], m.rng.uniform(0.3, 0.6))
    return conversation(m, room, talk(m, 2), chairs(m, np.array([bearing, -bearing])))


def new_chair(m: Material) -> Scene:
    """Two talk, and halfway through the first takes another chair."""
    room, voices = Room(m, _recorder(m), m.rng.uniform(0.3, 0.5)), talk(m, 2)
    first, later, other = chairs(m, m.angles(3, 15, 165, 40))
    moved = np.arange(voices.shape[1]) > voices.shape[1] // 2 + np.argmax(voices[1, voices.shape[1] // 2 :] != 0)
    images = np.stack([room.seated(voices[0] * ~moved, first) + room.seated(voices[0] * moved, later), room.seated(voices[1], other)])
    return with_noise(m, room, voices, images, room.ambience(voices.shape[1]), -28)


def household(m: Material) -> Scene:
    """Two talk, while a dog, a clock, a rooster or a radio sounds from one other place, 8 dB down."""
    room, voices = Room(m, _recorder(m), m.rng.uniform(0.3, 0.5)), talk(m, 2)
    *places, corner = chairs(m, m.angles(3, 15, 165, 40))
    images = np.stack([room.seated(voice, seat) for voice, seat in zip(voices, places, strict=True)])
    noise = room.still(np.resize(_noise(m, "events", RATE), voices.shape[1]), 1.5 * corner)
    return with_noise(m, room, voices, images, noise, -8)


def hosts(m: Material, talkers: int) -> Scene:
    """A podcast with real full-band voices at 48 kHz: a cardioid 15 to 30 cm from each host, unequal preamps."""
    degrees = m.angles(talkers, 0, 300, 60)
    reach = m.rng.uniform(0.3, 0.5, talkers)
    microphones = [(at(each, near, 0.15), each, CARDIOID) for each, near in zip(degrees, reach, strict=True)]
    seats = [at(each, near + m.rng.uniform(0.15, 0.3), 0.22) for each, near in zip(degrees, reach, strict=True)]
    room = Room(m, microphones, m.rng.uniform(0.25, 0.45), 48_000)
    scene, gains = conversation(m, room, talk(m, talkers, folder="fullband"), seats, -45), 10 ** (m.rng.uniform(-6, 0, talkers) / 20)
    return replace(scene, mixture=scene.mixture * gains, images=scene.images * gains)


def array(m: Material, talkers: int) -> Scene:
    """A meeting all round a table, with four microphones on a circle 6.5 cm across."""
    room = Room(m, [(at(each, 0.0325), 0, OMNI) for each in range(0, 360, 90)], m.rng.uniform(0.3, 0.6))
    return conversation(m, room, talk(m, talkers), chairs(m, m.rng.uniform(0, 360) + m.angles(talkers, 0, 310, 50)))


def office(m: Material, talkers: int, microphones: int) -> Scene:
    """Responses measured in an office, with everyone talking at once. Neighbouring microphones are 6 to 18 cm apart."""
    responses, step = np.load(m.data / "rooms/office.npz")["rir"].astype(float), m.rng.integers(1, 4)
    chosen = 8 - step * (microphones - 1) // 2 + step * np.arange(microphones)
    # The places form a grid, three rows deep: take the far left, the middle and the far right, then a near one.
    places = m.rng.permutation([3 * m.rng.integers(1, 3) + column for column in range(3)]).tolist() + [m.rng.choice([0, 2])]
    voices = m.overlapped(talkers)
    images = [oaconvolve(voice[:, None], responses[place, chosen].T, axes=0)[: len(voice)] for voice, place in zip(voices, places)]
    return m.record(np.stack(images), noise_db=-40)


KINDS: dict[str, Callable[[Material], Scene]] = {
    "sway2": sway,
    **{f"table{n}": partial(table, talkers=n) for n in (2, 3, 4)},
    "cameo3": partial(table, talkers=3, cameo=True),
    "facing2": facing,
    "seats2": new_chair,
    "household2": household,
    **{f"cafe{n}": partial(table, talkers=n, noise_db=-8) for n in (1, 2)},
    **{f"hosts{n}": partial(hosts, talkers=n) for n in (2, 3, 4)},
    "array4": partial(array, talkers=4),
    "office3": partial(office, talkers=3, microphones=2),
    "office4x4": partial(office, talkers=4, microphones=4),
}
