"""Rigs and mishaps that people report with other tools, each with two channels."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import soundfile as sf
from scipy.signal import butter, resample, sosfilt

from benchmarks.scorecard.field import CARDIOID, OMNI, Room, at, chairs, conversation, talk, with_noise
from benchmarks.scorecard.scenes import RATE, Material, Scene

FIGURE_OF_EIGHT = 0.0


def _late(sound: np.ndarray, milliseconds: float) -> np.ndarray:
    return np.pad(sound, (round(milliseconds * RATE / 1000), 0))[: len(sound)]


def tight(m: Material) -> Scene:
    """Two hosts face each other, 15 cm from cardioids that stand back to back. The bleed is faint, but it is there."""
    half = m.rng.uniform(0.45, 0.6)
    room = Room(m, [(at(side, half, 0.2), side, CARDIOID) for side in (180, 0)], m.rng.uniform(0.25, 0.4))
    return conversation(m, room, talk(m, 2), [at(side, half + 0.15, 0.22) for side in (180, 0)], -55)


def _lapels(m: Material) -> Scene:
    half = m.rng.uniform(0.4, 0.7)
    room = Room(m, [(at(side, half - 0.04), 0, OMNI) for side in (180, 0)], m.rng.uniform(0.25, 0.4))
    return conversation(m, room, talk(m, 2), [at(side, half, 0.2) for side in (180, 0)], -45)


def wireless(m: Material) -> Scene:
    """Two lapel microphones, of which the right is on a digital link, 12 to 40 ms late."""
    scene, lag = _lapels(m), m.rng.uniform(12, 40)
    for sound in (scene.mixture, *scene.images):
        sound[:, 1] = _late(sound[:, 1], lag)
    return scene


def windy(m: Material) -> Scene:
    """Two lapel microphones in gusts, which differ at each and are as strong as the talk."""
    scene = _lapels(m)
    gusts = np.exp(resample(m.rng.standard_normal((80, 2)), len(scene.mixture)))
    wind = gusts * sosfilt(butter(2, 120, fs=RATE, output="sos"), m.rng.standard_normal(gusts.shape), axis=0)
    return replace(m.record(scene.images, 0, RATE, wind), voices=scene.voices)


def intro(m: Material) -> Scene:
    """A podcast whose desk adds a tune: 8 s of it alone at full level, and then a bed 15 dB down, for 12 s."""
    scene, tune = _lapels(m), sf.read(m.data / "noise/music/tune.flac", frames=20 * RATE)[0]
    talking = np.arange(len(scene.mixture)) >= 8 * RATE
    images, gain = scene.images * talking[:, None], np.interp(np.arange(len(tune)) / RATE, [7, 8, 19, 20], [1, 0.18, 0.18, 0])
    mixture = scene.mixture - (scene.images - images).sum(axis=0)
    mixture[: len(tune)] += tune * gain[:, None] * scene.mixture.std() / tune.std()
    return Scene(mixture / 2, images / 2, RATE, scene.voices * talking)


def call(m: Material) -> Scene:
    """Left is a laptop's microphone and right its system sound, which that microphone hears 40 to 200 ms later."""
    room, voices = Room(m, [(at(0, 0), 0, OMNI)], m.rng.uniform(0.25, 0.45)), talk(m, 2)
    own = room.seated(voices[0], at(90, 0.5, 0.3))[:, 0]
    echo = room.still(_late(voices[1], m.rng.uniform(40, 200)), at(30, 0.2))[:, 0]
    images = np.array([[own / own.std(), 0 * own], [0.7 * echo / echo.std(), voices[1] / voices[1].std()]])
    return replace(m.record(images.transpose(0, 2, 1), -50), voices=voices)


def xy(m: Material) -> Scene:
    """Four talk in front of crossed cardioids whose capsules are 1 cm apart."""
    room = Room(m, [(at(180, 0.005), 135, CARDIOID), (at(0, 0.005), 45, CARDIOID)], m.rng.uniform(0.3, 0.6))
    return conversation(m, room, talk(m, 4), chairs(m, m.angles(4, 10, 170, 45)))


def mid_side(m: Material) -> Scene:
    """Three talk in front of a mid-side pair. Every other scene is decoded to left and right."""
    room = Room(m, [(at(0, 0), 90, CARDIOID), (at(0, 0), 180, FIGURE_OF_EIGHT)], m.rng.uniform(0.3, 0.5))
    scene = conversation(m, room, talk(m, 3), chairs(m, m.angles(3, 20, 160, 50)))
    decoder = np.array([[0.5, 0.5], [0.5, -0.5]]) if m.number % 2 else np.eye(2)
    return replace(scene, mixture=scene.mixture @ decoder, images=scene.images @ decoder)


def turned(m: Material) -> Scene:
    """Two talk at a phone, which someone turns by 40 degrees at half time."""
    room, voices = Room(m, [(at(side, 0.07), 0, OMNI) for side in (180, 0)], m.rng.uniform(0.3, 0.5)), talk(m, 2)
    seats, after = chairs(m, m.angles(2, 55, 160, 50)), np.arange(voices.shape[1]) > voices.shape[1] // 2
    images = np.stack([room.seated(voice * ~after, seat) for voice, seat in zip(voices, seats, strict=True)])
    room.microphones = [(at(side + 40, 0.07), 0, OMNI) for side in (180, 0)]
    images += np.stack([room.seated(voice * after, seat) for voice, seat in zip(voices, seats, strict=True)])
    return with_noise(m, room, voices, images, room.ambience(voices.shape[1]), -28)


KINDS: dict[str, Callable[[Material], Scene]] = {
    "tight2": tight,
    "wireless2": wireless,
    "windy2": windy,
    "intro2": intro,
    "call2": call,
    "xy4": xy,
    "midside3": mid_side,
    "turned2": turned,
}
