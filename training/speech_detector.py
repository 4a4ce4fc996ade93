"""Train the detector that says whether a separated track is a person."""

import argparse
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import scipy.signal
import torch
from threadpoolctl import threadpool_limits
from torch.nn.functional import binary_cross_entropy_with_logits

from streamsep.dsp.levels import ratio
from streamsep.models.arrays import Model
from streamsep.talkers import speech as detector
from streamsep.tuning.speech import MASKED_DB
from training import sounds
from training.optimiser import Optimiser
from training.recordings import listed, read
from training.rooms import RATE, log_uniform, ripple

WEIGHTS = Path(__file__).parent.parent / "streamsep" / "models" / "weights" / "person.npz"
HOP_SECONDS, BANDS, TILE_CHANNELS, CHANNELS = 0.016, 64, 16, 64
# Bands widen as the ear's do, and the lowest are narrow enough to resolve a voice's harmonics.
HERTZ = (np.geomspace(1600, 5300, BANDS) - 1500).astype(np.float32)
CONFIGURATION = {
    "hop_seconds": np.float32(HOP_SECONDS),
    "band_hertz": HERTZ,
    "floor_db": np.float32(-58),  # of a band, under the speaking level of all of them
    "scale": np.float32(0.2),
    "patch": np.array([6, 8]),  # frames, bands
    "patch_step": np.array([2, 4]),
    "dilations": np.array([1, 2, 4, 8]),
}
# Speech against the track's other sound. Nothing between the two ranges is taught, and the doubt there goes to people.
PERSON_DB, LEAKAGE_DB = (-4, 30), (-36, -13)
LOST_PERSON_COST = 4.0  # in tracks that are kept although they are nobody; the product allows for this leaning
LENGTHS_SECONDS, BATCH_SECONDS = (0.3, 0.4, 0.6, 1, 2, 4, 8, 8, 8, 16, 32), 128
# A stream asks within a syllable of a place's first sound, with only quiet or others' leakage before that.
ARRIVAL_FRAMES, ARRIVAL_SHARE_SECONDS = (5, 30), 0.4  # the share of such tracks is this over their length
# Sounds are made once, in a room, and mixed anew for every example.
STEPS_PER_SOUND, ROOMS, REVERBERANT_SHARE = 3, 150, 0.75
# Rain is soon learnt and dogs are not, so a sound that was last taken for a person comes up this much more often.
HARD_ODDS = 10
HELD_OUT, VALIDATION_SOUNDS, VALIDATION_TRACKS, REPORTS = 10, 150, 1000, 5  # a tenth of the recordings is held out


@dataclass(frozen=True)
class Bank:
    """Band powers (frames, bands) of sounds of each kind."""

    voices: list[np.ndarray]
    laughs: list[np.ndarray]
    others: list[np.ndarray]
    drones: list[np.ndarray]
    odds: np.ndarray  # of drawing each of the others


def make_bank(rng: np.random.Generator, count: int, speech: list, other: list, vocal: list) -> Bank:
    responses = [sounds.response(rng) for _ in range(min(ROOMS, count // 4))]

    def heard(sound: np.ndarray) -> np.ndarray:
        if rng.random() < REVERBERANT_SHARE:
            sound = scipy.signal.fftconvolve(sound.astype(np.float32), pick(rng, responses))[: len(sound)]
        return detector.band_powers(CONFIGURATION, sound, RATE) + np.float32(1e-12)

    voices = [heard(sounds.voice(rng, sounds.drawn(rng, speech))) for _ in range(count)]
    laughs = [heard(sounds.laughter(rng, sounds.drawn(rng, speech))) for _ in range(count // 30)]
    laughs += [heard(sounds.excerpt(rng, clip, rng.uniform(0.8, 1.2))) for clip in vocal for _ in range(count // 60)]
    drones = [heard(sounds.drone(rng)) for _ in range(count // 12)]
    drones += [sum(unit(pick(rng, voices)) for _ in range(rng.integers(12, 40))) for _ in range(count // 50)]  # a crowd
    others = [heard(sounds.recorded(rng, sounds.drawn(rng, other))) for _ in range(count * 2 // 3)]
    for make, share in ((sounds.music, 0.35), (sounds.clatter, 0.12), (sounds.calls, 0.12)):
        others += [heard(make(rng)) for _ in range(round(count * share))]
    return Bank(voices, laughs, others + drones, drones, np.full(len(others + drones), HARD_ODDS / 2))


def pick(rng: np.random.Generator, items: list[np.ndarray]) -> np.ndarray:
    return items[rng.integers(len(items))]


def unit(powers: np.ndarray) -> np.ndarray:
    """Scaled to the level that it has while it sounds, over quarters of a second. Rumble counts little."""
    loudness = powers @ (HERTZ**2 / (HERTZ**2 + 200**2))
    stretches = np.add.reduceat(loudness, np.arange(0, len(powers), 16), dtype=float) / 16 + 1e-20
    return powers * np.float32(stretches.sum() / (stretches @ stretches))


def track(rng: np.random.Generator, bank: Bank, frames: int, person: bool, which: int) -> tuple[np.ndarray, np.ndarray]:
    """The band powers of a track as separation leaves it, and the share (frames,) of a person's speech in them.

    It holds the other sound number `which`, under a `person` or as its own.
    """

    is_arrival = rng.random() < min(0.8, ARRIVAL_SHARE_SECONDS / (frames * HOP_SECONDS))
    onset = max(0, frames - round(log_uniform(rng, *ARRIVAL_FRAMES))) * is_arrival

    def decibels(low: float, high: float) -> float:
        return ratio(rng.uniform(low, high))

    def sound(kind: list[np.ndarray], brief_share: float = 0.0, colour_db: float = 4.0) -> np.ndarray:
        """Some of a sound, at a new pace and in a new colour. A brief one lasts for a sentence."""
        clip, pace = pick(rng, kind), log_uniform(rng, 0.75, 1.25) if rng.random() < 0.4 else 1
        at = rng.choice(np.flatnonzero((power := clip.sum(axis=1)) >= power.mean() / 2))  # never only a pause
        middle = rng.integers(onset, frames) if is_arrival else rng.integers(frames // 4, frames * 3 // 4)
        offsets = np.arange(frames) - middle
        powers = clip.take(at + np.rint(offsets * pace).astype(int), axis=0, mode="wrap")
        if rng.random() < brief_share:
            powers *= np.exp(-(abs(offsets) - log_uniform(rng, 0.5, 2.5) / HOP_SECONDS).clip(0, 90) / 3)[:, None]
        colour = ripple(rng, HERTZ, colour_db) ** 2
        if rng.random() < 0.12:  # close microphones separate no bass
            colour /= 1 + (log_uniform(rng, 300, 1500) / HERTZ) ** 3
        return unit(powers * colour.astype(np.float32))

    def ragged(powers: np.ndarray) -> np.ndarray:
        """What a spatial filter lets through: some bands more than others, and flickering."""
        flicker = rng.standard_normal((frames // 3 + 1, BANDS), np.float32).repeat(3, axis=0)[:frames]
        return unit(
            powers
            * np.exp(rng.uniform(0, 1.5) * flicker + rng.uniform(0, 1.5) * rng.standard_normal(BANDS, np.float32))
        )

    rival, other = sound(bank.voices, 0.2), sound([bank.others[which]], 0.15, 5)
    other = other.take(np.arange(BANDS) + rng.integers(-4, 5), axis=1, mode="clip")
    if rng.random() < 0.3:
        other = other + sound(bank.others, 0.3) * decibels(-15, 0)
    other = unit(other)
    if person:
        own = sound(bank.voices, 0.35)
        rest = (ragged(other) if rng.random() < 0.4 else other) / decibels(*PERSON_DB) * (rng.random() < 0.6)
        rest += ragged(rival) * decibels(-35, -3) * (rng.random() < 0.6)
        if rng.random() < 0.2:
            rest += sound(bank.laughs, 0.7) * decibels(-10, 10)
        if rng.random() < 0.1:  # wind or a knock on the stand
            rest += sound(bank.drones) / (1 + (HERTZ / np.float32(rng.uniform(80, 250))) ** 4) * decibels(0, 20)
    else:
        own = other
        rest = (ragged(rival) if rng.random() < 0.7 else rival) * decibels(*LEAKAGE_DB) * (rng.random() < 0.8)
    noise = sound(bank.drones) * (decibels(-22, 4) if rng.random() < 0.25 else decibels(-65, -25))
    if rng.random() < 0.5:  # a mask cuts holes where someone else is louder
        mask = (own + 1e-9) / (own + 1e-9 + rival * decibels(-15, 5))
        own = unit(own * np.maximum(mask, decibels(-15, -3)) ** 2)
    if is_arrival:
        rising = np.maximum((np.arange(frames) - onset + 1) / rng.uniform(1, 4), 0).clip(max=1)[:, None] ** 2
        own = own * (rising + decibels(-60, -25)).astype(np.float32)
        rest = rest * (rising + decibels(-30, -10)).astype(np.float32)
        own *= np.float32(1 / (own[onset:].sum(axis=1).mean() + 1e-9))
        noise *= decibels(-25, 0)
    powers = own + rest + noise
    share = own.sum(axis=1) / (powers.sum(axis=1) + 1e-20) * person
    if rng.random() < 0.4:  # a stream asks about the learner's tiles, some of which go to others
        kept = rng.normal(rng.uniform(1, 6), 2, (frames // 4 + 1, 1)) + rng.normal(
            0, 2, (frames // 4 + 1, BANDS // 6 + 1)
        )
        kept = (1 / (1 + np.exp(-kept))).repeat(4, axis=0).repeat(6, axis=1)[:frames, :BANDS].astype(np.float32)
        powers *= kept**2 + ratio(MASKED_DB)
    if rng.random() < 0.1:  # a codec or a noise gate drops the weak bands
        powers *= np.where(powers < powers.mean() * decibels(-25, 0), np.float32(0.003), np.float32(1))
    if rng.random() < 0.2:  # a telephone
        low, high = np.float32(rng.uniform(150, 450)), np.float32(rng.uniform(2500, 3900))
        powers /= (1 + (low / HERTZ) ** 8) * (1 + (HERTZ / high) ** 30)
    if rng.random() < 0.25 and not is_arrival:  # a long track is judged on seconds from here and there
        second = round(1 / HOP_SECONDS)
        order = np.concatenate(
            [np.arange(frames)[at : at + second] for at in rng.permutation(range(0, frames, second))]
        )
        powers, share = powers[order], share[order]
    return powers, share


def initial_weights() -> torch.nn.ParameterDict:
    tiles = detector.patches(CONFIGURATION, np.ones((1, BANDS), np.float32))
    width = tiles.shape[1] * TILE_CHANNELS
    # The third output, each moment's share of speech, is only there to speed up learning.
    shapes = {"tile": (tiles.shape[2], TILE_CHANNELS), "merge": (width, CHANNELS), "out": (CHANNELS, 3)}
    biases = {"tile_bias": width, "out_bias": 3}
    for layer in range(len(CONFIGURATION["dilations"])):
        shapes |= {f"{tap}{layer}": (CHANNELS, CHANNELS) for tap in ("before", "now", "after")}
        biases[f"bias{layer}"] = CHANNELS
    weights = {name: torch.randn(shape) * 0.6 / shape[0] ** 0.5 for name, shape in shapes.items()}
    return torch.nn.ParameterDict(weights | {name: torch.zeros(size) for name, size in biases.items()})


def batch_loss(rng: np.random.Generator, bank: Bank, weights: torch.nn.ParameterDict) -> torch.Tensor:
    seconds = rng.choice(LENGTHS_SECONDS)
    people = np.arange(min(int(BATCH_SECONDS // seconds), 48)) % 2 == 0
    others = rng.choice(len(bank.others), len(people), p=bank.odds / bank.odds.sum())
    powers, shares = zip(*map(partial(track, rng, bank, round(seconds / HOP_SECONDS)), people, others), strict=True)
    tiles = torch.from_numpy(np.stack([detector.patches(CONFIGURATION, each) for each in powers]))
    verdicts, attention, speaking = detector.network(CONFIGURATION | dict(weights), tiles).unbind(-1)
    log_odds, truth = (verdicts * attention.softmax(-1)).sum(-1), torch.from_numpy(people).float()
    bank.odds[others[~people]] = 1 + HARD_ODDS * log_odds.detach().sigmoid().numpy()[~people]
    shares = torch.from_numpy(np.stack(shares)[:, :: CONFIGURATION["patch_step"][0]]).float()
    whole = binary_cross_entropy_with_logits(log_odds, truth, pos_weight=torch.tensor(LOST_PERSON_COST))
    return whole + 2 * binary_cross_entropy_with_logits(speaking[:, : shares.shape[1]], shares)


def validate(model: Model, bank: Bank) -> str:
    rng, people = np.random.default_rng(0), np.arange(VALIDATION_TRACKS) % 2 == 0
    others = rng.integers(len(bank.others), size=len(people))
    tracks = map(partial(track, rng, bank, round(8 / HOP_SECONDS)), people, others)
    kept = np.array([detector.judge(model, powers) >= 0.5 for powers, _ in tracks])
    return f"of {people.sum()} each, {np.sum(people & ~kept)} people lost and {np.sum(kept & ~people)} others kept"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.speech_detector", description=__doc__)
    parser.add_argument("speech", type=Path, nargs="+", help="folders or files of speech")
    parser.add_argument("--other", type=Path, nargs="+", required=True, help="music, animals, machines and weather")
    parser.add_argument(
        "--vocal", type=Path, nargs="*", default=[], help="sneezes, cries; these are left out of --other"
    )
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    threadpool_limits(1)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(options.seed)
    rng = np.random.default_rng(options.seed)

    vocal_paths = listed(options.vocal)
    speech, vocal = list(map(read, listed(options.speech))), list(map(read, vocal_paths))
    other = [read(path) for path in listed(options.other) if path not in vocal_paths]
    if len(speech) < 2 or not other:
        parser.error("it takes at least two recordings of speech and one of something else, as WAV, FLAC or Ogg")
    # Speech is held out by the file. Other sounds are too few for that, so each gives up its end.
    taught, unseen = zip(*(np.split(clip, [-len(clip) // HELD_OUT]) for clip in other), strict=True)
    held_out = make_bank(rng, VALIDATION_SOUNDS, speech[::HELD_OUT], unseen, [])
    del speech[::HELD_OUT]
    bank = make_bank(rng, max(options.steps // STEPS_PER_SOUND, VALIDATION_SOUNDS), speech, taught, vocal)

    weights = initial_weights()
    optimiser = Optimiser(weights)
    for step in range(1, options.steps + 1):
        batch_loss(rng, bank, weights).backward()
        optimiser.step(min(step / 50, 1 - step / options.steps))
        if step * REPORTS % options.steps < REPORTS:
            model = CONFIGURATION | {name: each.detach().numpy().astype(np.float16) for name, each in weights.items()}
            print(f"step {step}: {validate(model, held_out)}", flush=True)
            np.savez_compressed(options.output, **model)


if __name__ == "__main__":
    main()
