"""The search for flat sources, such as uniform ones, whose bounds too few samples reach for the endpoint to find.

It minimises the outputs' fourth moments, a softened range, over rotations. With a hundred sources in a few thousand
samples that surface is all false minima, and a careful descent ends in the nearest. Long steps with momentum pass
over them but stay in the deeper basin of a true source, and each source caught makes the next one easier.
"""

import numpy as np

from streamsep.icalae.endpoint import Single

# The length of a row's step, just short of shaking a caught source loose, and the share of its speed that is kept.
HOT_STEP, MOMENTUM = 0.6, 0.9
HOT_STEPS = 60
# Cooling shows what has been caught.
COOL_STEPS, COOLING, COOL_MOMENTUM = 14, 0.75, 0.5
# Rounds that catch nothing new before the search gives up.
PATIENCE = 3
# Fitting n weights to N Gaussian samples divides their fourth moment of 3 by up to 1 + CHANCE * sqrt(n / N).
CHANCE = 2.4


def flattest_rotation(white: Single, rng: np.random.Generator) -> Single:
    """A rotation of `white` (rank, samples) with as many outputs flatter than chance as could be found."""
    rank, count = white.shape
    if rank < 2:
        return np.eye(rank, dtype=np.float32)
    chance = 3 / (1 + CHANCE * np.sqrt(rank / count))
    hot = best = np.linalg.qr(rng.standard_normal((rank, rank)))[0].astype(np.float32)
    most, idle = -1, 0
    while most < rank and idle < PATIENCE:
        hot = _roll(hot, white, np.full(HOT_STEPS, HOT_STEP), MOMENTUM)
        cool = _roll(hot, white, HOT_STEP * COOLING ** np.arange(1, COOL_STEPS + 1), COOL_MOMENTUM)
        caught = int(np.count_nonzero(np.square(np.square(cool @ white)).mean(axis=1) < chance))
        best, most, idle = (cool, caught, 0) if caught > most else (best, most, idle + 1)
    return best


def _roll(rotation: Single, white: Single, steps: np.ndarray, momentum: float) -> Single:
    velocity = np.zeros_like(rotation)
    for step in steps:
        outputs = rotation @ white
        cubes = np.square(outputs)
        cubes *= outputs
        pull = cubes @ outputs.T
        velocity = momentum * velocity + (pull - pull.T)
        if speed := np.linalg.norm(velocity):
            rotation = _nearest_rotation(rotation - float(step * np.sqrt(len(white)) / speed) * velocity @ rotation)
    return rotation


def _nearest_rotation(rows: Single) -> Single:
    gains, axes = np.linalg.eigh(rows @ rows.T)
    return (axes / np.sqrt(gains)) @ axes.T @ rows
