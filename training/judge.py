"""Train the learner's judge, on the questions that the learner really asks.

The learner hears random conversations, and each question is answered from who truly owns each point. In the first
round it is led by those answers, with some slips. In the later ones it is led by the judge as trained so far, so that
the judge meets the results of its own mistakes (DAgger; Ross, Gordon and Bagnell 2011).
"""

import argparse
import multiprocessing
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from streamsep.dsp.hermitian import power
from streamsep.dsp.stft import STFT
from streamsep.localise.signatures import judge
from streamsep.localise.signatures.cues import TILES, VIEW_OF_TILE, CueMaker, Cues
from streamsep.localise.signatures.evidence import Contest, describe
from streamsep.localise.signatures.judge import Verdict
from streamsep.localise.signatures.learner import Learner
from streamsep.models.arrays import Model
from streamsep.tuning.learner import FILE_PACE, LIVE_PACE, TILE_BINS
from training.conversations import Conversation, Material, Syllabus, random_conversation
from training.rooms import RATE

WEIGHTS = Path(__file__).parent.parent / "streamsep/models/weights/judge.npz"
CHANNELS = (2,) * 50 + (3, 3, 3, 4, 4, 4, 4, 5, 6, 8)
# Each round's share of the conversations. The last two have the rarer rigs: gates, remote guests, shared microphones.
ROUNDS = (
    (6, CHANNELS, Syllabus()),
    (17, CHANNELS, Syllabus()),
    (4, (3, 3, 4), Syllabus(apart_share=0.7)),
    (6, (2,), Syllabus(seconds_in_turns=(30, 60), sharing_share=1)),
)
OWNER_GRID = STFT.symmetric(RATE, 0.032, 2)
MEMBERS, WIDTHS, EPOCHS, BATCH, DROPOUT = 3, (96, 48), 7, 256, 0.08
LEARNING_RATE, RATE_FROM_START, EPOCHS_FROM_START = 4e-3, 1e-3, 3
MOST_NOISE, LEAST_POINTS = 0.45, 20  # in a place that is a source
MISSED_POINTS, MISSED_SHARE = 150, 0.02  # a source with less is not missed

Cases = tuple[np.ndarray, np.ndarray]  # the evidence (cases, values), and the right answers (cases, 3)


def true_owners(conversation: Conversation) -> np.ndarray:
    """(frames, bins) of the OWNER_GRID: 0 where noise is loudest, or else the loudest place, from 1."""
    heard = conversation.parts / conversation.sound.std(axis=0)[:, None]
    return power(OWNER_GRID.analyse(heard)).argmax(axis=1)


def true_weights(cues: Cues, hertz: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """(cue numbers, TILES, sources): how much of each tile's weight is the noise's, and each source's."""
    bins, views = np.rint(hertz / OWNER_GRID.bin_hz).astype(int), VIEW_OF_TILE.repeat(TILE_BINS)
    weights = np.zeros((cues.numbers.max(initial=0) + 1, TILES, owners.max() + 1), np.float32)
    for part in range(4):  # a cue spans this many of the owners' frames, and its long window's middle is one earlier
        owner = owners[(4 * cues.numbers[:, None] + part - views).clip(0, len(owners) - 1), bins]
        for source in range(weights.shape[2]):
            own = (owner == source) * cues.points[:, -1] / 4
            weights[cues.numbers, :, source] += own.reshape(-1, TILES, TILE_BINS).sum(axis=2)
    return weights


def right_answer(confusion: np.ndarray, place: int, rival: int) -> Verdict:
    """From the weight (places + 1, sources) that each place, and the background, has of the noise and each source."""
    heard, confusion = confusion.sum(axis=0)[1:], confusion[:-1]
    masses, own = confusion.sum(axis=1), confusion[place]
    sources = np.where(confusion[:, 0] < MOST_NOISE * masses, np.c_[0 * masses, confusion[:, 1:]].argmax(axis=1), 0)
    others = (masses > masses[place]) | (np.arange(len(masses)) == rival)
    is_source = sources[place] > 0 and own[sources[place]] > LEAST_POINTS
    audible = 1 + np.flatnonzero(heard > max(MISSED_POINTS, MISSED_SHARE * heard.sum()))
    distinct = not sources[place] or sources[place] not in sources[others]
    return Verdict(float(is_source), float(distinct), float(not np.isin(audible, sources).all()))


def questions(conversation: Conversation, rng: np.random.Generator, model: Model | None) -> Cases:
    maker = CueMaker(RATE, conversation.parts.shape[1])
    cues, asked = maker.process(conversation.sound), []
    truth, boldness = true_weights(cues, maker.hertz, true_owners(conversation)), rng.uniform(0.5, 1.5)

    def answer(contest: Contest, remembered: Cues, place: int, rival: int) -> Verdict:
        confusion = np.tensordot(contest.shares, truth[remembered.numbers], ([0, 2], [0, 1]))
        asked.append((describe(contest, remembered, place, rival), right := right_answer(confusion, place, rival)))
        if model is None:
            return right if rng.random() < 0.85 else Verdict(1, rng.random(), 0)
        return Verdict(*np.power(judge.verdict(model, asked[-1][0]), boldness))

    pace = (LIVE_PACE, FILE_PACE)[rng.integers(2)]
    learner = Learner(maker, pace, judge=answer)
    for part in np.split(np.arange(len(cues.numbers)), np.flatnonzero(np.diff(cues.numbers // pace.step_cues)) + 1):
        if len(part):
            learner.learn(cues[part])
    if pace is FILE_PACE:
        learner.conclude()
    return np.array([each for each, _ in asked], np.float32), np.array([each for _, each in asked], np.float32)


def fit(evidence: np.ndarray, answers: np.ndarray, seed: int, start: Model | None = None) -> Model:
    """From random weights, or else briefly from a `start`, whose mean with the end is better than either."""
    import torch  # not in the workers, which have no need of its memory

    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    scaling = {"mean": evidence.mean(axis=0), "deviation": evidence.std(axis=0) + np.float32(1e-3)}
    sizes, weights = (evidence.shape[1], *WIDTHS, 3), torch.nn.ParameterDict()
    for layer, (inputs, outputs) in enumerate(pairwise(sizes)):
        weights[f"layer{layer}"] = torch.randn(MEMBERS, inputs, outputs) / inputs**0.5
        weights[f"bias{layer}"] = torch.zeros(MEMBERS, 1, outputs)
    if start:
        scaling = {name: start[name] for name in scaling}
        weights.load_state_dict({name: torch.from_numpy(start[name].copy()) for name in weights})
    inputs, targets = torch.from_numpy(evidence), torch.from_numpy(answers)
    model = {name: torch.from_numpy(each) for name, each in scaling.items()}
    steps = (EPOCHS_FROM_START if start else EPOCHS) * len(evidence) // BATCH
    optimiser = torch.optim.AdamW(weights.parameters(), weight_decay=0.3, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, RATE_FROM_START if start else LEARNING_RATE, steps, pct_start=0.1
    )
    for _ in range(steps):
        rows = torch.randint(len(evidence), (MEMBERS, BATCH))
        seen = torch.where(torch.rand(BATCH, inputs.shape[1]) < DROPOUT, model["mean"], inputs[rows])
        # Whether noise is distinct is no question.
        asked = torch.stack([torch.ones(rows.shape), targets[rows, 0], torch.ones(rows.shape) / 2], dim=-1)
        log_odds = judge.network(model | dict(weights), seen)
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(log_odds, targets[rows], asked).backward()
        optimiser.step()
        schedule.step()
    fitted = scaling | {name: each.detach().numpy() for name, each in weights.items()}
    return {name: (each + start[name]) / 2 for name, each in fitted.items()} if start else fitted


def _heard(
    options: argparse.Namespace, model: Model | None, channels: tuple[int, ...], syllabus: Syllabus, number: int
) -> Cases:
    threadpool_limits(1)
    rng = np.random.default_rng([options.seed, number])
    material = Material.read(tuple(options.speech), tuple(options.other))
    return questions(random_conversation(rng, material, rng.choice(channels), syllabus), rng, model)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.judge", description=__doc__)
    parser.add_argument("speech", type=Path, nargs="+", help="folders or files of speech")
    parser.add_argument("--other", type=Path, nargs="+", required=True, help="music, animals, machines and weather")
    parser.add_argument("--conversations", type=int, default=3300)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--start", type=Path, help="weights to go on from, such as those that ship")
    options, cases = parser.parse_args(), []
    model = start = options.start and {name: each.astype(np.float32) for name, each in np.load(options.start).items()}
    with multiprocessing.get_context("spawn").Pool() as pool:
        for share, *rigs in ROUNDS:
            numbers = range(len(cases), len(cases) + share * options.conversations // sum(each[0] for each in ROUNDS))
            cases += pool.map(partial(_heard, options, model, *rigs), numbers)
            evidence, answers = (
                np.concatenate([each for each in part if len(each)]) for part in zip(*cases, strict=True)
            )
            model = fit(evidence, answers, options.seed, start)
            print(f"{len(cases)} conversations, {len(answers)} questions", flush=True)
            np.savez_compressed(options.output, **{name: each.astype(np.float16) for name, each in model.items()})


if __name__ == "__main__":
    main()
