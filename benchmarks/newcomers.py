"""What a stream does with the first words of each talker but the first."""

from typing import NamedTuple

import numpy as np

from benchmarks.common import row, table
from benchmarks.scorecard.scenes import Scene

FRAME_SECONDS, FIRST_SECONDS = 0.064, 0.5
ONSET_SHARE, STRAY_SHARE = 0.01, 0.1  # of the power of their loudest frame, and of that of their first words


class Newcomer(NamedTuple):
    wait: float  # seconds from their first sound until their track holds over half of it
    stray: float  # the share of their first words' energy that is in other tracks


def newcomers(tracks: np.ndarray, scene: Scene) -> list[Newcomer]:
    frame, first = round(FRAME_SECONDS * scene.rate), round(FIRST_SECONDS / FRAME_SECONDS)
    count, found = tracks.shape[1] // frame, []
    framed = tracks[:, : count * frame].reshape(len(tracks), count, frame)
    for image in scene.images:
        frames = image[: count * frame].reshape(count, frame, -1)
        powers, shared = np.einsum("nsm,nsm->nm", frames, frames), np.einsum("kns,nsm->knm", framed, frames)
        onset = (powers.sum(axis=1) > ONSET_SHARE * powers.sum(axis=1).max()).argmax()
        whole = shared.sum(axis=1) ** 2 / (powers.sum(axis=0) + 1e-20)
        own, microphone = np.unravel_index(whole.argmax(), whole.shape)
        wait = np.r_[shared[own, onset:, microphone] > powers[onset:, microphone] / 2, True].argmax() * FRAME_SECONDS
        energies, held = powers[onset : onset + first].sum(axis=0), shared[:, onset : onset + first].sum(axis=1)
        stray = np.delete((held**2 / (energies + 1e-20)).max(axis=1), own).sum() / energies.max()
        found.append((onset, Newcomer(wait, stray)))
    return [newcomer for _, newcomer in sorted(found)[1:]]


def summary(everyone: list[Newcomer]) -> None:
    if not everyone:
        return
    waits, strays = np.transpose(everyone)
    columns = ("Median wait", f"Track within {FIRST_SECONDS} s", f"Over {STRAY_SHARE:.0%} of first words in another's")
    table("A stream's newcomers", "Newcomers", *columns)
    shares = (f"{np.mean(each):.0%}" for each in (waits <= FIRST_SECONDS, strays > STRAY_SHARE))
    row(len(everyone), f"{np.median(waits):.2f} s", *shares)
